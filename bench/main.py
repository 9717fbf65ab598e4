"""Checks and times weft beside its peers, and writes a CSV of microseconds per call and a chart of it."""

import argparse
import csv
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import chart
import cudnn_legacy
import sweep
import timing
import torch
from case import Case
from cases import all_cases
from native import Library
from torch import Tensor
from torch._functorch import config as functorch_config

PEERS = ("eager", "compile", "cudnn", "cudnn_graph", "cub")
TOLERANCE = {torch.float32: 2e-4, torch.float16: 2e-3, torch.bfloat16: 1e-2, torch.int64: 0}
NativeOp = Callable[[Sequence[Tensor], Sequence[Tensor]], None]


class WrongResultError(RuntimeError):
    pass


@contextmanager
def leaving_out(who: str) -> Iterator[None]:
    try:
        yield
    except (cudnn_legacy.UnsupportedError, WrongResultError) as failure:
        print(f"  {who} is left out: {failure}", file=sys.stderr)


@contextmanager
def holding(library: Library, sms: int) -> Iterator[None]:
    """A kernel of another stream holds that many SMs, until the work that is enqueued within this has ended."""
    released = torch.zeros(1, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(timing.capture_stream()):
        library.run("hold", [sms], [], [released])
    time.sleep(0.0003)
    yield
    released.fill_(1)
    torch.cuda.synchronize()


def as_list(result: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [result] if isinstance(result, Tensor) else list(result)


class Trial:
    """One case, with its rotating sets of tensors."""

    def __init__(self, case: Case, library: Library) -> None:
        self.case = case
        self.inputs = [case.make_inputs() for _ in range(timing.set_count(case.compulsory_bytes))]
        like = as_list(case.function(*self.inputs[0]))
        if case.like_input:
            like[0] = self.inputs[0][0]
        self.outputs = [[one[0]] if case.in_place else [torch.empty_like(t) for t in like] for one in self.inputs]
        for tensors in zip(self.outputs, self.inputs, strict=True) if case.prepared_by else ():
            library.run(case.prepared_by, (), *tensors)

    def check(self, op: NativeOp) -> None:
        """Compares the op with PyTorch in fp64, relative to each element and to the typical one."""
        inputs, outputs = self.inputs[0], self.outputs[0]
        expected = as_list(self.case.function(*(t.double() for t in inputs)))
        if not self.case.in_place:
            for output in outputs:
                output.fill_(torch.nan if output.is_floating_point() else -1)
        op(outputs, inputs)
        for got, want in zip(outputs, map(Tensor.double, expected), strict=True):
            wrong = ~((got - want).abs() <= TOLERANCE[got.dtype] * (want.abs() + want.abs().mean()))
            if wrong.any():
                raise WrongResultError(f"{self.case.name}: {int(wrong.sum())} of {got.numel()} elements are wrong")

    def time_native(self, op: NativeOp) -> float:
        self.check(op)
        for tensors in zip(self.outputs, self.inputs, strict=True):  # A peer may prepare something for each set.
            op(*tensors)
        return timing.microseconds([partial(op, *tensors) for tensors in zip(self.outputs, self.inputs, strict=True)])

    def time_beside(self, op: NativeOp, library: Library, sms: int) -> float:
        """The results must have the bits that they have on an idle GPU."""
        calls = [partial(op, *tensors) for tensors in zip(self.outputs, self.inputs, strict=True)]
        idle = [output.clone() for output in self.outputs[0]]
        taken = timing.microseconds(calls, replays=3, around=partial(holding, library, sms))
        if not self.case.in_place and not all(map(torch.equal, idle, self.outputs[0])):
            raise WrongResultError(f"{self.case.name}: the bits differ with {sms} SMs held")
        return taken

    def time_torch(self, compiles: bool) -> float:
        forward = self.case.forward
        spelling = forward or self.case
        function = spelling.function
        if compiles:
            torch.compiler.reset()
            function = torch.compile(spelling.to_compile or function, dynamic=False)
        if forward is None:
            return timing.microseconds([partial(function, *inputs) for inputs in self.inputs])
        torch.cuda.synchronize()
        with torch.cuda.stream(timing.capture_stream()):  # Backward runs on the stream of its forward.
            return timing.microseconds([forward.recorded(function, inputs) for inputs in self.inputs])

    def time_cudnn(self, peer: str) -> float | None:
        """The fastest of its ways."""
        ways = import_module("cudnn_legacy" if peer == "cudnn" else peer).ways
        times = []
        with leaving_out(peer):
            for way in ways(self.case.op, self.outputs[0], self.inputs[0]):
                with leaving_out(f"one way of {peer}"):
                    times.append(self.time_native(way))
        return min(times, default=None)

    def time_peer(self, peer: str, library: Library) -> float | None:
        case = self.case
        if peer in ("eager", "compile"):
            return self.time_torch(compiles=peer == "compile")
        if peer != "cub":
            return self.time_cudnn(peer)
        return self.time_native(partial(library.run, "cub_" + case.op, case.axes)) if case.has_cub else None


def measure(case: Case, peers: Sequence[str], held: Sequence[int], library: Library) -> dict[str, float]:
    trial, op = Trial(case, library), partial(library.run, case.op, case.axes)
    times = {
        "floor": timing.floor(case.compulsory_bytes),
        "weft": trial.time_native(op),
        **{f"held_{sms}": trial.time_beside(op, library, sms) for sms in held},
        **{peer: trial.time_peer(peer, library) for peer in peers},
    }
    return {who: taken for who, taken in times.items() if taken is not None}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUT.csv")
    parser.add_argument("--library", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--filter", type=re.compile, default="", metavar="REGEX", help="run the cases that match")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--no-peers", dest="peers", action="store_const", const=())
    parser.add_argument("--sweep", type=int, nargs="?", const=0, metavar="SEED", help="run random cases instead")
    parser.add_argument(
        "--held", type=int, nargs="+", default=(), metavar="SMS", help="also time weft while another stream holds these"
    )
    arguments = parser.parse_args()
    offered = all_cases() if arguments.sweep is None else sweep.random_cases(arguments.sweep)
    cases = [case for case in offered if arguments.filter.search(case.name)]
    if not cases:
        parser.error(f"no case matches {arguments.filter.pattern}")
    if not torch.cuda.is_available():
        parser.error("this PyTorch has no GPU")
    if "cudnn_graph" in arguments.peers and not find_spec("cudnn"):
        parser.error("the peer cudnn_graph needs the package nvidia-cudnn-frontend; --peers can leave it out")

    torch.manual_seed(0)
    torch.autograd.set_multithreading_enabled(False)
    functorch_config.donated_buffer = False  # A compiled backward runs many times on what one forward call saved.
    library = Library(arguments.library)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    print("the floor in us, then each time over the floor")
    by_family: dict[str, list[float]] = {}
    with arguments.output.open("w", newline="", buffering=1) as file, torch.no_grad():
        table = csv.DictWriter(
            file,
            ["case", "floor", "weft", *(f"held_{sms}" for sms in arguments.held), *arguments.peers],
            lineterminator="\n",
        )
        table.writeheader()
        for number, case in enumerate(cases, 1):
            times = measure(case, arguments.peers, arguments.held, library)
            table.writerow({"case": case.name, **{who: f"{taken:.1f}" for who, taken in times.items()}})
            timing.limit_cached_memory()
            floor = times.pop("floor")
            by_family.setdefault(case.family, []).append(times["weft"] / floor)
            ratios = "  ".join(f"{who} {taken / floor:.2f}" for who, taken in times.items())
            print(f"{number:2}/{len(cases)} {case.name:42} {floor:6.1f}  {ratios}", flush=True)
    for family, ours in by_family.items():
        print(
            f"{family}: {len(ours)} cases, geometric mean {statistics.geometric_mean(ours):.3f}, worst {max(ours):.2f}"
        )
    try:
        chart.draw(arguments.output)
    except ModuleNotFoundError as missing:
        print(f"no chart was drawn, since {missing.name} is not installed", file=sys.stderr)


if __name__ == "__main__":
    main()
