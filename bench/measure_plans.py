"""Times the likely plans of many norms, and writes a table from which fit_plans.py fits the planner's model."""

import argparse
import csv
import gzip
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import batch_cases
import everyday_cases
import numpy as np
import sample_cases
import timing
import torch
from case import ACTIVATIONS, BF16, F16, F32, Case
from cases import all_cases
from everyday_calls import Calls, native_calls
from main import Trial
from native import Library
from planner import NO_OPTION, Planner

LEAST_BYTES, MOST_BYTES = 1_500_000, 230_000_000  # of one tensor
MOST_PLANS, SLOWEST_PLAN = 32, 1.7  # by the present model, as a multiple of its best
MOST_BOX_PLANS = 12
LARGE_BYTES = 8_000_000  # Half the draws for boxes have this many, since most everyday tensors are small.
REPLAYS = 3
SIDES = (7, 7, 14, 14, 28, 28, 56, 56, 112, 224, 8, 16, 32, 64, 128, 256, 10, 13, 19, 20, 38, 40, 80)
ONE_NORMALIZE = (
    "bn_train",
    "bn_backward",
    "fused_",
    "relu_",
    "layer_norm",
    "group_norm",
    "activated_train",
    "activated_backward",
)


def draw(rng: random.Random, dtype: torch.dtype, make: Callable[[], tuple[int, ...]]) -> tuple[int, ...]:
    """A shape from `make`, with a first axis in front of it that gives a size drawn evenly on a log scale."""
    while True:
        size, rest = LEAST_BYTES * (MOST_BYTES / LEAST_BYTES) ** rng.random(), make()
        first = size / dtype.itemsize / math.prod(rest)
        first = 2 ** round(math.log2(first)) if rng.random() < 0.7 else round(first)
        if first >= 2 and (len(rest) == 1 or first <= 512) and first * math.prod(rest) * dtype.itemsize <= MOST_BYTES:
            return (int(first), *rest)


def width(rng: random.Random, least: int, most: int) -> int:
    """Channels or features as networks have them: mostly a power of two, else a small odd multiple of one."""
    return int(2 ** rng.randint(least, most) * rng.choice([1, 1, 1, 1, 1.25, 1.5, 1.75]))


def random_cases(rng: random.Random) -> Iterator[Case]:
    def image(channels: int) -> tuple[int, ...]:
        return channels, *[rng.choice(SIDES)] * 2

    def any_image() -> tuple[int, ...]:
        return image(3 if rng.random() < 0.08 else width(rng, 4, 11))

    while True:
        dtype = rng.choice([F16, BF16, F32])
        for last in (False, True):
            yield from batch_cases.batch_norm_cases(draw(rng, dtype, any_image), dtype, last)
        dtype = rng.choice([BF16, F32])
        yield rng.choice(
            list(batch_cases.batch_norm_cases(draw(rng, dtype, lambda: (width(rng, 4, 10),)), dtype, True))
        )
        yield sample_cases.layer_norm_case(draw(rng, dtype, lambda: (width(rng, 6, 16),)), dtype, rng.random() < 0.5)
        shape = draw(rng, F16, any_image)
        last, activation = rng.random() < 0.6, rng.choice(list(ACTIVATIONS))
        yield rng.choice([batch_cases.add_relu_case(shape, last), *batch_cases.relu_gradient_cases(shape, last)])
        cases = batch_cases.activated_cases(draw(rng, F16, any_image), last, activation)
        yield rng.choice([case for case in cases if case.op.startswith(ONE_NORMALIZE)])
        shape = draw(rng, F16, lambda: image(sample_cases.GROUPS * rng.choice([2, 4, 8, 10, 16, 20, 32])))
        yield sample_cases.group_norm_case(shape, rng.random() < 0.5, F16, rng.random() < 0.6, activation)


def for_slabs(library: Library, rng: random.Random, count: int) -> Iterator[tuple[str, str, Calls]]:
    """The name, the source and the calls of the benchmark's norms, and of `count` random ones."""
    own = [replace(case, family="benchmark") for case in all_cases() if case.op.startswith(ONE_NORMALIZE)]
    by_name = {case.name: case for case in own}
    for case in random_cases(rng):
        if len(by_name) == len(own) + count:
            break
        by_name.setdefault(case.name, replace(case, family="random"))
    for case in by_name.values():
        trial = Trial(case, library)
        pairs = zip(trial.outputs, trial.inputs, strict=True)
        yield case.name, case.family, [partial(library.run, case.op, case.axes, *pair) for pair in pairs]
        timing.limit_cached_memory()


def for_boxes(library: Library, rng: random.Random, planner: Planner) -> Iterator[tuple[str, str, Calls]]:
    """The same of ever more everyday norms, among those that boxes could take. Few of those with slabs are kept."""
    seen, slabs = set(), planner.columns.index("slab_time")
    planner.force(NO_OPTION)
    while True:
        case = everyday_cases.random_case(rng, rng.choice([everyday_cases.LEAST_BYTES, LARGE_BYTES]))
        for name, calls in () if case in seen else native_calls(case, library, rng.random() < 0.4):
            planner.offered()
            calls[0]()
            if any(slab_time == 0 or rng.random() < 0.3 for slab_time in planner.offered()[:1, slabs]):
                yield name, "random", calls
        seen.add(case)


def time_plans(
    calls: Calls, microseconds: Callable[[Calls], float], planner: Planner, most: int
) -> Iterator[list[int]]:
    """The nanoseconds without any option and with one, and that option's row."""

    def nanoseconds(number: int) -> int:
        planner.force(number)
        return round(1e3 * microseconds(calls))

    planner.offered()
    without = nanoseconds(NO_OPTION)
    rows = planner.offered()
    estimates = planner.estimate(rows)[0]
    for number in np.argsort(estimates)[:most]:
        if estimates[number] <= SLOWEST_PLAN * np.min(estimates):
            yield [without, nanoseconds(int(number)), *rows[number]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run fit --measure", description=__doc__)
    parser.add_argument("output", type=Path, metavar="TIMES.csv.gz")
    parser.add_argument("--library", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--boxes", action="store_true", help="time the plans of boxes, and not those of slabs")
    parser.add_argument("--cases", type=int, default=400, help="how many random norms")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    library, planner = Library(arguments.library), Planner(arguments.library, arguments.boxes)
    rng = random.Random(arguments.seed)
    cases = (
        islice(for_boxes(library, rng, planner), arguments.cases)
        if arguments.boxes
        else for_slabs(library, rng, arguments.cases)
    )
    timer = everyday_cases.microseconds if arguments.boxes else partial(timing.microseconds, replays=REPLAYS)
    most = MOST_BOX_PLANS if arguments.boxes else MOST_PLANS
    with gzip.open(arguments.output, "wt", newline="") as file, torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["case", "source", "without", "time", *planner.columns])
        for number, (name, source, calls) in enumerate(cases, 1):
            table.writerows([name, source, *row] for row in time_plans(calls, timer, planner, most))
            file.flush()
            print(number, name, flush=True)


if __name__ == "__main__":
    main()
