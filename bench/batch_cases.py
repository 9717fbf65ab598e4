"""The cases of batch norm and its fused forms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from case import ACTIVATIONS, BF16, F16, F32, Case, Forward, away_from_kinks, normal
from torch import Tensor
from torch.nn import functional


def batch_norm_inputs(shape: Sequence[int], dtype: torch.dtype, last: bool, backward: bool) -> list[Tensor]:
    """x, weight, bias, the running and the saved statistics, and for backward dy."""

    def data() -> Tensor:
        x = normal(*shape, dtype=dtype)
        return x.movedim(1, -1).contiguous().movedim(-1, 1) if last else x

    x, channels = data(), shape[1]
    var, mean = torch.var_mean(x.float(), [0, *range(2, x.dim())], correction=0)
    vectors = [normal(channels), normal(channels), normal(channels), normal(channels).abs(), mean, (var + 1e-5).rsqrt()]
    return [x, *vectors, data()] if backward else [x, *vectors]


def native_train(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, *_: Tensor) -> Tensor:
    return torch.native_batch_norm(x, weight, bias, mean, var, True, 0.1, 1e-5)[0]


def functional_train(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, *_: Tensor) -> Tensor:
    return functional.batch_norm(x, mean, var, weight, bias, training=True)


def functional_eval(x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, *_: Tensor) -> Tensor:
    return functional.batch_norm(x, mean, var, weight, bias, training=False)


def native_backward(x: Tensor, weight: Tensor, _: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    *statistics, dy = rest
    return tuple(torch.ops.aten.native_batch_norm_backward(dy, x, weight, *statistics, True, 1e-5, [True] * 3))


def tag_of(shape: Sequence[int], dtype: torch.dtype, last: bool) -> str:
    return f"{'nhwc' if last else 'nchw'}_{str(dtype).removeprefix('torch.')}_{'x'.join(map(str, shape))}"


def batch_norm_cases(shape: Sequence[int], dtype: torch.dtype, last: bool) -> Iterator[Case]:
    tag, size = tag_of(shape, dtype, last), math.prod(shape) * dtype.itemsize
    inputs = partial(batch_norm_inputs, shape, dtype, last)
    yield Case(f"bn_fwd_{tag}", 2 * size, partial(inputs, False), native_train, "bn_train", to_compile=functional_train)
    forward = Forward(native_train, (0, 1, 2), dy=7, to_compile=functional_train)
    yield Case(f"bn_bwd_{tag}", 3 * size, partial(inputs, True), native_backward, "bn_backward", forward=forward)


def batch_norms(last: bool) -> Iterator[Case]:
    resnet = [(128, 64, 112, 112), (128, 256, 56, 56), (128, 512, 28, 28), (128, 1024, 14, 14), (128, 2048, 7, 7)]
    for shape in [*resnet, (32, 256, 14, 14), (64, 3, 224, 224), (2, 32, 64, 128, 128)]:
        yield from batch_norm_cases(shape, F16, last)
    yield from batch_norm_cases((64, 256, 56, 56), F32, last)
    yield from batch_norm_cases((128, 256, 56, 56), BF16, last)
    if last:
        yield from batch_norm_cases((65536, 256), F32, last)
        yield from batch_norm_cases((2**20, 16), F32, last)


def large_batch_norms(form: str) -> Iterator[Case]:
    """The cases over 100 MB, as "staged" on one rank or in "two_pass" form."""
    for case in (*batch_norms(last=False), *batch_norms(last=True)):
        if case.compulsory_bytes > 100e6:
            yield replace(case, name=f"{form}_{case.name}", op=f"{form}_{case.op}")


def relu(*inputs: Tensor) -> Tensor:
    return functional.relu(functional_train(*inputs))


def add_relu(*inputs: Tensor, residual: int = 7) -> Tensor:
    return functional.relu(functional_train(*inputs) + inputs[residual])


def room_for_mask(x: Tensor) -> Tensor:
    return torch.empty(x.numel() // 8 + 64, dtype=torch.uint8, device=x.device)


def add_relu_inputs(shape: Sequence[int], last: bool) -> list[Tensor]:
    inputs = batch_norm_inputs(shape, F16, last, backward=True)
    return [*inputs, room_for_mask(inputs[0])]


def add_relu_gradient_inputs(shape: Sequence[int], last: bool) -> list[Tensor]:
    """After dy come the forward call's output, its mask, and the zeros that the op mark_signs needs to make that."""
    inputs = batch_norm_inputs(shape, F16, last, backward=True)
    return [*inputs, torch.randn_like(inputs[0]).relu(), room_for_mask(inputs[0]), torch.zeros_like(inputs[1])]


