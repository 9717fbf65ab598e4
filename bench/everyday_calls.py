"""The everyday norms as calls of the benchmark's shared library, whose planner can be overridden."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from everyday_cases import Cutter, call_count, parts_of
from native import Library
from torch import Tensor

Calls = list[Callable[[], None]]
MOST_CALLS = 8
NATIVE_OPS = {
    "bn": ("bn_train", "bn_backward"),
    "ln": ("layer_norm", "layer_norm_backward"),
    "rms": ("rms_norm", "rms_norm_backward"),
}


def native_calls(case: str, library: Library) -> Iterator[tuple[str, Calls]]:
    """The name and the calls of each direction. An instance norm is a group norm with a group for each channel."""
    op, dtype, shape, layout = parts_of(case)
    if op == "bneval":
        return
    by_rows = op in ("ln", "rms")
    size = shape[-1] if by_rows else shape[1]
    groups = int(op[2:]) if op.startswith("gn") else size
    saved_shape = [size] if op == "bn" else shape[:-1] if by_rows else [shape[0], groups]
    weight, bias, *gradients = torch.ones(4, size, dtype=torch.float32 if op == "bn" else dtype, device="cuda")
    statistics = [torch.ones(saved_shape, device="cuda") for _ in range(4 if op == "bn" else 2)]
    forward, backward = NATIVE_OPS.get(op, ("group_norm", "group_norm_backward"))
    numbers = [] if op in NATIVE_OPS else [groups, 0]
    cut = Cutter(dtype)

    def result() -> Tensor:
        if layout not in ("last", "lastcat", "mixed"):
            return torch.empty(shape, dtype=dtype, device="cuda")
        return torch.empty([shape[0], *shape[2:], shape[1]], dtype=dtype, device="cuda").movedim(-1, 1)

    xs = [cut.laid_out(shape, layout) for _ in range(min(MOST_CALLS, call_count(math.prod(shape) * dtype.itemsize)))]
    inputs = [[x, weight, bias, *statistics] for x in xs]
    if layout != "mixed":
        yield f"{case}_fwd", [partial(library.run, forward, numbers, [result()], one) for one in inputs]
    inputs = [[*one, cut.dense(*shape) if layout == "mixed" else result()] for one in inputs]
    yield f"{case}_bwd", [partial(library.run, backward, numbers, [result(), *gradients], one) for one in inputs]
