"""Times ops from `weft.torch.elementwise` on the GPU: to the first result, on the host, and over the floor.

It builds in a new cache, and needs the Python package installed.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import timing
import torch
from torch import Tensor

import weft.torch

SWIGLU = "template <class T> T swiglu(T a, T b) { return a / (1 + exp(-a)) * b; }"
SQUARE3 = "template <class T> T square3(T x) { return 3 * x * x; }"


class Case(NamedTuple):
    name: str
    source: str
    dtype: torch.dtype
    shapes: Sequence[tuple[int, ...]]

    def inputs(self) -> list[Tensor]:
        return [torch.randn(shape, dtype=self.dtype, device="cuda", requires_grad=True) for shape in self.shapes]


CASES = (
    Case("3x^2", SQUARE3, torch.float32, [(5000, 5000)]),
    Case("swiglu", SWIGLU, torch.float32, [(4096, 8192)] * 2),
    Case("swiglu", SWIGLU, torch.bfloat16, [(8192, 8192)] * 2),
    Case("swiglu with a row", SWIGLU, torch.bfloat16, [(8192, 8192), (8192,)]),
)


def first_results(case: Case) -> None:
    op, inputs = weft.torch.elementwise(case.source), case.inputs()
    dy = torch.ones_like(inputs[0])
    torch.autograd.grad(inputs[0].clone(), inputs[0], dy)  # PyTorch's first backward imports more of PyTorch.
    torch.cuda.synchronize()
    start = time.perf_counter()
    y = op(*inputs)
    torch.cuda.synchronize()
    middle = time.perf_counter()
    torch.autograd.grad(y, inputs, dy)
    torch.cuda.synchronize()
    print(f"first result {middle - start:.3f} s, first gradient {time.perf_counter() - middle:.3f} s")


def in_new_process(number: int) -> str:
    printed = subprocess.run([sys.executable, __file__, str(number)], stdout=subprocess.PIPE, text=True, check=True)
    return printed.stdout.strip()


def over_the_floor(case: Case) -> str:
    op = weft.torch.elementwise(case.source)
    with torch.cuda.stream(timing.capture_stream()):  # A backward runs on the stream of its forward.
        sets = [case.inputs() for _ in range(4)]
        results = [op(*inputs) for inputs in sets]
        forward = [partial(op, *(one.detach() for one in inputs)) for inputs in sets]
        backward = [
            partial(torch.autograd.grad, y, inputs, torch.randn_like(y), retain_graph=True)
            for y, inputs in zip(results, sets, strict=True)
        ]
    torch.cuda.synchronize()
    read, written = sum(one.nbytes for one in sets[0]), results[0].nbytes
    times = (timing.microseconds(forward), read + written), (timing.microseconds(backward), 2 * read + written)
    return ", ".join(
        f"{name} {taken:.1f} us, {taken / timing.floor(size):.2f} of the floor"
        for name, (taken, size) in zip(("forward", "backward"), times, strict=True)
    )


def on_the_host(op: Callable[[Tensor, Tensor], Tensor]) -> str:
    x, leaf = torch.randn(64, device="cuda"), torch.randn(64, device="cuda", requires_grad=True)
    calls = {
        "without gradients": lambda: op(x, x),
        "recording them": lambda: op(leaf, leaf),
        "with its backward": lambda: torch.autograd.grad(op(leaf, leaf), leaf, x),
    }
    best = {name: min(timeit.repeat(call, number=100, repeat=10)) * 1e4 for name, call in calls.items()}
    return ", ".join(f"{name} {taken:.1f} us" for name, taken in best.items())


def main() -> None:
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(len(CASES)) as pool:
        os.environ["WEFT_CACHE_DIR"] = cache
        built = list(pool.map(in_new_process, range(len(CASES))))
        print(f"{torch.cuda.get_device_name()}, with the {len(CASES)} cases built side by side")
        for case, first in zip(CASES, built, strict=True):
            print(f"{case.name}, {case.dtype}, {case.shapes[0]}\n  new cache: {first}\n  a later process: ", end="")
            first_results(case)
            print(f"  {over_the_floor(case)}")
        print(f"host time of swiglu: {on_the_host(weft.torch.elementwise(SWIGLU))}")
        print(f"  PyTorch's silu(a) * b: {on_the_host(lambda a, b: torch.nn.functional.silu(a) * b)}")


if __name__ == "__main__":
    first_results(CASES[int(sys.argv[1])]) if len(sys.argv) > 1 else main()