def add_relu_gradients(*inputs: Tensor) -> Sequence[Tensor]:
    *others, dy, y = inputs[:9]
    passed = torch.ops.aten.threshold_backward(dy, y, 0)
    return (*native_backward(*others, passed), passed)


def gradient_inputs(shape: Sequence[int], activation: str, last: bool = True) -> list[Tensor]:
    *inputs, dy = batch_norm_inputs(shape, F16, last, backward=True)
    return [*inputs, away_from_kinks(dy, affine(*inputs), activation)]


def affine(x: Tensor, weight: Tensor, bias: Tensor, *statistics: Tensor) -> Tensor:
    mean, invstd = statistics[2:4]
    return (x - mean[:, None, None]) * (weight * invstd)[:, None, None] + bias[:, None, None]


def relu_gradients(*inputs: Tensor) -> Sequence[Tensor]:
    *others, dy = inputs
    return native_backward(*others, dy * (affine(*others) > 0))


BLOCKS = ((128, 256, 56, 56), (128, 1024, 14, 14), (128, 64, 112, 112))


def add_relu_case(shape: Sequence[int], last: bool = True) -> Case:
    inputs = partial(add_relu_inputs, shape, last)
    name = f"bn_add_relu_fwd_{tag_of(shape, F16, last)}"
    return Case(name, 6 * math.prod(shape), inputs, add_relu, "fused_train")


def relu_gradient_cases(shape: Sequence[int], last: bool = True) -> Iterator[Case]:
    tag, size = tag_of(shape, F16, last), 2 * math.prod(shape)
    inputs, forward = partial(gradient_inputs, shape, "relu", last), Forward(relu, (0, 1, 2), dy=7)
    yield Case(f"bn_relu_bwd_{tag}", 3 * size, inputs, relu_gradients, "relu_backward", forward=forward)
    # The signs need only a bit each, so the floor leaves them out.
    inputs = partial(add_relu_gradient_inputs, shape, last)
    forward = Forward(lambda *given: add_relu(*given, residual=8), (0, 1, 2, 8), dy=7)
    yield Case(
        f"bn_add_relu_bwd_{tag}",
        4 * size,
        inputs,
        add_relu_gradients,
        "fused_backward",
        forward=forward,
        prepared_by="mark_signs",
    )


def eval_and_fused() -> Iterator[Case]:
    for shape in BLOCKS:
        yield add_relu_case(shape)
        inputs = partial(batch_norm_inputs, shape, F16, last=True, backward=False)
        name = f"bn_eval_fwd_{tag_of(shape, F16, last=True)}"
        yield Case(name, 4 * math.prod(shape), inputs, functional_eval, "bn_eval")


def fused_gradients() -> Iterator[Case]:
    for shape in BLOCKS:
        yield from relu_gradient_cases(shape)


def fused_in_nchw() -> Iterator[Case]:
    for shape in BLOCKS[:2]:
        yield add_relu_case(shape, last=False)
        yield from relu_gradient_cases(shape, last=False)


def activated_cases(shape: Sequence[int], last: bool, activation: str) -> Iterator[Case]:
    number, function, _ = ACTIVATIONS[activation]
    tag, size = tag_of(shape, F16, last), 2 * math.prod(shape)
    inputs = partial(batch_norm_inputs, shape, F16, last, backward=False)

    def train(*given: Tensor) -> Tensor:
        return function(functional_train(*given))

    def evaluate(*given: Tensor) -> Tensor:
        return function(functional_eval(*given))

    yield Case(f"act_{activation}_fwd_{tag}", 2 * size, inputs, train, "activated_train", [number])
    yield Case(f"act_{activation}_eval_{tag}", 2 * size, inputs, evaluate, "activated_eval", [number])
    forward, with_dy = Forward(train, (0, 1, 2), dy=7), partial(gradient_inputs, shape, activation, last)
    name = f"act_{activation}_bwd_{tag}"
    yield Case(name, 3 * size, with_dy, forward.gradients, "activated_backward", [number], forward=forward)


def activated_batch_norms(activation: str) -> Iterator[Case]:
    for last in (True, False):
        for shape in ((128, 96, 56, 56), (128, 672, 14, 14)):
            yield from activated_cases(shape, last, activation)
