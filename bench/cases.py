"""The benchmark's cases: their inputs, their meaning in PyTorch, and the native op that computes the same."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
Function = Callable[..., Tensor | Sequence[Tensor]]


@dataclass(frozen=True)
class Case:
    name: str
    compulsory_bytes: int  # each input read once, and each output written once
    make_inputs: Callable[[], Sequence[Tensor]]
    function: Function
    op: str
    axes: Sequence[int] = ()
    in_place: bool = False
    has_cub: bool = False
    to_compile: Function | None = None  # where torch.compile is given another spelling of `function`
    family: str = ""


def normal(*shape: int, dtype: torch.dtype = F32) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def normals(dtype: torch.dtype, *shapes: Sequence[int]) -> Callable[[], list[Tensor]]:
    return lambda: [normal(*shape, dtype=dtype) for shape in shapes]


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


def batch_norm_cases(shape: Sequence[int], dtype: torch.dtype, last: bool, with_eval: bool = False) -> Iterator[Case]:
    tag = f"{'nhwc' if last else 'nchw'}_{str(dtype).removeprefix('torch.')}_{'x'.join(map(str, shape))}"
    size = math.prod(shape) * dtype.itemsize
    inputs = partial(batch_norm_inputs, shape, dtype, last)
    yield Case(f"bn_fwd_{tag}", 2 * size, partial(inputs, False), native_train, "bn_train", to_compile=functional_train)
    yield Case(f"bn_bwd_{tag}", 3 * size, partial(inputs, True), native_backward, "bn_backward")
    if with_eval:
        yield Case(f"bn_eval_fwd_{tag}", 2 * size, partial(inputs, False), functional_eval, "bn_eval")


def batch_norms() -> Iterator[Case]:
    resnet = [(128, 64, 112, 112), (128, 256, 56, 56), (128, 512, 28, 28), (128, 1024, 14, 14), (128, 2048, 7, 7)]
    for last in (False, True):
        for shape in [*resnet, (32, 256, 14, 14), (64, 3, 224, 224), (2, 32, 64, 128, 128)]:
            yield from batch_norm_cases(shape, F16, last, with_eval=last and shape in (resnet[1], resnet[3]))
        yield from batch_norm_cases((64, 256, 56, 56), F32, last)
        yield from batch_norm_cases((128, 256, 56, 56), BF16, last)
    yield from batch_norm_cases((65536, 256), F32, last=True)
    yield from batch_norm_cases((2**20, 16), F32, last=True)


def narrow_shapes() -> Iterator[Case]:
    """Shapes on which other libraries have been reported slow, each also at ten times the size."""
    for scale in (1, 10):
        yield from batch_norm_cases((scale * 100_000, 32), F32, last=True)
        yield sum_case(f"sum_pairs_f32_{scale * 10**6}x2", 12 * scale * 10**6, F32, (scale * 10**6, 2), [1])


def all_cases() -> list[Case]:
    families = {"map": maps(), "reduce": reductions(), "batch norm": batch_norms(), "narrow": narrow_shapes()}
    return [replace(case, family=family) for family, cases in families.items() for case in cases]
