"""weft.torch's functions against PyTorch's in fp64."""

import inspect
from contextlib import nullcontext

import pytest
import torch
from support import TOLERANCE, assert_near, compare, runs_weft, weft_nodes
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import weft.torch

NAMES = ["batch_norm", "layer_norm", "group_norm", "instance_norm", "rms_norm"]
LAYOUTS = [torch.contiguous_format, torch.channels_last]

# Each takes a module of functions, x, weight and bias. x has shape (4, 6, 5, 6).
NORMS = {
    "batch": lambda of, x, w, b: of.batch_norm(x, None, None, w, b, True),
    "layer": lambda of, x, w, b: of.layer_norm(x, [6], w, b),
    "layer over two axes": lambda of, x, w, b: of.layer_norm(x, [5, 6]) * w + b,
    "rms": lambda of, x, w, b: of.rms_norm(x, [6], w, 1e-6) + b,
    "group": lambda of, x, w, b: of.group_norm(x, 3, w, b),
    "instance": lambda of, x, w, b: of.instance_norm(x, weight=w, bias=b),
}
FUSED = {
    "relu": (
        lambda x, w, b: weft.torch.batch_norm_relu(x, None, None, w, b, True),
        lambda x, w, b: functional.batch_norm(x, None, None, w, b, True).relu(),
    ),
    "add and relu": (
        lambda x, w, b: weft.torch.batch_norm_add_relu(x, x.flip(0), None, None, w, b, True),
        lambda x, w, b: (functional.batch_norm(x, None, None, w, b, True) + x.flip(0)).relu(),
    ),
    "a residual that broadcasts": (
        lambda x, w, b: weft.torch.batch_norm_add_relu(x, x[0], None, None, w, b, True),
        lambda x, w, b: (functional.batch_norm(x, None, None, w, b, True) + x[0]).relu(),
    ),
    "silu": (
        lambda x, w, b: weft.torch.group_norm_silu(x, 3, w, b),
        lambda x, w, b: functional.silu(functional.group_norm(x, 3, w, b)),
    ),
}
PAIRS = {
    name: (lambda *all, f=f: f(weft.torch, *all), lambda *all, f=f: f(functional, *all)) for name, f in NORMS.items()
} | FUSED


def inputs(device, dtype=torch.float32, layout=torch.contiguous_format):
    x = (2 * torch.randn(4, 6, 5, 6, device=device) + 1).to(dtype).contiguous(memory_format=layout)
    return [x, *torch.randn(2, 6, device=device, dtype=dtype)]


@pytest.mark.parametrize("name", NAMES)
def test_the_signatures_are_pytorchs(name):
    def listed(of):
        parameters = inspect.signature(getattr(of, name)).parameters.values()
        return [(one.name, one.default) for one in parameters if one.kind is not one.KEYWORD_ONLY]

    assert listed(weft.torch) == listed(functional)


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_and_gradients(device, name, dtype, layout):
    y = compare(*PAIRS[name], inputs(device, dtype, layout))
    assert y.dtype == dtype
    assert y.is_contiguous(memory_format=torch.contiguous_format if name[:3] in ("lay", "rms") else layout)


