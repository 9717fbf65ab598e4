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
