"""The cases of layer, RMS and group norm.

Their inputs are x, weight, bias, the saved mean and inverse deviation, and then dy or a residual.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from case import ACTIVATIONS, BF16, F16, F32, Case, Forward, Function, away_from_kinks, normal
from torch import Tensor
from torch.nn import functional

EPS, GROUPS = 1e-5, 32
NAMES = {BF16: "bf16", F16: "f16", F32: "f32"}


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, *_: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, EPS)


def rms_norm(x: Tensor, weight: Tensor, *_: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, EPS)


def add_rms_norm(x: Tensor, weight: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    total = x + rest[-1]
    return rms_norm(total, weight), total


def scaled_rms_norm(x: Tensor, scale: Tensor, *_: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], None, EPS) * scale


def group_norm(activation: str, x: Tensor, weight: Tensor, bias: Tensor, *_: Tensor) -> Tensor:
    return ACTIVATIONS[activation][1](functional.group_norm(x, GROUPS, weight, bias, EPS))


def row_inputs(shape: Sequence[int], weights: Sequence[int], dtype: torch.dtype, centered: bool) -> list[Tensor]:
    x = normal(*shape, dtype=dtype)
    var, mean = torch.var_mean(x.float(), -1, correction=0)
    invstd = ((var if centered else var + mean * mean) + EPS).rsqrt()
    return [x, normal(*weights, dtype=dtype), normal(*weights, dtype=dtype), mean, invstd, torch.randn_like(x)]


def group_inputs(shape: Sequence[int], dtype: torch.dtype, last: bool, activation: str) -> list[Tensor]:
    x = normal(*shape, dtype=dtype).contiguous(memory_format=torch.channels_last if last else torch.contiguous_format)
    var, mean = torch.var_mean(x.float().reshape(shape[0], GROUPS, -1), -1, correction=0)
    weight, bias = normal(shape[1], dtype=dtype), normal(shape[1], dtype=dtype)
    z = functional.group_norm(x.float(), GROUPS, weight.float(), bias.float(), EPS)
    return [x, weight, bias, mean, (var + EPS).rsqrt(), away_from_kinks(torch.randn_like(x), z, activation)]


def name_of(op: str, backward: bool, shape: Sequence[int], dtype: torch.dtype, layout: str = "") -> str:
    return f"{op}{'_bwd' if backward else ''}_{layout}{NAMES[dtype]}_{'x'.join(map(str, shape))}"


def backward_of(case: Case, leaves: Sequence[int]) -> Case:
    forward = Forward(case.function, leaves, dy=5)
    return replace(
        case,
        compulsory_bytes=case.compulsory_bytes // 2 * 3,
        function=forward.gradients,
        op=f"{case.op}_backward",
        forward=forward,
    )


def row_case(op: str, function: Function, shape: Sequence[int], dtype: torch.dtype, backward: bool) -> Case:
    centered = op == "layer_norm"
    inputs = partial(row_inputs, shape, shape[-1:], dtype, centered)
    case = Case(name_of(op, backward, shape, dtype), 2 * math.prod(shape) * dtype.itemsize, inputs, function, op)
    return backward_of(case, (0, 1, 2) if centered else (0, 1)) if backward else case


def layer_norm_case(shape: Sequence[int], dtype: torch.dtype = BF16, backward: bool = False) -> Case:
    return row_case("layer_norm", layer_norm, shape, dtype, backward)


def group_norm_case(
    shape: Sequence[int], backward: bool, dtype: torch.dtype = F16, last: bool = True, activation: str = "silu"
) -> Case:
    case = Case(
        name_of(f"group_norm_{activation}", backward, shape, dtype, "nhwc_" if last else "nchw_"),
        2 * math.prod(shape) * dtype.itemsize,
        partial(group_inputs, shape, dtype, last, activation),
        partial(group_norm, activation),
        "group_norm",
        [GROUPS, ACTIVATIONS[activation][0]],
        like_input=True,
    )
    return backward_of(case, (0, 1, 2)) if backward else case


def large(length: int) -> tuple[int, int]:
    """Rows that take about 134 MB in 16 bits."""
    return 2**18 // length * 256, length


def row_norms(shapes: Sequence[Sequence[int]], backward: bool) -> Iterator[Case]:
    for shape in shapes:
        yield layer_norm_case(shape, BF16, backward)
        yield row_case("rms_norm", rms_norm, shape, BF16, backward)


def large_row_norms(backward: bool) -> Iterator[Case]:
    yield from row_norms([large(length) for length in (128, 768, 2048, 4096, 8192, 32768)], backward)
    for length in () if backward else (768, 4096, 8192):
        case = row_case("add_rms_norm", add_rms_norm, large(length), BF16, backward=False)
        yield replace(case, compulsory_bytes=2 * case.compulsory_bytes)


def other_row_norms() -> Iterator[Case]:
    """A small tensor, the longest rows, and rows that leave some of a block's threads idle."""
    for backward in (False, True):
        yield from row_norms([(2048, 768)], backward)
        yield from (layer_norm_case(shape, BF16, backward) for shape in ((2048, 65536), large(5120)))


def own_norms() -> Iterator[Case]:
    """The backward of examples/rms_backward.cuh."""
    for length in (768, 4096):
        yield row_case("own_rms_norm", rms_norm, large(length), BF16, backward=True)
    shape = (16, 1024, 4096)
    case = row_case("own_rms_norm", scaled_rms_norm, shape, BF16, backward=True)
    yield replace(case, make_inputs=partial(row_inputs, shape, (16, 1, 4096), BF16, False))


def group_norms(backward: bool) -> Iterator[Case]:
    for last in (True, False):
        yield from (group_norm_case(shape, backward, BF16, last) for shape in ((8, 512, 128, 128), (16, 320, 64, 64)))


def group_widths() -> Iterator[Case]:
    """10, 16, 20 and 30 channels in a group, at about one size."""
    for backward in (False, True):
        for shape in ((48, 320, 64, 64), (30, 512, 64, 64), (24, 640, 64, 64), (16, 960, 64, 64)):
            yield group_norm_case(shape, backward, BF16)


def activated_group_norms(activation: str) -> Iterator[Case]:
    for backward in (False, True):
        for last in (True, False):
            case = group_norm_case((16, 320, 64, 64), backward, BF16, last, activation)
            yield replace(case, name=f"act_{case.name}")
