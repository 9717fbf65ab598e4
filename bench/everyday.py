"""Times weft.torch beside eager PyTorch, over seeded shapes and layouts that real networks have.

    python bench/everyday.py OUT.csv [--seed 0] [--count 1200] [--least-bytes 8000000] [--filter REGEX]
    python bench/everyday.py OUT.csv --cases gn32_bf16_2x320x64x64_last ln_f16_4096x513_dense

It writes `case,floor,weft,eager` in microseconds of GPU time a call, and prints a summary. The cases are named in
everyday_cases.py, and their rows end in _fwd and _bwd. The calls sit in one CUDA graph, each on its own inputs, and the
L2 is flushed before each replay. The floor is a plain kernel that moves the compulsory bytes: two tensors forward,
three backward.
"""

import argparse
import math
import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from everyday_cases import (
    DTYPES,
    LEAST_BYTES,
    MOST_BYTES,
    USUAL_DTYPES,
    Cutter,
    call_count,
    floor,
    microseconds,
    parts_of,
    random_case,
)
from torch import Tensor
from torch.nn import functional

import weft.torch

LOSS = 1.1  # A smaller ratio to eager counts as a tie.
LEAST_SUMMARIZED_FLOOR = 7  # Below this many microseconds, a ratio says more about the launch than about the kernel.


class Row(NamedTuple):
    case: str
    floor: float
    weft: float
    eager: float


def norm_of(
    library: Any, op: str, shape: Sequence[int], dtype: torch.dtype
) -> tuple[Callable[[Tensor], Tensor], list[Tensor]]:
    """Returns the norm as a function of x, and its parameters."""
    size = shape[-1] if op in ("ln", "rms") else shape[1]
    own = torch.promote_types(dtype, torch.float32) if op in ("bn", "bneval") else dtype
    w, b, mean, var = (torch.ones(size, dtype=own, device="cuda") for _ in range(4))
    parameters = [w.requires_grad_()] if op == "rms" else [w.requires_grad_(), b.requires_grad_()]
    if op in ("bn", "bneval"):
        return lambda x: library.batch_norm(x, mean, var, w, b, op == "bn"), parameters
    if op in ("ln", "rms"):
        return lambda x: (library.layer_norm if op == "ln" else library.rms_norm)(x, [size], *parameters), parameters
    if op == "in":
        return lambda x: library.instance_norm(x, None, None, w, b), parameters
    return lambda x: library.group_norm(x, int(op[2:]), w, b), parameters


def rows_of(case: str) -> list[Row]:
    op, dtype, shape, layout = parts_of(case)
    tensor_bytes = math.prod(shape) * dtype.itemsize
    forward, backward = [floor(tensor_bytes, 2)], [floor(tensor_bytes, 3)]
    for library in (weft.torch, functional):
        cut = Cutter(dtype)
        norm, parameters = norm_of(library, op, shape, dtype)
        xs = [cut.laid_out(shape, layout).detach().requires_grad_() for _ in range(call_count(tensor_bytes))]
        with torch.set_grad_enabled(op != "bneval"):
            forward.append(microseconds([partial(norm, x) for x in xs]))
        if op != "bneval":
            calls = []
            for x in xs:
                y = norm(x)
                dy = cut.dense(*shape) if layout == "mixed" else cut.like(y)
                calls.append(partial(torch.autograd.grad, y, [x, *parameters], dy, retain_graph=True))
            backward.append(microseconds(calls))
    rows = [] if layout == "mixed" else [Row(case + "_fwd", *forward)]
    return rows if op == "bneval" else [*rows, Row(case + "_bwd", *backward)]


def worst_of(ratios: dict[str, float]) -> str:
    case = max(ratios, key=ratios.__getitem__)
    return f"worst {ratios[case]:.2f} ({case})"


def print_summary(rows: Sequence[Row]) -> None:
    if not rows:
        return
    over_eager = {row.case: row.weft / row.eager for row in rows}
    losses = sum(ratio > LOSS for ratio in over_eager.values())
    print(f"{losses} of {len(over_eager)} cases ({losses / len(over_eager):.1%}) lose to eager by over {LOSS - 1:.0%}")
    print(f"over eager: {worst_of(over_eager)}")
    over_floor = {row.case: row.weft / row.floor for row in rows if row.floor >= LEAST_SUMMARIZED_FLOOR}
    if over_floor:
        print(
            f"over the floor, in {len(over_floor)} cases from {LEAST_SUMMARIZED_FLOOR} us of floor up: "
            f"geometric mean {statistics.geometric_mean(over_floor.values()):.2f}, {worst_of(over_floor)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT.csv")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1200)
    parser.add_argument("--least-bytes", type=int, default=LEAST_BYTES, help="of the input")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=USUAL_DTYPES, help="to draw from")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no case after this long")
    parser.add_argument("--filter", default="", metavar="REGEX")
    parser.add_argument("--cases", nargs="+", help="these, in the place of random ones")
    arguments = parser.parse_args()
    if arguments.least_bytes > MOST_BYTES:
        parser.error(f"no input has more than {MOST_BYTES} bytes")
    rng = random.Random(arguments.seed)
    drawn = arguments.cases or (
        random_case(rng, arguments.least_bytes, arguments.dtypes) for _ in range(arguments.count)
    )
    cases = [case for case in dict.fromkeys(drawn) if re.search(arguments.filter, case)]
    if not cases:
        parser.error("no case matches")
    if not torch.cuda.is_available():
        parser.error("this PyTorch has no GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")

    deadline = time.monotonic() + arguments.seconds
    rows: list[Row] = []
    failures = 0
    with (
        arguments.out.open("w") as out,
        torch.cuda.stream(torch.cuda.Stream()),
        torch.autograd.set_multithreading_enabled(False),
    ):
        print(*Row._fields, sep=",", file=out)
        for case in cases:
            if time.monotonic() > deadline:
                break
            try:
                measured = rows_of(case)
            except Exception as failure:
                print(f"FAILED {case}: {type(failure).__name__}: {failure}", file=sys.stderr)
                failures += 1
                continue
            for name, *times in measured:
                print(name, *(f"{one:.2f}" for one in times), sep=",", file=out, flush=True)
            rows += measured
    print_summary(rows)
    if failures:
        sys.exit(f"failed cases: {failures}")


if __name__ == "__main__":
    main()
