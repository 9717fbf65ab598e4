"""What a converted model keeps for backward, and where a fused norm stays in 16 bits under autocast."""

import pytest
import torch
from networks import Block, residual_network
from other_norms import OTHER_NORMS, FrozenBatchNorm
from support import assert_near, assert_same_step, converted, randomized, step, weft_nodes
from torch import nn
from torch.nn import functional

import weft.torch


def kept_bytes(model, x):
    """Of all that autograd holds after the forward pass and that is larger than a norm's statistics."""
    kept = {}

    def pack(tensor):
        if tensor.numel() >= x.numel() // 8:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        y = model(x.clone().requires_grad_())
    assert y.requires_grad
    return sum(kept.values())


def frozen_block():
    block = Block(8, 8)
    block.bn1, block.bn2 = FrozenBatchNorm(8), FrozenBatchNorm(8)
    return block


@pytest.mark.parametrize("casts", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: residual_network()[3:5],
        frozen_block,
        *(lambda norm=norm: nn.Sequential(nn.Conv2d(8, 8, 1), norm(8), nn.Conv2d(8, 8, 1)) for norm in OTHER_NORMS),
    ],
)
def test_no_more_is_kept_than_before(weft_device, make, casts):
    theirs, x = make().to(weft_device), torch.randn(16, 8, 16, 8, device=weft_device)
    with torch.autocast(weft_device, torch.bfloat16, casts):
        assert kept_bytes(converted(theirs), x) <= kept_bytes(theirs, x)


def test_a_frozen_block_has_its_gradients_of_both_orders_without_its_inputs(weft_device):
    theirs = frozen_block().to(weft_device, torch.float64)
    ours, x = converted(theirs), torch.randn(2, 8, 3, 3, device=weft_device, dtype=torch.float64)
    assert_same_step(ours, theirs, x)
    assert weft_nodes(ours(x)) == (2, 0)
    found = []
    for model in (ours, theirs):
        (dx,) = torch.autograd.grad(model(x.requires_grad_()).square().sum(), x, create_graph=True)
        found.append(torch.autograd.grad(dx.square().sum(), [x, *model.parameters()]))
    torch.testing.assert_close(*found)


def peak_bytes(model, x):
    """Of a backward pass from a mean over the planes, which gives a row-major gradient."""
    loss = model(x).mean((2, 3)).square().sum()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
    loss.backward()
    return torch.cuda.memory_stats()["requested_bytes.all.peak"] - before


class Last(nn.Module):
    """It has no convolution, whose workspace would hide the norm's peak."""

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm2d(512)

    def forward(self, x):
        return functional.relu(self.norm(x) + x)


@pytest.mark.gpu
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_first_residual_of_a_backward_pass_adds_no_scratch_to_the_peak(layout):
    theirs, x = Last().cuda(), torch.randn(128, 512, 7, 7, device="cuda").contiguous(memory_format=layout)
    ours, x = converted(theirs), x.requires_grad_()
    assert weft_nodes(ours(x)) == (1, 0)
    found = peak_bytes(ours, x)
    x.grad = None
    assert found <= peak_bytes(theirs, x)


@pytest.mark.gpu
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_backward_through_a_residual_peaks_no_higher_than_before(layout):
    theirs = Block(8, 8).to("cuda", memory_format=layout)
    ours, x = converted(theirs), torch.randn(64, 8, 128, 128, device="cuda").contiguous(memory_format=layout)
    assert weft_nodes(ours(x)) == (2, 0)
    assert peak_bytes(ours, x) < peak_bytes(theirs, x) + x.nbytes / 2


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "tail",
    [
        lambda y, other: y,  # The gradient is the caller's,
        lambda y, other: y.transpose(2, 3).transpose(2, 3),  # a view of that,
        lambda y, other: (y + other) * 2,  # one that another node has yet to read,
        lambda y, other: y * 2 + other,  # or spare.
    ],
)
@pytest.mark.parametrize("is_first", [False, True])
def test_only_a_spare_gradient_is_overwritten(weft_device, layout, tail, is_first):
    theirs = Block(8, 8).to(weft_device, torch.float64, memory_format=layout)
    x, dy = torch.randn(2, 3, 8, 4, 4, device=weft_device, dtype=torch.float64).unbind()
    found = []
    for model in (converted(theirs), theirs):
        leaf, given = x.contiguous(memory_format=layout).detach().requires_grad_(), dy.clone()
        other = leaf.sin()  # Its node is older, so it runs later.
        results = [tail(model(leaf), other)] + ([] if is_first else [model(leaf.cos())])
        found.append(torch.autograd.grad(results, [leaf, *model.parameters()], [given] * len(results)))
        assert torch.equal(given, dy)
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("make", [lambda: Block(8, 8), frozen_block])
def test_a_retained_graph_keeps_the_output_that_it_needs_again(weft_device, make):
    theirs = make().to(weft_device, torch.float64)
    x = torch.randn(3, 8, 4, 4, device=weft_device, dtype=torch.float64, requires_grad=True)
    (expected,), loss = torch.autograd.grad(theirs(x).sin().sum(), x), converted(theirs)(x).sin().sum()
    for retains in (True, True, False):
        torch.testing.assert_close(torch.autograd.grad(loss, x, retain_graph=retains)[0], expected)


