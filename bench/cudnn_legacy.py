"""Batch norm by direct calls to the cuDNN that PyTorch loaded, in both of its spatial modes."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_void_p
from functools import cache, partial

import torch
from native import current_stream, sized
from torch import Tensor

SPATIAL, SPATIAL_PERSISTENT = 1, 2
NO_FUSION = 0
DTYPES = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 9}
EPS, MOMENTUM = c_double(1e-5), c_double(0.1)
OVERWRITE = (byref(c_float(1)), byref(c_float(0)))
ABSENT = (None, None)


class UnsupportedError(RuntimeError):
    pass


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("libcudnn.so.9")


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), "cudnn" + name)(*arguments):
        raise UnsupportedError(f"cudnn{name} returned {status}")


def create(name: str) -> c_void_p:
    result = c_void_p()
    call(name, byref(result))
    return result


@cache
def handle() -> c_void_p:
    return create("Create")


@cache
def descriptor(dtype: torch.dtype, shape: tuple[int, ...], strides: tuple[int, ...]) -> c_void_p:
    if len(shape) == 2:  # As channels-last images of one pixel.
        shape, strides = (*shape, 1, 1), (*strides, shape[1], shape[1])
    result = create("CreateTensorDescriptor")
    integers = c_int * len(shape)
    call("SetTensorNdDescriptor", result, DTYPES[dtype], len(shape), integers(*shape), integers(*strides))
    return result


@cache
def memory(purpose: str, size: int) -> Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def sized_by(query: str, *arguments: object) -> tuple[c_void_p, c_size_t]:
    size = c_size_t()
    call("GetBatchNormalization" + query, *arguments, byref(size))
    return sized(memory(query, size.value))


def run(op: str, mode: int, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
    """The tensors are those of norms.cpp."""
    first = inputs[0]
    data = descriptor(first.dtype, tuple(first.shape), first.stride())
    ones = (1,) * (first.dim() - 2)
    vector = descriptor(torch.float32, (1, first.shape[1], *ones), (first.shape[1], 1, *ones))
    x, weight, bias, running_mean, running_var, mean, invstd, *dy = (c_void_p(t.data_ptr()) for t in inputs)
    out, *sums = (c_void_p(t.data_ptr()) for t in outputs)
    call("SetStream", handle(), current_stream())
    if op == "bn_eval":
        call(
            "BatchNormalizationForwardInference", handle(), mode, *OVERWRITE, data, x, data, out, vector, weight, bias,
            running_mean, running_var, EPS,
        )  # fmt: skip
        return
    how = (handle(), mode, NO_FUSION)
    reserve = sized_by("TrainingExReserveSpaceSize", *how, None, data)
    if op == "bn_train":
        workspace = sized_by("ForwardTrainingExWorkspaceSize", *how, data, None, data, vector, None)
        call(
            "BatchNormalizationForwardTrainingEx", *how, *OVERWRITE, data, x, *ABSENT, data, out, vector, weight, bias,
            MOMENTUM, running_mean, running_var, EPS, mean, invstd, None, *workspace, *reserve,
        )  # fmt: skip
    else:
        workspace = sized_by("BackwardExWorkspaceSize", *how, data, None, data, None, data, vector, None)
        call(
            "BatchNormalizationBackwardEx", *how, *OVERWRITE, *OVERWRITE, data, x, *ABSENT, data, *dy, *ABSENT, data,
            out, vector, weight, bias, *sums, EPS, mean, invstd, None, *workspace, *reserve,
        )  # fmt: skip


def ways(op: str, *_: Sequence[Tensor]) -> list[Callable[..., None]]:
    return [partial(run, op, mode) for mode in (SPATIAL, SPATIAL_PERSISTENT) if op.startswith("bn_")]
