"""Models of timm, transformers and torchvision, where those are installed."""

import pytest
import torch
from support import assert_near, converted, weft_nodes

DECODER = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
}


def assert_reached(theirs, x, log, pick=lambda y: y, dtype=torch.float64):
    """Every norm runs on weft, and the result and the gradients stay."""
    ours = converted(theirs.to(x.device, dtype))
    swapped, left = (int(log.messages[-1].split()[place]) for place in (1, -2))
    found = []
    for model in (ours, theirs):
        torch.manual_seed(1)
        y = pick(model(x))
        y.sin().sum().backward()
        found.append((y, torch.cat([one.grad.flatten() for one in model.parameters() if one.grad is not None])))
    assert (weft_nodes(found[0][0])[0], left) == (swapped, 0)
    assert swapped > 0
    for got, expected in zip(*found, strict=True):
        assert_near(got, expected, dtype)


@pytest.mark.parametrize("name", ["Llama", "Qwen3", "Gemma2", "Gemma3Text", "Cohere", "Olmo", "Nemotron"])
def test_transformers(weft_device, name, reasons):
    transformers = pytest.importorskip("transformers")
    model = getattr(transformers, f"{name}Model")(getattr(transformers, f"{name}Config")(**DECODER, pad_token_id=0))
    x = torch.randint(1, 50, (2, 7), device=weft_device)
    assert_reached(model, x, reasons, lambda y: y.last_hidden_state, torch.float32)  # Their norms compute in fp32.


@pytest.mark.parametrize(
    "name", ["test_efficientnet", "test_efficientnet_gn", "test_efficientnet_ln", "test_convnext", "test_byobnet"]
)
def test_timm(weft_device, name, reasons):
    model = pytest.importorskip("timm").create_model(name)
    assert_reached(model, torch.randn(2, 3, 64, 64, device=weft_device, dtype=torch.float64), reasons)


def test_torchvisions_frozen_batch_norm(weft_device, reasons):
    torchvision = pytest.importorskip("torchvision")
    model = torchvision.models.resnet18(norm_layer=torchvision.ops.FrozenBatchNorm2d)
    assert_reached(model, torch.randn(1, 3, 32, 32, device=weft_device, dtype=torch.float64), reasons)
    assert "20 norms swapped, 17 of them fused" in reasons.text
