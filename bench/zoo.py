"""Times whole models under bf16 autocast, with weft.torch beside PyTorch, and checks them in fp64.

It prints a CSV with a row for each model, job and variant. The jobs are a step of SGD, and inference on one sample.
`peak_mb` is what a job adds to the weights and the optimizer's state.
"""

import argparse
import copy
import logging
import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from time import perf_counter
from typing import Any

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # The usual check starts CUDA, which a fork cannot inherit.

import torch
from torch import Tensor
from variants import under
from zoo_models import MODELS, VOCABULARY, Entry

import weft.torch

VARIANTS = ("eager", "enable", "convert", "compile", "convert_compile")
ROUNDS = {"train": 9, "infer": 45}
CALLS = 2  # that are timed in a round
MOST_ERROR = 1e-4  # Some models compute their norms in fp32 whatever they are given.
WARMING_AT_ONCE = 5  # Each takes up to 18 GB.


def result_of(model: Callable[[Tensor], Any], x: Tensor) -> Tensor:
    y = model(x)
    first: Tensor = next(iter(y.values())) if isinstance(y, dict) else y
    return first


class Subject:
    """One model in each variant."""

    def __init__(self, entry: Entry, variants: list[str], device: str) -> None:
        self.device, self.plain = device, entry.make().to(device)
        if len(entry.shape) == 2:
            self.x = torch.randint(1, VOCABULARY, entry.shape, device=device)
        else:
            self.x = torch.randn(entry.shape, device=device).contiguous(memory_format=entry.layout)
        if entry.layout != torch.contiguous_format:
            self.plain.to(memory_format=entry.layout)  # type: ignore[call-overload, unused-ignore]
        converted = weft.torch.convert(copy.deepcopy(self.plain), fuse=True)
        self.models: dict[str, Any] = {name: converted if "convert" in name else self.plain for name in variants}
        self.models |= {name: torch.compile(model) for name, model in self.models.items() if "compile" in name}
        optimizers = [torch.optim.SGD(one.parameters(), lr=1e-5, momentum=0.9) for one in (self.plain, converted)]
        self.optimizers = {name: optimizers["convert" in name] for name in variants}

    def train(self, variant: str) -> Tensor:
        with torch.autocast(self.device, torch.bfloat16):
            loss = result_of(self.models[variant], self.x).float().square().mean()
        loss.backward()
        self.optimizers[variant].step()
        self.optimizers[variant].zero_grad()
        return loss

    def infer(self, variant: str) -> Tensor:
        with torch.no_grad(), torch.autocast(self.device, torch.bfloat16):
            return result_of(self.models[variant], self.x[:1])

    def in_fp64(self, variant: str) -> tuple[Tensor, Tensor]:
        """The result for two samples, and all its gradients. Weights that start as zeros or ones would hide faults."""
        model = copy.deepcopy(self.models[variant]).double().train()
        torch.manual_seed(0)
        for one in model.state_dict().values():
            if one.dim() == 1 and one.is_floating_point():
                one += 0.1 * torch.rand_like(one)
        with under(variant):
            y = result_of(model, self.x[:2].double() if self.x.is_floating_point() else self.x[:2])
            y.backward(torch.randn(y.shape, dtype=y.dtype, device=y.device))
        return y.detach(), torch.cat([one.grad.flatten() for one in model.parameters() if one.grad is not None])

    def errors(self) -> dict[str, float]:
        """Relative to the largest element. It must come before training moves the variants' weights apart."""
        expected = self.in_fp64("eager")
        return {
            variant: max(
                float(((ours - theirs).abs().max() / theirs.abs().max()).nan_to_num(torch.inf))
                for ours, theirs in zip(self.in_fp64(variant), expected, strict=True)
            )
            for variant in ("enable", "convert")
            if variant in self.models
        }

    def measure(self, job: str, rounds: int) -> dict[str, tuple[float, float]]:
        """The median ms and the peak MB. The variants take turns, as the host's speed drifts."""
        times: dict[str, list[float]] = {variant: [] for variant in self.models}
        peaks = {}
        for _ in range(rounds):
            for variant, model in self.models.items():
                model.train(job == "train")
                call = partial(getattr(self, job), variant)
                with under(variant):
                    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
                    torch.cuda.reset_peak_memory_stats()
                    if not call().isfinite().all():
                        raise ArithmeticError(f"the result of {job} is not finite under {variant}")
                    peaks[variant] = (torch.cuda.memory_stats()["requested_bytes.all.peak"] - before) / 1e6
                    start = perf_counter()
                    for _ in range(CALLS):
                        call()
                    torch.cuda.synchronize()
                    times[variant].append(1e3 * (perf_counter() - start) / CALLS)
        return {variant: (statistics.median(each), peaks[variant]) for variant, each in times.items()}


def serve(name: str, arguments: argparse.Namespace, room: Any, pipe: Connection) -> None:
    """Warms a model up and says so. Then it times it when asked, and lives on so as not to disturb the next."""
    torch.set_num_threads(1)
    with room:
        subject = Subject(MODELS[name], arguments.variants, "cuda")
        errors = subject.errors()
        for job in arguments.jobs:
            torch.cuda.empty_cache()
            subject.measure(job, 1)
        torch.cuda.empty_cache()
    pipe.send(errors)
    pipe.recv()
    figures = {job: subject.measure(job, arguments.rounds or ROUNDS[job]) for job in arguments.jobs}
    torch.cuda.empty_cache()
    pipe.send(figures)
    pipe.recv()


def answer(pipe: Connection) -> Any:
    """None if the model's process has died, which has then printed why."""
    try:
        return pipe.recv()
    except EOFError:
        return None


def start(arguments: argparse.Namespace) -> dict[str, Connection]:
    """Most of the time goes to warming up, so each model does that in a process of its own."""
    context = multiprocessing.get_context("fork")
    room, pipes = context.Semaphore(WARMING_AT_ONCE), {}
    for name in arguments.models:
        pipes[name], far_end = context.Pipe()
        context.Process(target=serve, args=(name, arguments, room, far_end), name=name, daemon=True).start()
        far_end.close()
    return pipes


def report(name: str, pipe: Connection, errors: dict[str, float] | None) -> bool:
    """Returns whether the model ran and is right."""
    if errors is None:
        return False
    pipe.send("time it")
    if (figures := answer(pipe)) is None:
        return False
    for job, variants in figures.items():
        for variant, (time, peak) in variants.items():
            error = f"{errors[variant]:.0e}" if variant in errors and job == "train" else ""
            print(name, job, variant, f"{time:.2f}", f"{peak:.1f}", error, sep=",", flush=True)
    return all(error <= MOST_ERROR for error in errors.values())


def parsed_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--jobs", nargs="+", choices=ROUNDS, default=list(ROUNDS))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS[1:], default=VARIANTS[1:3], help="beside eager")
    parser.add_argument("--rounds", type=int, help=f"more give less noise (default: {ROUNDS})")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}, but must be at least 1")
    arguments.variants = ["eager", *arguments.variants]
    if not torch.cuda.is_available():
        parser.error("this PyTorch has no GPU")
    return arguments


def main() -> None:
    logging.getLogger("weft").setLevel(logging.ERROR)
    pipes = start(parsed_arguments())
    errors = {name: answer(pipe) for name, pipe in pipes.items()}
    print("model,job,variant,ms,peak_mb,fp64_error")
    if failed := [name for name, pipe in pipes.items() if not report(name, pipe, errors[name])]:
        sys.exit(f"these models failed, or differ from the original in fp64: {', '.join(failed)}")


if __name__ == "__main__":
    main()
