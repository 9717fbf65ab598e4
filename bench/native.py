"""Calls weft and CUB in the benchmark's shared library, on PyTorch's tensors and current stream."""

import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor

# The values of weft::dtype.
DTYPES = {torch.float32: 1, torch.float16: 2, torch.bfloat16: 3, torch.int64: 9, torch.uint8: 10}
SCRATCH_BYTES = 512 << 20
Dims = ctypes.c_int64 * 8


class Description(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("shape", Dims),
        ("strides", Dims),
    )


def describe(tensors: Sequence[Tensor]) -> tuple[object, ctypes.c_size_t]:
    items = [Description(t.data_ptr(), DTYPES[t.dtype], t.dim(), Dims(*t.shape), Dims(*t.stride())) for t in tensors]
    return (Description * len(items))(*items), ctypes.c_size_t(len(items))


def current_stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


def sized(memory: Tensor) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
    return ctypes.c_void_p(memory.data_ptr()), ctypes.c_size_t(memory.nbytes)


class Library:
    def __init__(self, path: str) -> None:
        self._run = ctypes.CDLL(path).run_op
        self._run.restype = ctypes.c_char_p
        self._scratch = torch.empty(SCRATCH_BYTES, dtype=torch.uint8, device="cuda")

    def run(self, op: str, axes: Sequence[int], outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        failure = self._run(
            op.encode(),
            *describe(outputs),
            *describe(inputs),
            Dims(*axes),
            ctypes.c_size_t(len(axes)),
            current_stream(),
            *sized(self._scratch),
        )
        if failure:
            raise RuntimeError(f"{op}: {failure.decode()}")
