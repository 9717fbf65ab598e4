"""Tensors that are more than their memory, odd strides, and calls that must write nothing."""

import copy
import itertools
import math
from contextlib import nullcontext

import pytest
import torch
from networks import FIVE_NORMS
from support import all_cached_memory, assert_as_pytorch, assert_near, enabled, randomized, runs_weft, weft_nodes
from torch import nn
from torch.nn import functional
from torch.testing._internal.two_tensor import TwoTensor

import weft.torch

each_norm = pytest.mark.parametrize("name", FIVE_NORMS)


def made(name, device):
    """It takes input of shape (samples, 4, 4)."""
    return randomized(FIVE_NORMS[name](4)).to(device)


def negated(x):
    """x's values, in memory that holds their negatives."""
    result = torch.complex(torch.zeros_like(x), -x).conj().imag
    assert result.is_neg()
    return result


def test_worked_examples_of_the_negative_bit(device):
    y = weft.torch.LayerNorm(2).to(device)(torch.tensor([1j, 2j], device=device).conj().imag)
    assert y.tolist() == pytest.approx([1, -1], abs=1e-4)
    x = torch.tensor([1.0, 2, 4], device=device, requires_grad=True)
    y = weft.torch.LayerNorm(3).to(device)(x)
    (torch.complex(torch.ones_like(y), y).conj() * torch.tensor([1j, 0, 0], device=device)).real.sum().backward()
    assert x.grad.tolist() == pytest.approx([0.229, -0.344, 0.115], abs=1e-3)


@each_norm
def test_a_norm_made_in_inference_mode_runs_outside_it(weft_device, name):
    with torch.inference_mode():
        theirs, x = made(name, weft_device).eval(), torch.randn(3, 4, 4, device=weft_device)
        ours, expected = weft.torch.convert(copy.deepcopy(theirs)), theirs(x)
    assert ours(x).grad_fn is None
    assert_near(ours(x), expected)


def test_the_profiler_sees_the_operator(weft_device):
    norm, x = weft.torch.LayerNorm(4).to(weft_device), torch.randn(3, 4, device=weft_device)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        norm(x).sum().backward()
    assert {"weft::_norm", "weft::_norm_backward"} <= {event.name for event in profile.events()}


@each_norm
def test_any_operand_may_be_negated(weft_device, way, name):
    x, dy = torch.randn(2, 3, 4, 4, device=weft_device)

    def job(norm):
        leaves = [x.clone().requires_grad_(), *norm.parameters()]
        lazy = {key: negated(one) for key, one in norm.named_parameters()}
        y = torch.func.functional_call(norm, lazy, negated(leaves[0]))
        return y, torch.autograd.grad(y, leaves, negated(dy))

    assert_as_pytorch(way, made(name, weft_device), job)


@each_norm
def test_a_zero_with_no_memory_is_a_gradient_or_an_input(device, name):
    theirs, x = made(name, device), torch.randn(3, 4, 4, device=device, requires_grad=True)
    ours = weft.torch.convert(copy.deepcopy(theirs))
    for norm in (ours, theirs) if runs_weft(device) else (ours,):
        with enabled() if norm is theirs else nullcontext():
            assert not any(one.any() for one in torch.autograd.grad(norm(x).sgn().sum(), [x, *norm.parameters()]))
    if runs_weft(device):
        assert_near(ours(torch._efficientzerotensor(x.shape, device=device)), theirs(torch.zeros_like(x)))


class Tagged(torch.Tensor):
    """A subclass by `__torch_function__`, where TwoTensor is one by `__torch_dispatch__`."""


@each_norm
def test_a_subclass_gets_pytorchs_result(weft_device, way, name):
    x, other = (torch.randn(3, 4, 4, device=weft_device) for _ in range(2))

    def job(norm):
        tagged, two = norm.eval()(x.as_subclass(Tagged)), norm(TwoTensor(x, other)[1:])
        assert type(tagged) is Tagged
        weight = TwoTensor(norm.weight.detach(), -norm.weight.detach())
        by_weight = torch.func.functional_call(norm, {"weight": weight}, x)
        leaf = x.clone().requires_grad_()
        (dx,) = torch.autograd.grad(norm(leaf), leaf, TwoTensor(x, other))
        return tagged.as_subclass(torch.Tensor), [(one.a, one.b) for one in (two, by_weight, dx)]

    assert_as_pytorch(way, made(name, weft_device), job)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
@pytest.mark.parametrize(("name", "layout"), [("layer", torch.jagged), ("rms", torch.jagged), ("layer", torch.strided)])
def test_a_nested_tensor_gets_pytorchs_result(weft_device, way, name, layout):
    x = torch.nested.nested_tensor(list(torch.randn(5, 4, device=weft_device).split([2, 3])), layout=layout)
    assert_as_pytorch(way, made(name, weft_device), lambda norm: norm(x).unbind())


@pytest.mark.filterwarnings("ignore:Mismatch dtype")
def test_weights_of_another_dtype_get_pytorchs_result(device):
    y = weft.torch.RMSNorm(2).to(device, torch.bfloat16)(torch.tensor([3.0, 4], device=device))
    assert y.dtype == torch.float32
    assert y.tolist() == pytest.approx([0.8485, 1.1314], abs=1e-4)