def test_the_residual_alone_may_want_a_gradient(weft_device):
    x, residual = torch.randn(2, 3, 5, 4, 1, device=weft_device)  # No mask fits this shape, so the output is kept.
    norm = weft.torch.BatchNorm2d(5, affine=False).to(weft_device)
    y = norm(x, residual=residual.requires_grad_(), relu=True)
    y.backward(x)
    assert torch.equal(residual.grad, x * (y > 0))


class Unit(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norm, self.act, self.drop, self.conv = norm, nn.SiLU(), nn.Dropout(0.0), nn.Conv2d(8, 8, 1)


def in_statements(self, x):
    y = self.norm(x)
    y = self.act(y)
    z = self.drop(y)
    return self.conv(z)


def used_again(self, x):
    y = self.act(self.norm(x))
    z = self.conv(y)
    return z + y


def kept_for_the_next_round(self, x):
    y = x
    for _ in range(2):
        before = y
        y = self.act(self.norm(x))
        z = self.conv(y)
    return z + before


def assert_dtypes_of_norm(theirs, device, expected):
    """`expected` are those of the large tensors that weft's operator gives."""
    ours, x = converted(theirs.to(device)), torch.randn(2, 8, 4, 4, device=device).bfloat16()
    seen = set()

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if function.namespace == "weft":
                seen.add(result[0].dtype)
            return result

    with torch.autocast(device, torch.bfloat16):
        got, wanted = step(ours, x), step(theirs, x)
        with Watch():
            ours(x)
    assert seen == {expected}
    for name in wanted:
        assert got[name].dtype == wanted[name].dtype
        assert_near(got[name], wanted[name], torch.bfloat16)


@pytest.fixture(params=["frozen", "group"])
def widened(request, weft_device):
    """A norm whose result is fp32 under autocast."""
    if request.param == "group" and weft_device == "cpu":
        pytest.skip("autocast widens group norm only on a GPU")
    return FrozenBatchNorm(8) if request.param == "frozen" else randomized(nn.GroupNorm(2, 8))


@pytest.mark.parametrize(
    ("forward", "expected"),
    [
        (lambda self, x: self.conv(self.drop(functional.silu(self.norm(x)))), torch.bfloat16),
        (lambda self, x: self.conv(self.norm(x).relu()), torch.bfloat16),
        (in_statements, torch.bfloat16),
        (lambda self, x: self.drop(self.act(self.norm(x))), torch.float32),
        (lambda self, x: self.conv(self.act(self.norm(x)) * 3), torch.float32),
        (used_again, torch.float32),
        (kept_for_the_next_round, torch.float32),
    ],
)
def test_a_norm_stays_narrow_if_only_a_convolution_uses_it(weft_device, widened, forward, expected):
    assert_dtypes_of_norm(type("Around", (Unit,), {"forward": forward})(widened), weft_device, expected)


@pytest.mark.parametrize(
    ("meddle", "expected"),
    [
        (lambda model: None, torch.bfloat16),
        (lambda model: model[3].register_forward_pre_hook(lambda *_: None), torch.float32),
        (lambda model: setattr(model[2], "p", 1e-9), torch.float32),
        (lambda model: model.insert(2, nn.Tanh()), torch.float32),
        (lambda model: model.pop(3), torch.float32),
    ],
)
def test_the_same_in_a_sequence(weft_device, widened, meddle, expected):
    model = nn.Sequential(*Unit(widened).children())
    meddle(model)
    assert_dtypes_of_norm(model, weft_device, expected)
