"""What a benchmark case is: its inputs, its meaning in PyTorch, and the native op that computes the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
Function = Callable[..., Tensor | Sequence[Tensor]]

# The value of each in weft::activation, its meaning, and where its slope jumps.
ACTIVATIONS: dict[str, tuple[int, Callable[[Tensor], Tensor], Sequence[float]]] = {
    "relu": (1, functional.relu, [0]),
    "silu": (2, functional.silu, []),
    "leaky_relu": (3, functional.leaky_relu, [0]),
    "relu6": (4, functional.relu6, [0, 6]),
    "gelu": (5, functional.gelu, []),
    "hardswish": (6, functional.hardswish, [-3, 3]),
}


@dataclass(frozen=True)
class Forward:
    """What a case is the backward of. PyTorch is timed on the backward that its autograd makes of this."""

    function: Function  # of the case's inputs
    leaves: Sequence[int]  # which of them have gradients
    dy: int
    to_compile: Function | None = None

    def recorded(self, function: Function, inputs: Sequence[Tensor]) -> Callable[[], Sequence[Tensor]]:
        """Runs `function`, and returns its backward."""
        inputs = [one.detach().requires_grad_(place in self.leaves) for place, one in enumerate(inputs)]
        with torch.enable_grad():
            y = function(*inputs)
        return partial(torch.autograd.grad, y, [inputs[i] for i in self.leaves], inputs[self.dy], retain_graph=True)

    def gradients(self, *inputs: Tensor) -> Sequence[Tensor]:
        return self.recorded(self.function, inputs)()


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
    forward: Forward | None = None
    prepared_by: str = ""  # a native op that completes each set of inputs
    family: str = ""


def normal(*shape: int, dtype: torch.dtype = F32) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def away_from_kinks(dy: Tensor, z: Tensor, activation: str) -> Tensor:
    """Zeroes dy where rounding could decide the activation's slope."""
    for kink in ACTIVATIONS[activation][2]:
        dy.mul_((z - kink).abs() > 1e-2)
    return dy


def normals(dtype: torch.dtype, *shapes: Sequence[int]) -> Callable[[], list[Tensor]]:
    return lambda: [normal(*shape, dtype=dtype) for shape in shapes]
