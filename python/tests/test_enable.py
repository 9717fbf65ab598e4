"""weft behind ATen's own norms: nothing but speed and rounding may differ.

On the host, where only the tests put it, weft keeps the conventions of ATen's CUDA kernels. So strides and saved
statistics are compared only on a GPU.
"""

import itertools
import threading
import warnings
from contextlib import nullcontext

import pytest
import torch
from networks import every_norm
from support import TOLERANCE, enabled, randomized, step
from torch.nn import functional

import weft.torch

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]

# Each takes x, a weight, a bias, and running statistics. x has 4 channels, and its last axis 4 elements.
NORMS = {
    "batch": lambda x, w, b, m, v: functional.batch_norm(x, m, v, w, b, True),
    "batch without weights": lambda x, w, b, m, v: functional.batch_norm(x, None, None, training=True),
    "batch in eval": lambda x, w, b, m, v: functional.batch_norm(x, m, v, w, b),
    "batch in eval without a bias": lambda x, w, b, m, v: functional.batch_norm(x, m, v, w),
    "layer": lambda x, w, b, m, v: functional.layer_norm(x, [4], w, b),
    "rms": lambda x, w, b, m, v: functional.rms_norm(x.contiguous(), [4], w),
    "group": lambda x, w, b, m, v: functional.group_norm(x.contiguous(), 2, w, b),
    "instance": lambda x, w, b, m, v: functional.instance_norm(x, m, v, w, b),
}
KERNELS = {
    "native_batch_norm": lambda x, w, b, m, v: torch.native_batch_norm(x, w, b, m, v, True, 0.3, 1e-3),
    "native_batch_norm in eval": lambda x, w, b, m, v: torch.native_batch_norm(x, w, b, m, v, False, 0.3, 1e-3),
    "legit": lambda x, w, b, m, v: torch._native_batch_norm_legit(x, w, b, m, v, True, 0.3, 1e-3),
    "legit without statistics": lambda x, w, b, m, v: torch._native_batch_norm_legit(x, w, b, True, 0.3, 1e-3),
    "cudnn_batch_norm": lambda x, w, b, m, v: torch.cudnn_batch_norm(x, w, b, m, v, True, 0.3, 1e-3),
    "cudnn_batch_norm in eval": lambda x, w, b, m, v: torch.cudnn_batch_norm(x, w, b, m, v, False, 0.3, 1e-3),
    "native_layer_norm": lambda x, w, b, m, v: torch.native_layer_norm(x, [4], w, b, 1e-3),
    "_fused_rms_norm": lambda x, w, b, m, v: torch._fused_rms_norm(x, [4], w, None),
    "native_group_norm": lambda x, w, b, m, v: torch.native_group_norm(x, w, b, len(x), 4, x[0, 0].numel(), 2, 1e-3),
}


def operands(device, dtype, vector_dtype=None, shape=(3, 4, 5, 4), order=None):
    """Ends with the output's gradient. `order` lists x's axes from the slowest."""
    order = order or tuple(range(len(shape)))
    x, dy = (torch.empty_permuted(shape, order, dtype=dtype, device=device).normal_() for _ in range(2))
    return [x, *(torch.rand(4, 4, device=device) + 0.5).to(vector_dtype or dtype), dy]


def outcome(norm, given, around_forward=nullcontext, around_backward=nullcontext):
    """The results, the gradients and the running statistics."""
    *leaves, mean, var, dy = (one.clone() for one in given)
    with around_forward():
        results = norm(*[one.requires_grad_() for one in leaves], mean, var)
    results = results if isinstance(results, tuple) else (results,)
    with around_backward():
        gradients = torch.autograd.grad(results[0], leaves, dy, allow_unused=True)
    return [one for one in (*results, *gradients, mean, var) if one is not None]


def assert_same(got, expected, dtype, with_strides):
    assert [(one.shape, one.dtype) for one in got] == [(one.shape, one.dtype) for one in expected]
    assert not with_strides or [strides(one) for one in got] == [strides(one) for one in expected]
    for one, other in zip(got, expected, strict=True):
        assert_close(one, other, dtype)


def assert_close(got, expected, dtype):
    """Both have rounded."""
    slack = 3 * TOLERANCE[dtype] * max(float(expected.detach().abs().max()) if expected.numel() else 0, 1)
    torch.testing.assert_close(got, expected, rtol=0, atol=slack)


