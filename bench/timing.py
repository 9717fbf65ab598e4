"""GPU time per call with a cold cache: calls on rotating inputs, in one CUDA graph, by the median replay."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial

import torch

COLD_BYTES = 400_000_000  # eight times an H100's L2
LEAST_CALLS = 8
REPLAYS, WARM_UP_REPLAYS = 7, 2


def set_count(size: int) -> int:
    return max(2, min(64, -(-COLD_BYTES // size)))


def limit_cached_memory() -> None:
    """Kernels timed just after gigabytes were freed run up to 15% slower, so this frees seldom, and then waits."""
    if torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[1] / 2:
        torch.cuda.empty_cache()
        time.sleep(0.3)


@cache
def capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def microseconds(
    calls: Sequence[Callable[[], object]],
    replays: int = REPLAYS,
    around: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> float:
    """`calls` has one call for each set of inputs. Each replay is enqueued within an `around()`."""
    for call in calls[:2]:
        call()
    torch.cuda.synchronize()
    sequence = list(calls) * max(1, LEAST_CALLS // len(calls))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(capture_stream()):  # torch.cuda.graph would also free the cached memory.
        graph.capture_begin()
        results = [call() for call in sequence]  # Kept, so that no call writes where the one before it did.
        graph.capture_end()
    times = []
    for _ in range(WARM_UP_REPLAYS + replays):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        with around():
            start.record()
            graph.replay()
            end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / len(results))
    return float(statistics.median(times[WARM_UP_REPLAYS:]))


@cache
def floor(size: int) -> float:
    """The time of a plain kernel that reads half of `size` bytes and writes the other half."""
    return microseconds([partial(torch.neg, torch.randn(size // 8, device="cuda")) for _ in range(set_count(size))])
