"""Times whole training steps with weft.torch beside PyTorch, and the host's time for one small call."""

import argparse
import logging
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional
from variants import under

import weft.torch

Prepare = Callable[[nn.Module], Callable[[Tensor], Tensor]]
VARIANTS: dict[str, tuple[torch.dtype, Prepare]] = {
    "eager": (torch.bfloat16, lambda model: model),
    "enable": (torch.bfloat16, lambda model: model),
    "weft": (torch.bfloat16, partial(weft.torch.convert, fuse=True)),
    "cudnn": (torch.float16, lambda model: model),  # PyTorch gives only fp16 to cuDNN's batch norm.
    "compile": (torch.bfloat16, torch.compile),
}
# The same steps replayed from a CUDA graph, where the host's speed does not count.
VARIANTS |= {f"{name}_graph": VARIANTS[name] for name in ("eager", "weft")}


def unet_block() -> nn.Module:
    layers = [
        (nn.Conv3d(32, 32, 3, padding=1, bias=False), nn.BatchNorm3d(32), nn.ReLU(inplace=True)) for _ in range(2)
    ]
    return nn.Sequential(*layers[0], *layers[1], nn.AdaptiveAvgPool3d(1), nn.Flatten())


MODELS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...], torch.memory_format]] = {
    "resnet50": (torchvision.models.resnet50, (128, 3, 224, 224), torch.channels_last),
    "unet_block": (unet_block, (2, 32, 64, 128, 128), torch.channels_last_3d),
}


# Each takes a module of functions, x, a weight, a bias and running statistics.
SMALL_CALLS: dict[str, Callable[..., Tensor]] = {
    "batch": lambda of, x, weight, bias, mean, var: of.batch_norm(x, mean, var, weight, bias, True),
    "batch_eval": lambda of, x, weight, bias, mean, var: of.batch_norm(x, mean, var, weight, bias),
    "layer": lambda of, x, weight, bias, mean, var: of.layer_norm(x, (16,), weight, bias),
    "rms": lambda of, x, weight, bias, mean, var: of.rms_norm(x, (16,), weight),
    "group": lambda of, x, weight, bias, mean, var: of.group_norm(x, 4, weight, bias),
    "instance": lambda of, x, weight, bias, mean, var: of.instance_norm(x, None, None, weight, bias),
}


def seconds_per_call(call: Callable[[], object], calls: int, wait: bool) -> float:
    """The median of five rounds."""
    times = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        if wait:
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times)


def captured(step: Callable[[], None]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def time_step(name: str, last: bool, variant: str) -> tuple[float, float, float]:
    """Milliseconds for a step of SGD under autocast and for the host to enqueue it, and its peak memory in GB."""
    make, shape, last_format = MODELS[name]
    layout = last_format if last else torch.contiguous_format
    dtype, prepare = VARIANTS[variant]
    model = make().cuda().to(memory_format=layout)  # type: ignore[call-overload, unused-ignore]
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)
    x = torch.randn(shape, device="cuda").contiguous(memory_format=layout)
    labels = torch.randint(0, 32, shape[:1], device="cuda")
    network = prepare(model)

    def step() -> None:
        with torch.autocast("cuda", dtype):
            loss = functional.cross_entropy(network(x), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    for _ in range(4):
        step()
    torch.cuda.reset_peak_memory_stats()
    run = captured(step) if variant.endswith("_graph") else step
    whole, host = seconds_per_call(run, 10, wait=True), seconds_per_call(run, 1, wait=False)
    return 1e3 * whole, 1e3 * host, torch.cuda.max_memory_allocated() / 1e9


def small_jobs(norm: Callable[..., Tensor], of: Any) -> dict[str, Callable[[], object]]:
    x, dy = (torch.randn(8, 16, 8, 16, device="cuda") for _ in range(2))
    weight, bias, mean, var = (torch.rand(16, device="cuda") for _ in range(4))
    leaves = [one.clone().requires_grad_() for one in (x, weight, bias)]
    recorded = partial(norm, of, *leaves, mean, var)
    return {
        "no gradients": partial(norm, of, x, weight, bias, mean, var),
        "forward": recorded,
        "both directions": lambda: torch.autograd.grad(recorded(), leaves, dy, allow_unused=True),
    }


def time_small_calls() -> None:
    """The calls fit in the launch queue, so the GPU's time does not count. Variants take turns, as the host drifts."""
    print("the host's time for a small call in fp32, in us: eager, enable, weft")
    for name, norm in SMALL_CALLS.items():
        jobs = {
            who: small_jobs(norm, weft.torch if who == "weft" else functional) for who in ("eager", "enable", "weft")
        }
        for label in jobs["eager"]:
            times: dict[str, list[float]] = {who: [] for who in jobs}
            for _ in range(7):
                for who, each in times.items():
                    with under(who):
                        each.append(seconds_per_call(jobs[who][label], 40, wait=False))
            figures = " ".join(f"{1e6 * statistics.median(each):6.1f}" for each in times.values())
            print(f"{name:10} {label:15} {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this PyTorch has no GPU")
    logging.getLogger("weft").setLevel(logging.ERROR)
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    time_small_calls()
    for name in arguments.models:
        for last in (False, True):
            for variant in arguments.variants:
                torch.compiler.reset()
                with under(variant):
                    whole, host, peak = time_step(name, last, variant)
                layout = "channels-last" if last else "channels-first"
                print(
                    f"{name:10} {layout:14} {variant:11} {whole:5.1f} ms, host {host:4.1f} ms, {peak:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
