"""What users saved with version 0.1.0 still opens, and gives its results.

In stored/, plain.pt has a network's state, an input and PyTorch's result in eval. model.pt is that network, pickled
after `convert(fuse=True)`, and eval.pt2 its exported program. PyTorch 2.13 wrote all three.
"""

import sys
from pathlib import Path

import pytest
import torch
from support import assert_near
from torch import nn
from torch.nn import functional

import weft.torch

FOLDER = Path(__file__).parent / "stored"


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, kernel_size=1)
        self.norm = nn.BatchNorm2d(4)
        self.relu = nn.ReLU()

    def forward(self, x):
        y = self.norm(self.conv(x))
        return self.relu(y + x)


def plain_network():
    network = nn.Sequential(nn.BatchNorm2d(4), nn.ReLU(), Block())
    return network.extend([nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True), nn.LayerNorm(5), nn.RMSNorm(5)])


@pytest.fixture
def saved(device):
    return torch.load(FOLDER / "plain.pt", map_location=device)


def test_a_checkpoint_loads_into_a_fused_model(device, saved):
    model = weft.torch.convert(plain_network(), fuse=True).to(device)
    model.load_state_dict(saved["state"])
    assert_near(model.eval()(saved["x"]), saved["eval"])


def test_a_pickled_model_is_still_fused_and_trains(device, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "stored", sys.modules[__name__])  # The pickle names stored.Block.
    model, plain = torch.load(FOLDER / "model.pt", map_location=device, weights_only=False), plain_network().to(device)
    plain.load_state_dict(saved["state"])
    assert type(model[2].norm) is weft.torch.BatchNorm2d
    assert type(model[2]).forward is not Block.forward
    assert_near(model(saved["x"]), saved["eval"])
    torch.testing.assert_close(model.train()(saved["x"]), plain(saved["x"]), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(model.state_dict(), plain.state_dict())


@pytest.mark.skipif(torch.__version__ < "2.13", reason="PyTorch need not read what a later one exported")
def test_an_exported_program_runs(device, saved):
    program = torch.export.load(FOLDER / "eval.pt2")
    assert "weft.batch_norm_eval" in str(program.graph)
    assert_near(program.module().to(device)(saved["x"]), saved["eval"])


def test_the_exported_operators_train(device):
    """An exported training step has no momentum in the operator, and blends the batch's statistics itself."""
    x, residual = (one.requires_grad_() for one in torch.randn(2, 9, 4, device=device).unbind())
    weight, bias = (one.requires_grad_() for one in torch.randn(2, 4, device=device).unbind())
    mean, var, dy = *torch.rand(2, 4, device=device), torch.randn_like(x)
    before, leaves = mean.clone(), (x, weight, bias, residual)
    y, saved, *batch = torch.ops.weft.batch_norm_train(
        x, weight, bias, residual, mean, var, None, 1e-5, True, True, None
    )
    expected = (functional.batch_norm(x, None, None, weight, bias, True) + residual).relu()
    gradients = torch.autograd.grad(expected, leaves, dy)
    torch.testing.assert_close((y, *batch, mean), (expected, x.mean(0), x.var(0), before))
    torch.testing.assert_close(torch.autograd.grad(y, leaves, dy), gradients)
    found = torch.ops.weft.batch_norm_backward(x, dy, weight, bias, y, *saved, True, 1e-5, True, [True] * 4, None)
    torch.testing.assert_close(found, gradients)

    y = torch.ops.weft.batch_norm_eval(x, weight, bias, None, mean, var, 1e-5, True)
    expected = functional.batch_norm(x, mean, var, weight, bias).relu()
    found = torch.ops.weft.batch_norm_backward(
        x, dy, weight, bias, None, mean, var, False, 1e-5, True, [True] * 4, None
    )
    torch.testing.assert_close((y, *found), (expected, *torch.autograd.grad(expected, leaves[:3], dy), None))


@pytest.mark.parametrize(
    ("kind", "size", "silu", "theirs"),
    [
        ("layer_norm", 1, False, lambda x, w, b: functional.layer_norm(x, [4], w, b)),
        ("rms_norm", 1, False, lambda x, w: functional.rms_norm(x, [4], w, 1e-5)),
        ("group_norm", 2, True, lambda x, w, b: functional.silu(functional.group_norm(x, 2, w, b))),
        ("instance_norm", 4, False, lambda x, w, b: functional.instance_norm(x, weight=w, bias=b)),
    ],
)
def test_the_exported_sample_norms_train(device, kind, size, silu, theirs):
    x, weight, bias = (torch.randn(shape, device=device, requires_grad=True) for shape in ((3, 4, 5, 4), 4, 4))
    leaves, bias = ((x, weight), None) if kind == "rms_norm" else ((x, weight, bias), bias)
    y, mean, invstd = torch.ops.weft.sample_norm(x, weight, bias, kind, size, 1e-5, silu, True)
    dy, expected = torch.randn_like(y), theirs(*leaves)
    found = torch.ops.weft.sample_norm_backward(x, dy, weight, bias, mean, invstd, kind, size, silu, [True] * 3)
    assert_near(y, expected)
    for gradients in (torch.autograd.grad(y, leaves, dy), found[: len(leaves)]):
        for got, right in zip(gradients, torch.autograd.grad(expected, leaves, dy, retain_graph=True), strict=True):
            assert_near(got, right)
