"""A training step of a converted model, with the weft that is installed."""

import copy

import torch
from torch import nn

import weft.torch

device = "cuda" if torch.cuda.is_available() else "cpu"
theirs = nn.Sequential(nn.BatchNorm2d(8), nn.ReLU()).to(device)
ours = weft.torch.convert(copy.deepcopy(theirs), fuse=True)
x = torch.randn(4, 8, 6, 6, device=device)
for model in (theirs, ours):
    model(x).square().mean().backward()
assert isinstance(ours[0], weft.torch.BatchNorm2d)
torch.testing.assert_close(ours[0].weight.grad, theirs[0].weight.grad)
torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
print(f"{weft.__file__} on {device}: results are right")
