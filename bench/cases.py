"""The fixed cases: maps and reductions here, and the norms from batch_cases and sample_cases."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from batch_cases import (
    activated_batch_norms,
    batch_norm_cases,
    batch_norms,
    eval_and_fused,
    fused_gradients,
    fused_in_nchw,
    large_batch_norms,
)
from case import ACTIVATIONS, BF16, F16, F32, Case, normal, normals
from sample_cases import activated_group_norms, group_norms, group_widths, large_row_norms, other_row_norms, own_norms
from torch import Tensor
from torch.nn import functional


def images() -> list[Tensor]:
    pixels = torch.randint(0, 255, (256, 224, 224, 3), device="cuda", dtype=torch.uint8)
    return [pixels.permute(0, 3, 1, 2), normal(3, 1, 1), normal(3, 1, 1)]


def add_ids(x: Tensor) -> Tensor:
    return x.add_(torch.arange(x.shape[0], device=x.device)[:, None] + torch.arange(x.shape[1], device=x.device))


def maps() -> Iterator[Case]:
    n, m = 5000 * 5000, 2**26
    square, big = (5000, 5000), (8192, 8192)
    planes, activations = (512, 2048, 7, 7), (128, 256, 56, 56)
    yield Case("square3_f32_5000x5000", 8 * n, normals(F32, square), lambda x: x * x * 3, "square3", has_cub=True)
    yield Case(
        "square3_grad_f32_5000x5000",
        12 * n,
        normals(F32, square, square),
        lambda x, g: g * 6 * x,
        "square3_grad",
        has_cub=True,
    )
    yield Case("add_bf16_2^26", 6 * m, normals(BF16, [m], [m]), lambda a, b: a + b, "add_bf16", has_cub=True)
    yield Case(
        "broadcast_sum_f32_8192x8192",
        8 * m,
        normals(F32, big, [8192]),
        lambda a, b: a.add_(b),
        "add_f32",
        in_place=True,
    )
    yield Case(
        "broadcast_col_bf16_8192x8192", 4 * m, normals(BF16, big, (8192, 1)), lambda a, b: a * b, "multiply_bf16"
    )
    yield Case(
        "bias_nchw_bf16_512x2048x7x7",
        4 * math.prod(planes),
        normals(BF16, planes, (2048, 1, 1)),
        lambda a, b: a + b,
        "add_bf16",
    )
    yield Case(
        "scale_inner3_f32_2^24x3", 8 * 3 * 2**24, normals(F32, (2**24, 3), [3]), lambda a, b: a * b, "multiply_f32"
    )
    yield Case(
        "add_transposed_bf16_8192x8192",
        6 * m,
        lambda: [normal(*big, dtype=BF16), normal(*big, dtype=BF16).t()],
        lambda a, b: a + b,
        "add_bf16",
    )
    yield Case(
        "nchw_to_nhwc_f16_128x256x56x56",
        4 * math.prod(activations),
        normals(F16, activations),
        lambda a: a.contiguous(memory_format=torch.channels_last),
        "copy_f16",
    )
    yield Case(
        "image_u8nhwc_to_f16nchw_256x224x224x3",
        3 * 256 * 224 * 224 * 3,
        images,
        lambda x, mean, scale: ((x - mean) * scale).to(F16).contiguous(),
        "image",
    )
    yield Case(
        "diff_misaligned_bf16_2^26",
        6 * m,
        lambda: [normal(m + 1, dtype=BF16)[1:], normal(m, dtype=BF16)],
        lambda a, b: a - b,
        "subtract_bf16",
        has_cub=True,
    )
    yield Case(
        "slice_odd_f16_16384x4095",
        4 * 16384 * 4095,
        lambda: [normal(16384, 4099, dtype=F16)[:, 1:4096]],
        lambda a: a * 2,
        "double_f16",
    )
    yield Case(
        "mixed_bf16_f32_2^26",
        10 * m,
        lambda: [normal(m, dtype=BF16), normal(m)],
        lambda a, b: a + b,
        "add_mixed",
        has_cub=True,
    )
    yield Case(
        "swiglu_halves_bf16_8192x2x11008",
        6 * 8192 * 11008,
        normals(BF16, (8192, 22016)),
        lambda x: functional.silu(x[:, :11008]) * x[:, 11008:],
        "swiglu",
    )
    yield Case(
        "agents_increment_f32_1000x1000", 8 * 10**6, normals(F32, (1000, 1000)), add_ids, "agents", in_place=True
    )


def sum_case(name: str, size: int, dtype: torch.dtype, shape: Sequence[int], axes: Sequence[int]) -> Case:
    op = {F32: "sum_f32", F16: "sum_f16", BF16: "sum_bf16"}[dtype]
    return Case(name, size, normals(dtype, shape), lambda x: x.sum(axes), op, axes, has_cub=axes == [1])


def reductions() -> Iterator[Case]:
    m = 2**26
    yield Case(
        "mean_all_f32_5000x5000",
        10**8,
        normals(F32, (5000, 5000)),
        lambda x: x.mean(),
        "mean_f32",
        [0, 1],
        has_cub=True,
    )
    yield sum_case("sum_rows_bf16_65536x1024", 2 * m, BF16, (65536, 1024), [1])
    yield sum_case("sum_short_rows_f32_2^22x12", 52 * 2**22, F32, (2**22, 12), [1])
    yield sum_case("sum_cols_bf16_65536x1024", 2 * m, BF16, (65536, 1024), [0])
    yield sum_case("sum_cols3_f32_2^24x3", 12 * 2**24, F32, (2**24, 3), [0])
    yield sum_case("sum_channels_f16_512x2048x7x7", 2 * 512 * 2048 * 49, F16, (512, 2048, 7, 7), [0, 2, 3])
    yield Case(
        "var_mean_rows_bf16_16384x4096",
        2 * m,
        normals(BF16, (16384, 4096)),
        lambda x: torch.var_mean(x, 1, correction=0),
        "var_mean_bf16",
        [1],
    )
    yield Case(
        "argmax_rows_bf16_64x151936",
        2 * 64 * 151936,
        normals(BF16, (64, 151936)),
        lambda x: x.argmax(1),
        "argmax_bf16",
        [1],
    )
    yield Case(
        "argmax_cols_f32_16x150x256x256",
        4 * 16 * 152 * 65536,
        normals(F32, (16, 150, 256, 256)),
        lambda x: x.argmax(1),
        "argmax_f32",
        [1],
    )
    yield Case(
        "squared_error_f32_2^25",
        4 * m,
        normals(F32, [2**25], [2**25]),
        lambda a, b: ((a - b) ** 2).sum(),
        "squared_error",
        [0],
        has_cub=True,
    )


def narrow_shapes() -> Iterator[Case]:
    """Shapes on which other libraries have been reported slow, each also at ten times the size."""
    for scale in (1, 10):
        yield from batch_norm_cases((scale * 100_000, 32), F32, last=True)
        yield sum_case(f"sum_pairs_f32_{scale * 10**6}x2", 12 * scale * 10**6, F32, (scale * 10**6, 2), [1])


def all_cases() -> list[Case]:
    families = {
        "map": maps(),
        "reduce": reductions(),
        "batch norm, NCHW": batch_norms(last=False),
        "batch norm, channels-last and 2-D": batch_norms(last=True),
        "batch norm in eval, and with add and ReLU": eval_and_fused(),
        "backward of batch norm with ReLU, and with add": fused_gradients(),
        "batch norm with ReLU, and with add, in NCHW": fused_in_nchw(),
        "layer and RMS norm": large_row_norms(backward=False),
        "backward of layer and RMS norm": large_row_norms(backward=True),
        "other rows, in both directions": other_row_norms(),
        "a user's RMS norm backward": own_norms(),
        "group norm and SiLU": group_norms(backward=False),
        "backward of group norm and SiLU": group_norms(backward=True),
        "group norm by width, in both directions": group_widths(),
        **{f"batch norm with {name}": activated_batch_norms(name) for name in ACTIVATIONS},
        **{f"group norm with {name}": activated_group_norms(name) for name in ACTIVATIONS},
        "narrow": narrow_shapes(),
        "synchronized stages on one rank": large_batch_norms("staged"),
        "batch norm in two passes": large_batch_norms("two_pass"),
    }
    return [replace(case, family=family) for family, cases in families.items() for case in cases]
