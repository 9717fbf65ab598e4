"""What a benchmark case is: its inputs, its meaning in PyTorch, and the native op that computes the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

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
    like_input: bool = False  # the first output takes the input's layout, whichever PyTorch gives it
    family: str = ""


def normal(*shape: int, dtype: torch.dtype = F32) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def normals(dtype: torch.dtype, *shapes: Sequence[int]) -> Callable[[], list[Tensor]]:
    return lambda: [normal(*shape, dtype=dtype) for shape in shapes]