@each_norm
@pytest.mark.filterwarnings("ignore:Mismatch dtype")
def test_every_mixture_of_dtypes_that_pytorch_takes_is_taken(device, name):
    dtypes, taken = (torch.float16, torch.bfloat16, torch.float32, torch.float64), 0
    for of_input, of_module in itertools.product(dtypes, dtypes):
        theirs, x = made(name, device).to(of_module), torch.randn(3, 4, 4, device=device).to(of_input)
        ours = weft.torch.convert(copy.deepcopy(theirs))
        try:
            expected = theirs(x)
        except RuntimeError:
            continue
        taken += 1
        y = ours(x)
        assert y.dtype == expected.dtype
        assert_near(y, expected, torch.bfloat16)
    assert taken >= len(dtypes)


@each_norm
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("training", [True, False])
def test_a_permuted_input_gives_pytorchs_strides(device, name, dtype, training):
    for rank in (2, 3, 4):
        if rank == 2 and name == "instance":
            continue
        theirs = {"batch": nn.BatchNorm2d, "instance": nn.InstanceNorm2d}.get(
            name if rank == 4 else "", FIVE_NORMS[name]
        )(4)
        ours = weft.torch.convert(copy.deepcopy(theirs.to(device, dtype).train(training)))
        for order, step in itertools.product(itertools.permutations(range(rank)), (1, 2)):
            x = torch.randn(*[4] * (rank - 1), 4 * step, device=device, dtype=dtype)[..., ::step].permute(order)
            y, expected = ours(x.requires_grad_()), theirs(x)
            if order == (0, 3, 1, 2):
                layout = torch.contiguous_format if name in ("layer", "rms") else torch.channels_last
                expected = expected.contiguous(memory_format=layout)
            assert y.stride() == expected.stride(), (order, step)
            assert weft_nodes(y)[0] == runs_weft(device)
            assert_near(y, expected, dtype)


def test_a_transposed_sequence_can_be_viewed(device):
    y = weft.torch.BatchNorm1d(4).to(device)(torch.randn(2, 6, 4, device=device).transpose(1, 2))
    assert y.view(2, -1).shape == (2, 24)


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize(("kind", "momentum"), [("BatchNorm1d", None), ("BatchNorm1d", 1.0), ("InstanceNorm1d", 1.0)])
def test_a_tiny_variance_is_not_lost_in_the_blend(device, kind, momentum, compiles):
    norm = getattr(weft.torch, kind)(1, momentum=momentum, track_running_stats=True).to(device)
    if compiles:
        norm.compile(fullgraph=True, backend="aot_eager")
    norm(torch.tensor([[[-1e-4, 1e-4]]], device=device))
    assert norm.running_var.item() == pytest.approx(2e-8, rel=1e-5)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("residual has shape", lambda x, *state: weft.torch.batch_norm_add_relu(x, x[:2], *state, training=True)),
        (
            "residual is on meta",
            lambda x, *state: weft.torch.batch_norm_add_relu(x, x.to("meta"), *state, training=True),
        ),
        ("residual is a list", lambda x, *state: weft.torch.batch_norm_add_relu(x, [1], *state, training=True)),
        ("momentum is nan", lambda x, *state: weft.torch.instance_norm(x, *state, momentum=math.nan)),
        ("momentum is inf", lambda x, *state: weft.torch.batch_norm(x, *state, training=True, momentum=math.inf)),
        ("eps is nan", lambda x, *state: weft.torch.batch_norm(x, *state, training=True, eps=math.nan)),
        ("bias has dtype", lambda x, *state: weft.torch.batch_norm(x, *state, x[0, 0], x[0, 0].double(), True)),
        ("weight has shape", lambda x, *state: weft.torch.instance_norm(x, *state, x[0, 0, :3])),
        ("value per channel", lambda x, *state: weft.torch.batch_norm(x[:1, :, :1], *state, training=True)),
    ],
)
def test_a_call_that_fails_leaves_the_statistics(device, words, call):
    state = torch.full((2, 4), 7.0, device=device)
    with pytest.raises(RuntimeError, match=words):
        call(torch.randn(3, 4, 4, device=device), *state)
    assert (state == 7).all()


def test_a_modules_call_that_fails_is_not_counted(device):
    norm, x = weft.torch.BatchNorm1d(4).to(device), torch.randn(3, 4, device=device)
    before = copy.deepcopy(norm.state_dict())
    with pytest.raises(ValueError, match="residual has shape"):
        norm(x, residual=x[:2])
    torch.testing.assert_close(norm.state_dict(), before)


def test_statistics_that_share_memory_go_to_pytorch(weft_device):
    x, shared = torch.randn(9, 4, device=weft_device, requires_grad=True), torch.ones(5, device=weft_device)
    y = weft.torch.batch_norm(x, shared[1:], shared[1:] + 1, shared[:4], training=True, momentum=0.0)
    assert weft_nodes(y)[0] == 0
    assert_near(y, functional.batch_norm(x, None, None, training=True))


@pytest.mark.gpu
@pytest.mark.parametrize("is_enabled", [False, True])
def test_running_out_of_scratch_is_pytorchs_error(is_enabled):
    """The output and the saved statistics fit in memory that PyTorch has cached, and the scratch does not."""
    x, (mean, var) = torch.rand(2, 2**22, device="cuda"), torch.ones(2, 2**22, device="cuda")
    if is_enabled:
        weft.torch.enable()

    def run():
        return (functional if is_enabled else weft.torch).batch_norm(x, mean, var)

    expected = run()
    assert_near(expected, x - 1)
    _held = all_cached_memory()
    room = [torch.empty_like(one) for one in ((x, mean, var) if is_enabled else (x,))]
    del room
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        with pytest.raises(torch.OutOfMemoryError, match="Tried to allocate 48"):
            run()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.equal(run(), expected)
