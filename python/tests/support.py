"""Compares a module or a function with PyTorch's in fp64."""

import copy
from contextlib import contextmanager, suppress

import torch

import weft.torch
from weft.torch import _operators

TOLERANCE = {torch.float64: 1e-9, torch.float32: 3e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def assert_near(got, expected, dtype=torch.float32):
    """Relative to the largest element."""
    assert got.shape == expected.shape
    slack = TOLERANCE[dtype] * float(expected.detach().abs().max()) if expected.numel() else 0
    torch.testing.assert_close(got.detach().double(), expected.detach().double(), rtol=0, atol=slack + 1e-12)


def compare(ours, theirs, inputs, state=(), dy=None):
    """Checks the result, each input's gradient and the updated state, and returns our result."""
    found = []
    for function, convert in ((ours, torch.clone), (theirs, lambda x: x.double().clone())):
        leaves = [convert(x).requires_grad_() for x in inputs]
        updated = [convert(x) for x in state]
        y = function(*leaves, *updated)
        dy = torch.randn_like(y) if dy is None else dy
        found.append([y, *torch.autograd.grad(y, leaves, dy.to(y.dtype)), *updated])
    for got, expected in zip(*found, strict=True):
        assert_near(got, expected, inputs[0].dtype)
    return found[0][0]


def step(model, x):
    """A forward and a backward pass: the result, the gradients, and then the state."""
    x = x.clone().requires_grad_()
    model.zero_grad()
    y = model(x)
    y.backward(torch.linspace(-1, 1, y.numel(), device=y.device).sin().mul(99).sin().view(y.shape).to(y.dtype))
    gradients = {f"{name}.grad": one.grad for name, one in model.named_parameters() if one.grad is not None}
    return {"y": y, "dx": x.grad, **gradients, **model.state_dict()}


def assert_same_step(ours, theirs, x):
    got, expected = step(ours, x), step(theirs, x)
    assert list(got) == list(expected)
    for name in got:
        assert got[name].dtype == expected[name].dtype, name
        assert_near(got[name], expected[name], x.dtype)


def randomized(model):
    for parameter in model.parameters():
        if parameter.dim() == 1:
            torch.nn.init.uniform_(parameter, -1, 1.5)
    return model


def node_names(y):
    """Of the autograd nodes that lead to y."""
    seen, pending = set(), [y.grad_fn]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
    return [node.name() for node in seen]


def weft_nodes(y):
    """How many of weft's autograd nodes, and how many ReLUs, lead to y."""
    names = node_names(y)
    return sum("weft::" in name for name in names), names.count("ReluBackward0")


def converted(model, fuse=True):
    return weft.torch.convert(copy.deepcopy(model), fuse=fuse)


def runs_weft(device):
    return device == "cuda" or _operators.on_host


@contextmanager
def enabled():
    """Yields a function that counts the calls of ATen's operators that weft has run since."""
    count = _operators.compiled().overridden_calls
    before = count()
    weft.torch.enable()
    try:
        yield lambda: count() - before
    finally:
        weft.torch.disable()


def all_cached_memory():
    """Tensors that fill the large gaps between those still alive, where PyTorch could allocate in spite of a limit."""
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    held = []
    with suppress(torch.OutOfMemoryError):
        while True:
            held.append(torch.empty(2**21, dtype=torch.uint8, device="cuda"))
    torch.cuda.set_per_process_memory_fraction(1.0)
    return held


def assert_as_pytorch(way, model, job):
    """`job(model)` returns tensors, which must be PyTorch's after `convert`, or under `enable`."""
    expected, ours = job(copy.deepcopy(model)), copy.deepcopy(model)
    if way == "convert":
        got = job(weft.torch.convert(ours, fuse=True))
    else:
        with enabled():
            got = job(ours)
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-4)
