"""A training step of a model, converted and under `enable`, with the weft that is installed."""

import copy
import warnings

import torch
from torch import nn

import weft.torch
from weft.torch import _operators

warnings.filterwarnings("error", "weft.torch runs PyTorch's own norms")
device = "cuda" if torch.cuda.is_available() else "cpu"
_operators.on_host = device == "cpu"  # Otherwise PyTorch would run the norms, and the operators would not be built.

theirs = nn.Sequential(nn.BatchNorm2d(8), nn.ReLU()).to(device)
converted, enabled = weft.torch.convert(copy.deepcopy(theirs), fuse=True), copy.deepcopy(theirs)
x = torch.randn(4, 8, 6, 6, device=device)
theirs(x).square().mean().backward()
y = converted(x)
assert y.grad_fn.name() == "weft::NormBackward"
y.square().mean().backward()
weft.torch.enable()
enabled(x).square().mean().backward()
assert _operators.compiled().overridden_calls() == 2
for ours in (converted, enabled):
    torch.testing.assert_close(ours[0].weight.grad, theirs[0].weight.grad)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
print(f"{weft.__file__} {weft.__version__} on {device}: results are right")
