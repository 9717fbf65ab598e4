"""Layer and RMS norm with a residual and a weight offset, against PyTorch's ops in fp64."""

from contextlib import nullcontext

import pytest
import torch
from support import TOLERANCE, assert_near, compare, runs_weft, weft_nodes
from torch.nn import functional

import weft.torch

pytestmark = pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])


def ours(name, x, residual, weight, bias, offset=1.0):
    vectors = (weight, bias) if name == "layer_norm" else (weight,)
    y, total = getattr(weft.torch, f"add_{name}")(x, residual, x.shape[-1:], *vectors, 1e-5, weight_offset=offset)
    return (y if name == "layer_norm" else y + bias), total


def theirs(name, x, residual, weight, bias, offset=1.0):
    total = x + residual
    return getattr(functional, name)(total, x.shape[-1:], eps=1e-5) * (offset + weight) + bias, total


def inputs(device, dtype=torch.float32, length=16):
    return [*torch.randn(2, 3, 5, length, device=device).to(dtype), *torch.randn(2, length, device=device).to(dtype)]


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("length", [16, 7])
@pytest.mark.parametrize("offset", [0.0, 1.0])
def test_both_results_and_their_gradients(device, name, dtype, length, offset):
    given = inputs(device, dtype, length)
    both = compare(
        lambda *all: torch.stack(ours(name, *all, offset)), lambda *all: torch.stack(theirs(name, *all, offset)), given
    )
    assert both.dtype == dtype
    assert torch.equal(both[1], given[0] + given[1])
    assert weft_nodes(both)[0] == runs_weft(device)


@pytest.mark.parametrize("used", [0, 1])
@pytest.mark.parametrize("leaf", [0, 1])
def test_one_result_and_one_gradient(device, name, used, leaf):
    given = inputs(device)

    def of_one(function):
        return lambda x: function(name, *[x if i == leaf else one.to(x.dtype) for i, one in enumerate(given)])[used]

    compare(of_one(ours), of_one(theirs), [given[leaf]])


def test_the_two_gradients_do_not_share_memory(device, name):
    x, residual, *vectors = (one.clone().requires_grad_() for one in inputs(device))
    ours(name, x, residual, *vectors)[0].square().sum().backward()
    expected = residual.grad.clone()
    x.grad.zero_()
    assert torch.equal(residual.grad, expected)


def test_double_backward_and_forward_mode(device, name):
    given = [one.clone().requires_grad_() for one in inputs(device, torch.float64, 4)]
    assert torch.autograd.gradcheck(lambda *all: ours(name, *all), given, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda *all: ours(name, *all), given, fast_mode=True)


def test_a_sum_that_was_changed_is_noticed(device, name):
    y, total = ours(name, *(one.clone().requires_grad_() for one in inputs(device)))
    total.mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


@pytest.mark.parametrize("change", [lambda r: r[0], lambda r: r.mT.contiguous().mT, torch.Tensor.half])
def test_a_residual_of_another_shape_layout_or_dtype(device, name, change):
    x, residual, *vectors = inputs(device)
    torch.testing.assert_close(ours(name, x, change(residual), *vectors), theirs(name, x, change(residual), *vectors))


def test_a_small_weight_survives_its_offset_in_16_bits(device, name):
    x = torch.randn(64, 64, device=device).bfloat16()
    weight = torch.full((64,), 0.003, device=device).bfloat16()  # 1 + weight rounds to 1
    y = getattr(weft.torch, name)(x, [64], weight, eps=1e-5, weight_offset=1)
    plain = getattr(functional, name)(x.double(), [64], eps=1e-5)
    assert y.dtype == torch.bfloat16
    assert float(y.double().norm() / plain.norm()) == pytest.approx(1.003, abs=5e-4)
    assert_near(getattr(weft.torch, name)(x, [64], eps=1e-5, weight_offset=2.0), 3 * plain, torch.bfloat16)


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("autocast", [False, True])
def test_compiled_and_under_autocast(device, name, compiles, autocast):
    x, residual, weight, _ = (one.clone().requires_grad_() for one in inputs(device, torch.bfloat16))

    def function(x, residual, weight):
        return getattr(weft.torch, f"add_{name}")(x, residual, [16], weight, eps=1e-5, weight_offset=1.0)

    torch.compiler.reset()
    run = torch.compile(function, backend="aot_eager", fullgraph=True) if compiles else function
    with torch.autocast(device, torch.bfloat16) if autocast else nullcontext():
        got = run(x, residual, weight)
        expected = getattr(functional, name)(x + residual, [16], 1 + weight, eps=1e-5), x + residual
    assert [one.dtype for one in got] == [one.dtype for one in expected]
    dy = [torch.randn_like(one) for one in got]
    found = [[*both, *torch.autograd.grad(both, (x, residual, weight), dy)] for both in (got, expected)]
    for one, right in zip(*found, strict=True):
        assert_near(one, right, torch.bfloat16)


def test_under_vmap(device, name):
    x, residual, *vectors = inputs(device)
    got = torch.vmap(lambda a, b: ours(name, a, b, *vectors))(x, residual)
    torch.testing.assert_close(got, theirs(name, x, residual, *vectors))


def test_bad_input_is_named(device, name):
    x, residual, weight, bias = inputs(device)
    with pytest.raises(ValueError, match=r"residual has shape \(3, 5, 15\)"):
        ours(name, x, residual[..., 1:], weight, bias)
    with pytest.raises(TypeError, match="residual is a NoneType"):
        ours(name, x, None, weight, bias)
    with pytest.raises(ValueError, match=r"weight has shape \(15,\)"):
        ours(name, x, residual, weight[1:], bias)
    with pytest.raises(ValueError, match="weight_offset is nan"):
        ours(name, x, residual, weight, bias, float("nan"))


def test_the_array_functions_take_them_too(device, name):
    x, residual, weight, bias = inputs(device)
    y, total, dx = torch.empty(3, *x.shape, device=device)
    saved = {"save_invstd": x.new_empty(3, 5)} | ({"save_mean": x.new_empty(3, 5)} if name == "layer_norm" else {})
    common = {"weight": weight, "weight_offset": 1.0, **saved}
    dy, grad_sum = torch.randn(2, *x.shape, device=device)
    getattr(weft, name)(x, y, residual=residual, sum=total, **common)
    getattr(weft, f"{name}_backward")(dy, total, grad_sum=grad_sum, grad_input=dx, **common)
    leaf = x.clone().requires_grad_()
    expected = theirs(name, leaf, residual, weight, 0 * bias)
    for got, right in zip(
        (y, total, dx), (*expected, *torch.autograd.grad(expected, leaf, (dy, grad_sum))), strict=True
    ):
        assert_near(got, right)
