"""Seeded norms with the shapes and layouts of real networks, their tensors, and a quick way to time many of them.

A case is OP_DTYPE_SHAPE_LAYOUT. OP is bn (training), bneval, ln, rms, in, or gn and the number of groups.
LAYOUT is
    dense     row-major                        last      axis 1 is the fastest
    cat       a slice of axis 1 of a dense     lastcat   the same of a channels-last tensor
    moved     the last axis lies in second place, as after permute(0, 2, 3, 1) or transpose(1, 2)
    qkv       (batch, heads, tokens, width), cut from a packed projection
    mixed     channels-last, with a row-major gradient
"""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64}
USUAL_DTYPES = ("bf16", "bf16", "f16", "f32")
LEAST_BYTES, MOST_BYTES, POOL_BYTES = 50_000, 140_000_000, 1 << 30
ROUND = [16, 24, 32, 40, 48, 64, 72, 96, 128, 144, 192, 256, 320, 384, 512, 672, 960, 1024, 1280, 2048]
ODD = [1, 3, 12, 17, 18, 36, 58, 78, 116, 255, 270, 1000]
PLANES = [1, 2, 4, 5, 7, 8, 10, 13, 14, 17, 19, 20, 26, 28, 35, 40, 56, 75, 80, 112, 149, 224, 512]
LENGTHS = [3, 16, 50, 100, 187, 250, 499, 1001, 1024, 3000, 16000]
BATCHES = [1, 2, 3, 4, 4, 16, 32, 64, 128, 256]
ROWS = [48, 64, 80, 96, 128, 192, 256, 384, 512, 768, 1024, 1152, 1536, 2048, 3072, 4096, 5120, 8192, 12288, 16384]
ODD_ROWS = [50, 100, 196, 255, 300, 513, 1000, 1025, 1500, 2730]
TOKENS = [1, 4, 32, 77, 197, 512, 1500, 4096, 12608, 32768, 200704]

FLUSH_FLOATS = 1 << 26  # five times an H100's L2
REPLAYS, WARM_UP_REPLAYS = 3, 1


def random_case(rng: random.Random, least_bytes: int, dtypes: Sequence[str] = USUAL_DTYPES) -> str:
    """Any change to the draws, or to their order, changes the cases that a seed stands for."""
    pick = rng.choice
    dtype = pick(dtypes)
    channels = pick(ODD if rng.random() < 0.35 else ROUND)
    family = pick(["bn"] * 5 + ["bneval"] * 2 + ["bn1d", "bn2"] + ["gn"] * 4 + ["in"] * 2 + ["row"] * 4 + ["view"])
    layout = pick(["dense"] * 5 + ["last"] * 5 + ["cat", "lastcat", "mixed"])
    op, space = family, [pick(PLANES)] * 2
    if family == "bn1d" or (family in ("gn", "in") and rng.random() < 0.2):
        op, space = family.removesuffix("1d"), [pick(LENGTHS)]
    if family == "gn":
        groups = pick([1, 8, 16, 32, 32, 32])
        op, channels = f"gn{groups}", groups * pick([2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 32, 40, 60])
    shape = [pick(BATCHES), channels, *space]
    if family == "bn2":
        op, shape, layout = "bn", [pick([32, 256, 1024, 4096, 30001, 169343]), channels], "dense"
    if family == "row":
        width = pick(ODD_ROWS if rng.random() < 0.25 else ROWS)
        op, shape, layout = pick(["ln", "ln", "rms"]), [pick(TOKENS), width], "dense"
    if family == "view" and rng.random() < 0.5:
        op, shape, layout = "ln", [pick(BATCHES), pick([49, 196, 499, 784, 3136]), pick(ROWS[:11])], "moved"
    elif family == "view":
        shape = [pick(BATCHES), pick([8, 12, 32]), pick([197, 1024, 4096]), pick([64, 72, 128])]
        op, layout = pick(["ln", "rms"]), "qkv"
    values = math.prod(shape[2:]) * (shape[0] if op == "bn" else 1)
    tensor_bytes = math.prod(shape) * DTYPES[dtype].itemsize
    if (op in ("bn", "in") and values == 1) or not least_bytes <= tensor_bytes <= MOST_BYTES:
        return random_case(rng, least_bytes, dtypes)
    return f"{op}_{dtype}_{'x'.join(map(str, shape))}_{layout}"


@cache
def pool(dtype: torch.dtype) -> Tensor:
    return torch.randn(POOL_BYTES // dtype.itemsize, dtype=dtype, device="cuda")


class Cutter:
    """Hands out stretches of random memory, one after another."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.memory, self.used = pool(dtype), 0

    def dense(self, *shape: int) -> Tensor:
        size = math.prod(shape)
        start = self.used if self.used + size <= len(self.memory) else 0
        self.used = -(-(start + size) // 256) * 256
        return self.memory[start : start + size].view(shape)

    def laid_out(self, shape: Sequence[int], layout: str) -> Tensor:
        n, c, *rest = shape
        if layout in ("last", "mixed"):
            return self.dense(n, *rest, c).movedim(-1, 1)
        if layout in ("cat", "lastcat"):
            return self.laid_out([n, 2 * c, *rest], "dense" if layout == "cat" else "last")[:, c:]
        if layout == "moved":
            return self.dense(n, shape[-1], *shape[1:-1]).movedim(1, -1)
        if layout == "qkv":
            return self.dense(n, rest[0], 3, c, rest[1])[:, :, 1].transpose(1, 2)
        return self.dense(*shape)

    def like(self, y: Tensor) -> Tensor:
        return self.dense(y.numel()).as_strided(y.shape, y.stride())


def parts_of(case: str) -> tuple[str, torch.dtype, list[int], str]:
    op, dtype, extents, layout = case.split("_")[:4]
    return op, DTYPES[dtype], [int(extent) for extent in extents.split("x")], layout


@cache
def graph_memory() -> torch.cuda.CUDAGraph:
    """One pool for all graphs, and a graph that keeps it alive."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    torch.zeros(1, device="cuda")
    graph.capture_end()
    return graph


def microseconds(calls: Sequence[Callable[[], object]]) -> float:
    """A flush makes the cache cold, where timing.py relies on the size of the inputs. So it needs fewer calls."""
    calls[0]()
    shared, graph = graph_memory().pool(), torch.cuda.CUDAGraph()
    graph.capture_begin(shared)
    try:
        results = [call() for call in calls]  # Kept, so that no call writes where the one before it did.
    finally:
        graph.capture_end()
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(WARM_UP_REPLAYS + REPLAYS)]
    for start, end in events:
        pool(torch.float32)[-FLUSH_FLOATS:].sum()  # It flushes the L2, and hides the host's launch.
        start.record()
        graph.replay()
        end.record()
    torch.cuda.synchronize()
    milliseconds: list[float] = [start.elapsed_time(end) for start, end in events[WARM_UP_REPLAYS:]]
    return statistics.median(milliseconds) * 1e3 / len(results)


def call_count(tensor_bytes: int) -> int:
    return max(3, min(16, 150_000_000 // tensor_bytes))


@cache
def floor(tensor_bytes: int, tensors: int) -> float:
    cut = Cutter(torch.float32)
    count = call_count(tensor_bytes)
    return microseconds([partial(torch.neg, cut.dense(tensor_bytes * tensors // 8)) for _ in range(count)])