def strides(tensor):
    return [stride for stride, extent in zip(tensor.stride(), tensor.shape, strict=True) if extent > 1]


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_weft_runs_both_directions_with_pytorchs_results(weft_device, name, dtype):
    vector_dtypes = {dtype, torch.promote_types(dtype, torch.float32)} if name[:5] in ("batch", "insta") else {dtype}
    for vector_dtype, order in itertools.product(vector_dtypes, [(0, 1, 2, 3), (0, 2, 3, 1), (2, 0, 3, 1)]):
        given = operands(weft_device, dtype, vector_dtype, order=order)
        with enabled() as calls:
            got = outcome(NORMS[name], given)
            assert calls() == 2
        assert_same(got, outcome(NORMS[name], given), dtype, weft_device == "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_has_atens_results_and_errors_for_any_dtypes_and_strides(name):
    layouts = [((9, 4), (0, 1)), ((9, 4), (1, 0)), ((3, 4, 4), (0, 2, 1)), ((9, 4, 1, 1), None), ((1, 4, 5, 4), None)]
    layouts += [((3, 4, 5, 4), order) for order in ((0, 1, 2, 3), (0, 2, 3, 1), (3, 0, 1, 2))]
    layouts += [((3, 4, 2, 5, 4), (0, 2, 3, 4, 1))]
    taken, differences = 0, []
    if "group" in name:  # The gradient of a group of two is only rounding.
        layouts = [(shape, order) for shape, order in layouts if shape[0] != 9]
    for dtype, vector_dtype, (shape, order), dense_dy in itertools.product(DTYPES, DTYPES, layouts, (False, True)):
        given, found = operands("cuda", dtype, vector_dtype, shape, order), []
        given[-1] = given[-1].contiguous() if dense_dy else given[-1]
        for around in (enabled, nullcontext):
            with around() as calls:
                try:
                    found.append(outcome(KERNELS[name], given))
                except RuntimeError as refusal:
                    found.append(str(refusal).splitlines()[0])
                taken += calls() if calls else 0
        try:
            if isinstance(found[0], str) or isinstance(found[1], str):
                assert [one if isinstance(one, str) else "no error" for one in found] == [found[0]] * 2
            else:
                assert_same(*found, max(dtype, vector_dtype, key=TOLERANCE.get), True)
        except AssertionError as difference:
            differences.append(
                f"{dtype} {vector_dtype} {shape} {order} {dense_dy}: {' '.join(str(difference).split())[:300]}"
            )
    assert not differences, "\n".join(differences)
    assert taken >= 20


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("direction", ["around_forward", "around_backward"])
def test_a_graph_outlives_the_switch(weft_device, name, direction):
    if weft_device == "cpu" and name == "rms":
        pytest.skip("on the CPU, PyTorch's RMS norm has no backward kernel")
    dtypes = [torch.float32] if weft_device == "cpu" else DTYPES
    for dtype, order in itertools.product(dtypes, [(0, 1, 2, 3), (0, 2, 3, 1)]):
        vector_dtype = torch.promote_types(dtype, torch.float32) if name[:5] in ("batch", "insta") else dtype
        given = operands(weft_device, dtype, vector_dtype, order=order)
        assert_same(outcome(NORMS[name], given, **{direction: enabled}), outcome(NORMS[name], given), dtype, False)


@pytest.mark.gpu
@pytest.mark.parametrize("direction", ["around_forward", "around_backward"])
def test_cudnns_channels_last_kernels_share_a_graph_with_weft(direction):
    x = torch.randn(32, 64, 28, 28, device="cuda", dtype=torch.float16).contiguous(memory_format=torch.channels_last)
    given = [x, *(torch.rand(4, 64, device="cuda") + 0.5), torch.randn_like(x)]
    norm = KERNELS["cudnn_batch_norm"]
    assert_same(outcome(norm, given, **{direction: enabled}), outcome(norm, given), torch.float16, True)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: functional.layer_norm(x, [5]),
        lambda x, w: functional.layer_norm(x, [4], w.double()),
        lambda x, w: functional.layer_norm(x.long(), [4]),
        lambda x, w: functional.batch_norm(x, w[:3], w[:3]),
        lambda x, w: functional.group_norm(x, 3),
        lambda x, w: torch.native_group_norm(x, w[:2], None, 3, 4, 20, 2, 1e-5),
    ],
)
def test_errors_are_pytorchs(weft_device, call):
    x, weight = operands(weft_device, torch.float32)[:2]
    with pytest.raises(RuntimeError) as expected:
        call(x, weight)
    with enabled(), pytest.raises(expected.type) as got:
        call(x, weight)
    assert str(got.value) == str(expected.value)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: functional.layer_norm(x.view(3, 4, 5, 1, 1, 1, 1, 1, 4), [4]),
        lambda x, w: functional.layer_norm(x, [4], eps=-1e-9),
        lambda x, w: functional.layer_norm(x[:0], [4]),
        lambda x, w: functional.batch_norm(x, (both := w.repeat(2))[1:5], w + 1, both[:4], None, True, 0.0),
        lambda x, w: torch.native_batch_norm(x[:1, :, 0, 0], None, None, None, None, True, 0.1, 1e-5)[0],
    ],
)
def test_what_weft_refuses_goes_to_pytorchs_kernel(weft_device, call):
    x, weight = operands(weft_device, torch.float32)[:2]
    with enabled() as calls:
        got = call(x, weight)
        assert calls() == 0
    assert torch.equal(got, call(x, weight))


def test_the_switch_is_silent_repeatable_and_for_all_threads(weft_device, capfd):
    model, x = randomized(every_norm()).to(weft_device), torch.randn(3, 4, 3, 5, device=weft_device)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with enabled() as calls:
            weft.torch.enable()
            thread = threading.Thread(target=step, args=(model, x))
            thread.start()
            thread.join()
        weft.torch.disable()
    step(model, x)
    assert calls() == 14
    assert capfd.readouterr() == ("", "")
