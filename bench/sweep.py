"""Maps, reductions and norms over seeded random shapes and layouts, to find what the chosen cases miss."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from batch_cases import batch_norm_cases
from case import BF16, F16, F32, Case, normal
from sample_cases import layer_norm_case
from torch import Tensor

LEAST_BYTES, MOST_BYTES = 52_000_000, 300_000_000
SUFFIX = {F32: "f32", F16: "f16", BF16: "bf16"}


def random_shape(rng: random.Random, bytes_per_element: int) -> list[int]:
    """Rank 2 to 5. Each extent is a power of two, a multiple of eight or anything, with equal odds."""
    while True:
        elements = LEAST_BYTES * (MOST_BYTES / LEAST_BYTES) ** rng.random() / bytes_per_element
        weights = [rng.random() + 0.05 for _ in range(rng.randint(2, 5))]
        shape = []
        for weight in weights:
            extent = max(2, round(elements ** (weight / sum(weights))))
            shape.append(rng.choice([2 ** round(math.log2(extent)), -(-extent // 8) * 8, extent]))
        if LEAST_BYTES <= math.prod(shape) * bytes_per_element <= MOST_BYTES:
            return shape


def dense(shape: Sequence[int], order: Sequence[int], dtype: torch.dtype) -> Tensor:
    """`order` lists the axes as they lie in memory, the slowest first."""
    return normal(*(shape[axis] for axis in order), dtype=dtype).permute([order.index(i) for i in range(len(shape))])


def denses(dtype: torch.dtype, *layouts: tuple[Sequence[int], Sequence[int]]) -> list[Tensor]:
    return [dense(shape, order, dtype) for shape, order in layouts]


def name_of(kind: str, dtype: torch.dtype, shape: Sequence[int], *lists: Sequence[int]) -> str:
    return "_".join(
        ["sweep", kind, SUFFIX[dtype], "x".join(map(str, shape)), *("".join(map(str, one)) for one in lists)]
    )


def random_order(rng: random.Random, rank: int) -> list[int]:
    return rng.sample(range(rank), rank)


def some_axes(rng: random.Random, rank: int) -> list[int]:
    return sorted(rng.sample(range(rank), rng.randint(1, rank - 1)))


def copy_case(rng: random.Random) -> Case:
    dtype = rng.choice([F16, F32])
    shape = random_shape(rng, 2 * dtype.itemsize)
    return copy_from(dtype, shape, random_order(rng, len(shape)))


def copy_from(dtype: torch.dtype, shape: Sequence[int], order: Sequence[int]) -> Case:
    return Case(
        name_of("copy", dtype, shape, order),
        2 * math.prod(shape) * dtype.itemsize,
        partial(denses, dtype, (shape, order)),
        lambda a: a.clone(memory_format=torch.contiguous_format),
        "copy_" + SUFFIX[dtype],
    )


def add_case(rng: random.Random, broadcast: bool) -> Case:
    """The output has the layout of the first input."""
    dtype = rng.choice([BF16, F32])
    shape = random_shape(rng, (2 if broadcast else 3) * dtype.itemsize)
    first, second = random_order(rng, len(shape)), random_order(rng, len(shape))
    repeated = some_axes(rng, len(shape)) if broadcast else []
    part = [1 if axis in repeated else extent for axis, extent in enumerate(shape)]
    return Case(
        name_of("broadcast", dtype, shape, first, second, repeated)
        if broadcast
        else name_of("add", dtype, shape, first, second),
        (2 * math.prod(shape) + math.prod(part)) * dtype.itemsize,
        partial(denses, dtype, (shape, first), (part, second)),
        lambda a, b: a + b,
        "add_" + SUFFIX[dtype],
    )


def sum_case(rng: random.Random) -> Case:
    dtype = rng.choice([BF16, F32])
    shape = random_shape(rng, dtype.itemsize)
    return sum_over(dtype, shape, random_order(rng, len(shape)), some_axes(rng, len(shape)))


def sum_over(dtype: torch.dtype, shape: Sequence[int], order: Sequence[int], axes: Sequence[int]) -> Case:
    """The output is row-major."""
    groups = math.prod(extent for axis, extent in enumerate(shape) if axis not in axes)
    return Case(
        name_of("sum", dtype, shape, order, axes),
        (math.prod(shape) + groups) * dtype.itemsize,
        partial(denses, dtype, (shape, order)),
        lambda x: x.sum(axes).contiguous(),
        "sum_" + SUFFIX[dtype],
        axes,
    )


def odd_plane_cases(rng: random.Random) -> Iterator[Case]:
    """A batch of images of 10 to 65 MB: to and from channels-last, and summed for each channel, plane and pixel."""
    wide = rng.random() < 0.3
    while True:
        batch, channels = rng.choice([16, 32, 64, 128, 256]), rng.choice([24, 58, 64, 96, 255, 256, 512, 1024, 2048])
        pixels = rng.choice([7, 13, 14, 17, 19, 35, 75, 149]) ** 2
        if 10_000_000 <= batch * channels * pixels * (4 if wide else 2) <= 65_000_000:
            break
    for shape in ([batch, channels, pixels], [batch, pixels, channels]):
        yield replace(copy_from(F32 if wide else F16, shape, [0, 2, 1]), family="odd planes, copy")
    for axes in ([0, 2], [2], [1]):
        case = sum_over(F32 if wide else BF16, [batch, channels, pixels], [0, 1, 2], axes)
        yield replace(case, family="odd planes, sum")


def random_cases(seed: int = 0, rounds: int = 60) -> Iterator[Case]:
    rng = random.Random(seed)
    for _ in range(rounds):
        for case in (copy_case(rng), add_case(rng, False), add_case(rng, True), sum_case(rng), sum_case(rng)):
            yield replace(case, family=case.name.split("_")[1])
    for _ in range(rounds // 2):
        dtype = rng.choice([BF16, F32])
        shape = random_shape(rng, 2 * dtype.itemsize)
        norms = [*batch_norm_cases(shape, dtype, last=rng.random() < 0.5)]
        norms.append(layer_norm_case((math.prod(shape[:-1]), shape[-1]), dtype))
        yield from (replace(case, name="sweep_" + case.name, family="norm") for case in norms)
    for _ in range(rounds // 4):
        yield from odd_plane_cases(rng)