@pytest.mark.parametrize("name", FUSED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_fused_forms(device, name, layout):
    compare(*FUSED[name], inputs(device, layout=layout))


@pytest.mark.parametrize("name", PAIRS)
def test_gradients_may_be_expanded_or_permuted(device, name):
    given = inputs(device, layout=torch.channels_last)
    compare(*PAIRS[name], given, dy=torch.randn(5, 1, device=device).expand(4, 6, 5, 6))
    compare(*PAIRS[name], given, dy=torch.randn(6, 5, 6, 4, device=device).permute(3, 2, 1, 0))


@pytest.mark.parametrize("name", PAIRS)
def test_double_backward(device, name):
    def penalty(function):
        def of(*leaves):
            (dx,) = torch.autograd.grad(function(*leaves).sin().sum(), leaves[0], create_graph=True)
            return dx

        return of

    compare(*map(penalty, PAIRS[name]), inputs(device, torch.float64))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("name", ["batch_norm", "instance_norm"])
def test_running_statistics(device, name, training):
    def by(of):
        return lambda x, w, b, mean, var: getattr(of, name)(x, mean, var, w, b, training, 0.3, 1e-3)

    compare(by(weft.torch), by(functional), inputs(device), torch.rand(2, 6, device=device))


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_the_default_eps_of_rms_norm(device, dtype):
    x = torch.full((1, 4), torch.finfo(torch.promote_types(dtype, torch.float32)).eps ** 0.5, device=device).to(dtype)
    assert_near(
        weft.torch.rms_norm(x, [4]), functional.rms_norm(x, [4]), dtype if dtype.itemsize < 8 else torch.float32
    )


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_gives_pytorchs_dtype(device, name, dtype):
    x, weight, bias = inputs(device)
    with torch.autocast(device, torch.bfloat16):
        got, expected = (function(x.to(dtype), weight, bias) for function in PAIRS[name])
    assert got.dtype == expected.dtype
    assert_near(got, expected, dtype)


@pytest.mark.parametrize("name", PAIRS)
def test_an_empty_batch(device, name):
    x, weight, bias = (one.requires_grad_() for one in inputs(device))
    if name == "a residual that broadcasts":
        y = weft.torch.batch_norm_add_relu(x[:0], x[0], None, None, weight, bias, True)
    else:
        y = PAIRS[name][0](x[:0], weight, bias)
    y.sum().backward()
    assert y.shape == (0, 6, 5, 6)
    assert weight.grad.tolist() == bias.grad.tolist() == [0] * 6


@pytest.mark.parametrize(
    ("kind", "words", "call"),
    [
        (ValueError, "value per channel", lambda x: weft.torch.batch_norm(x[:1, :, 0, 0], None, None, training=True)),
        (TypeError, "running_mean", lambda x: weft.torch.batch_norm(x, None, None)),
        (ValueError, "2 to 8 axes", lambda x: weft.torch.batch_norm(x.flatten(), None, None, training=True)),
        (TypeError, "int64", lambda x: weft.torch.layer_norm(x.long(), [6])),
        (ValueError, "does not end in", lambda x: weft.torch.layer_norm(x, [5])),
        (ValueError, "groups", lambda x: weft.torch.group_norm(x, 4)),
        (ValueError, "weight", lambda x: weft.torch.rms_norm(x, [6], x[0, 0, 0, :2])),
        (ValueError, "eps is -1", lambda x: weft.torch.layer_norm(x, [6], eps=-1.0)),
        (
            TypeError,
            "bias has dtype torch.float64",
            lambda x: weft.torch.group_norm(x, 2, x[0, :, 0, 0], x[0, :, 0, 0].double()),
        ),
        (ValueError, "one value in each group", lambda x: weft.torch.instance_norm(x[:, :, :1, :1])),
        (ValueError, "running_var has shape", lambda x: weft.torch.instance_norm(x, None, x[0, 0, 0, :2])),
    ],
)
def test_bad_input_names_its_cause(device, kind, words, call):
    x = inputs(device)[0]
    for mode in (nullcontext(), torch.device(device)):  # Under a mode, calls take the dispatcher's way.
        with mode, pytest.raises(kind, match=words) as raised:
            call(x)
        assert isinstance(raised.value, RuntimeError)


@pytest.mark.parametrize("name", PAIRS)
def test_a_default_device_changes_nothing(device, name):
    with torch.device(device):
        y = compare(*PAIRS[name], inputs(device, layout=torch.channels_last))
    assert weft_nodes(y)[0] == runs_weft(device)


@pytest.mark.parametrize("name", PAIRS)
def test_gradients_may_be_batched(device, name):
    given = tuple(inputs(device, torch.float64))
    got, expected = (
        torch.autograd.functional.jacobian(lambda *all, f=f: f(*all)[0, :, 0, 0], given, vectorize=True)
        for f in PAIRS[name]
    )
    torch.testing.assert_close(got, expected)


@pytest.mark.parametrize("name", PAIRS)
def test_fp32_weights_serve_narrow_input(device, name):
    x, weight, bias = inputs(device)
    for vectors in ((weight, bias), (weight.bfloat16(), bias)):
        got = PAIRS[name][0](x.bfloat16(), *vectors)
        assert_near(got, PAIRS[name][1](*(one.double() for one in (x.bfloat16(), *vectors))), torch.bfloat16)


@pytest.mark.parametrize(
    "call",
    [
        lambda of, x: of.layer_norm(x.view(2, 2, 2, 3, 5, 1, 1, 2, 3), [3]),
        lambda of, x: of.group_norm(x.view(4, 6, 5, 1, 1, 1, 2, 3), 2),
        lambda of, x: of.batch_norm(x.view(4, 6, 5, 1, 1, 1, 1, 2, 3), None, None, training=True),
        lambda of, x: torch.view_as_real(of.rms_norm(torch.complex(x, x + 1), [6])),
    ],
)
def test_pytorch_runs_the_ranks_and_dtypes_that_weft_lacks(device, call):
    x = inputs(device)[0].requires_grad_()
    y = call(weft.torch, x)
    assert weft_nodes(y)[0] == 0
    assert torch.equal(y, call(functional, x))


@pytest.mark.parametrize("recomputes", [False, True])
def test_a_mode_that_begins_after_forward_sees_the_backward(weft_device, recomputes):
    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op.name())
            return op(*args, **(kwargs or {}))

    def norm(x):
        return weft.torch.batch_norm_add_relu(x, x * x, None, None, training=True)

    seen, x = [], torch.randn(4, 3, 5, device=weft_device, requires_grad=True)
    y = checkpoint(norm, x, use_reentrant=False) if recomputes else norm(x)
    with Watching():
        (ours,) = torch.autograd.grad(y.square().sum(), x)
    expected = (torch.nn.functional.batch_norm(x, None, None, training=True) + x * x).relu()
    torch.testing.assert_close(ours, torch.autograd.grad(expected.square().sum(), x)[0], atol=1e-4, rtol=1e-4)
    assert "weft::_norm_backward" in seen
