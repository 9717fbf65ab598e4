"""A network learns scikit-learn's handwritten digits as it does with PyTorch's norms."""

import copy

import pytest
import torch
from networks import residual_network
from sklearn.datasets import load_digits
from torch.nn import functional

import weft.torch


@torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
def train(model, device, dtype):
    """Returns each step's loss, and the accuracy on digits that it has not seen."""
    digits = load_digits()
    order = torch.randperm(len(digits.target), generator=torch.Generator().manual_seed(1))
    images = torch.tensor(digits.images / 16, dtype=dtype)[order, None].to(device)
    labels = torch.tensor(digits.target)[order].to(device)
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.02, 0.9), []
    for _ in range(4):
        for x, y in zip(images[:1400].split(50), labels[:1400].split(50), strict=True):
            optimizer.zero_grad()
            loss = functional.cross_entropy(model(x), y)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return torch.tensor(losses), float((model.eval()(images[1400:]).argmax(1) == labels[1400:]).float().mean())


@pytest.mark.parametrize(("dtype", "slack"), [(torch.float64, 1e-6), (torch.float32, 0.1)])
def test_the_loss_curve_and_the_accuracy_are_pytorchs(weft_device, dtype, slack):
    """In fp32, training magnifies each difference in rounding."""
    theirs = residual_network().to(weft_device, dtype)
    losses, accuracy = train(weft.torch.convert(copy.deepcopy(theirs), fuse=True), weft_device, dtype)
    expected_losses, expected_accuracy = train(theirs, weft_device, dtype)
    print(f"accuracy {accuracy:.4f} for {expected_accuracy:.4f}, losses {(losses - expected_losses).abs().max():.1e}")
    torch.testing.assert_close(losses, expected_losses, rtol=0, atol=slack)
    assert accuracy > 0.96
    assert accuracy > expected_accuracy - slack / 5
