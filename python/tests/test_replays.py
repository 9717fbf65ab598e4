"""A norm replays the launches of an earlier call that differed only in addresses. Nothing else may carry over."""

import pytest
import torch
from support import assert_near, enabled
from torch.nn import functional

import weft.torch

pytestmark = pytest.mark.gpu
CHANNELS = 24

# Each takes a library, a number for its scalars, the input, and four vectors.
NORMS = {
    "batch": lambda f, s, x, w, b, mean, var: f.batch_norm(x, mean, var, w, b, True, s, s),
    "eval": lambda f, s, x, w, b, mean, var: f.batch_norm(x, mean, var, w, b, False, eps=s),
    "layer": lambda f, s, x, w, b, *_: f.layer_norm(x, [CHANNELS], w, b, s),
    "rms": lambda f, s, x, w, *_: f.rms_norm(x, [CHANNELS], w, s),
    "group": lambda f, s, x, w, b, *_: f.group_norm(x, 2 if s < 0.2 else 3, w, b, s),
    "instance": lambda f, s, x, w, b, *_: f.instance_norm(x, None, None, w, b, eps=s),
}


def tensors(offset=0, samples=40, dtype=torch.float32, layout=torch.contiguous_format):
    shape = (samples, CHANNELS, 20, CHANNELS)
    like = torch.empty(shape, device="meta", memory_format=layout)
    x = torch.randn(like.numel() + offset, device="cuda", dtype=dtype).as_strided(shape, like.stride(), offset)
    return [x, *(torch.rand(CHANNELS + offset, device="cuda", dtype=dtype).add(0.5)[offset:] for _ in range(4))]


def results(norm, library, scalar, given, dy):
    leaves = [one.detach().requires_grad_() for one in given[:3]]
    y = norm(library, scalar, *leaves, *given[3:])
    gradients = torch.autograd.grad(y, leaves, dy.to(y.dtype), materialize_grads=True)
    return [y, *gradients, *given[3:]]


def check(norm, way, scalar, given):
    dy = torch.randn_like(given[0])
    expected = results(norm, functional, scalar, [one.to(torch.float64, copy=True) for one in given], dy)
    if way == "enable":
        with enabled():
            got = results(norm, functional, scalar, given, dy)
    else:
        got = results(norm, weft.torch, scalar, given, dy)
    for ours, theirs in zip(got, expected, strict=True):
        assert_near(ours, theirs, given[0].dtype)
    return got


@pytest.mark.parametrize("norm", NORMS)
def test_each_call_has_its_own_addresses_scalars_and_layout(norm, way):
    changes = [{}, {}, {"offset": 8}, {"offset": 1}, {"samples": 41}, {"layout": torch.channels_last}]
    changes += [{"dtype": torch.float16}, {"dtype": torch.bfloat16}, {}]
    kept = []  # So that no address comes twice.
    for scalar in (0.1, 0.3):
        for change in changes:
            kept.append(given := tensors(**change))
            kept.append(check(NORMS[norm], way, scalar, given))


@pytest.mark.parametrize("norm", ["batch", "layer", "group"])
def test_arrays_that_were_one_may_be_two_at_the_next_call(norm, way):
    for places in ((1, 1), (1, 2), (2, 2), (2, 1)):
        given = tensors(samples=5)
        check(NORMS[norm], way, 0.25, [given[0], *(given[place] for place in places), *given[3:]])


@pytest.mark.parametrize("start", [0, 8])
def test_an_overlap_is_found_after_a_call_without_one(start):
    x, weight, bias, mean, var = tensors(samples=6)
    weft.torch.batch_norm(x, mean, var, weight, bias, True)
    both = torch.ones(2 * CHANNELS, device="cuda")
    by_weft = weft.torch._operators.loaded.batch_norm
    arguments = (True, 0.1, None, None, 1e-5, "none", 0.0, "", False)
    assert by_weft(x, weight, bias, None, both[:CHANNELS], both[CHANNELS:], *arguments) is not None
    both.fill_(1)
    assert by_weft(x, weight, bias, None, both[:CHANNELS], both[start : start + CHANNELS], *arguments) is None
    assert (both == 1).all()


def test_more_kinds_of_call_than_are_kept():
    x = torch.randn(3, CHANNELS, device="cuda")
    for step in [*range(1, 1500), *range(1, 20)]:
        assert_near(weft.torch.rms_norm(x, [CHANNELS], eps=step), functional.rms_norm(x.double(), [CHANNELS], eps=step))
