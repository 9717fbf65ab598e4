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
CHANNELS_LAST = ("last", "lastcat", "mixed")
NATIVE_OPS = {
    "bn": ("bn_train", "bn_backward"),
    "ln": ("layer_norm", "layer_norm_backward"),
    "rms": ("rms_norm", "rms_norm_backward"),
}


def native_calls(case: str, library: Library, is_row_major: bool) -> Iterator[tuple[str, Calls]]:
    """The name and the calls of each direction. An instance norm is a group norm with a group for each channel.

    The results have the order of the input, unless they are to be row-major.
    """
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
    moved = None if is_row_major else (-1, 1) if layout == "moved" else (1, -1) if layout in CHANNELS_LAST else None

    def result() -> Tensor:
        if moved is None:
            return torch.empty(shape, dtype=dtype, device="cuda")
        order = torch.empty(shape, device="meta").movedim(*moved).shape
        return torch.empty(order, dtype=dtype, device="cuda").movedim(*reversed(moved))

    xs = [cut.laid_out(shape, layout) for _ in range(min(MOST_CALLS, call_count(math.prod(shape) * dtype.itemsize)))]
    inputs = [[x, weight, bias, *statistics] for x in xs]
    if layout != "mixed":
        yield f"{case}_fwd", [partial(library.run, forward, numbers, [result()], one) for one in inputs]
    inputs = [[*one, cut.dense(*shape) if layout == "mixed" else result()] for one in inputs]
    yield f"{case}_bwd", [partial(library.run, backward, numbers, [result(), *gradients], one) for one in inputs]
