"""The two passes of an elementwise op, below autograd: their results' dtypes and layouts, and the call."""

from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

import torch
from torch import Tensor

from weft import _built, _definition
from weft._native import _run_built_op
from weft._program import Gradient
from weft.torch._checks import BadTypeError, BadValueError

Inputs = Sequence[Any]  # tensors and Python numbers

_MOST_OUTPUTS = 8  # of a map
_NARROW = (torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2)
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# The function's arguments have this type, for each dtype that a result can have.
_COMPUTED = {
    **dict.fromkeys(_NARROW, "float32"),
    **{getattr(torch, name): name for name in ("float32", "float64", *_INTEGERS)},
    torch.bool: "boolean",
}


def quoted(source: str) -> str:
    """The form of each `source` here: one line, since Inductor copies a node's arguments into a comment."""
    return quote(source, safe=" <>(),;+-*/=?:")


@cache
def definition_of(source: str) -> _definition.Definition:
    return _definition.read(unquote(source))


@cache
def _op(source: str, computed: str, gradients: tuple[Gradient, ...] = ()) -> object:
    return _built.op_for(definition_of(source), lambda _: computed, gradients)


def _category(dtype: torch.dtype) -> int:
    return 2 if dtype.is_floating_point else int(dtype is not torch.bool)


def _promoted(groups: Sequence[Sequence[torch.dtype]]) -> torch.dtype:
    """`torch.result_type` for any number of operands: a later group counts only if it is of a higher category."""
    result = None
    for group in groups:
        if group and (result is None or max(map(_category, group)) > _category(result)):
            for dtype in group:
                result = dtype if result is None else torch.promote_types(result, dtype)
    assert result is not None
    return result


def _kind(one: Any) -> Any:
    """All of an input that the result's dtype and device depend on."""
    if isinstance(one, Tensor):
        return one.dtype, one.device, one.dim() == 0, one.layout is torch.strided and not one.is_nested
    if isinstance(one, (float, torch.SymFloat)):
        return torch.get_default_dtype()
    return torch.bool if isinstance(one, (bool, torch.SymBool)) else torch.int64


@cache
def _result_for(source: str, kinds: tuple[Any, ...]) -> tuple[torch.dtype, torch.device, bool]:
    """The dtype, the device, and whether a CPU tensor of rank 0 must go to another device as a number."""
    op = f"weft::{definition_of(source).name}"
    tensors = {place: kind for place, kind in enumerate(kinds) if isinstance(kind, tuple)}
    if not tensors:
        raise BadTypeError(f"{op}: at least one input must be a tensor")
    for place, (dtype, _, _, is_dense) in tensors.items():
        if dtype not in _COMPUTED:
            raise BadTypeError(f"{op}: input {place} has dtype {dtype}, which weft does not take")
        if not is_dense:
            raise BadTypeError(f"{op}: input {place} is sparse or nested, but must be a dense tensor")
    fixed = {place: at for place, (_, at, is_scalar, _) in tensors.items() if not is_scalar or at.type != "cpu"}
    first, device = next(iter(fixed.items()), (0, torch.device("cpu")))
    for place, at in fixed.items():
        if at != device:
            raise BadValueError(f"{op}: input {place} is on {at}, but input {first} is on {device}")
    if device.type not in ("cpu", "cuda", "meta"):
        raise BadValueError(f"{op}: input {first} is on {device}, but must be on the CPU or a CUDA device")
    by_rank = [[dtype for dtype, _, is_scalar, _ in tensors.values() if is_scalar == later] for later in (False, True)]
    dtype = _promoted([*by_rank, [kind for kind in kinds if not isinstance(kind, tuple)]])
    return dtype, device, device.type != "cpu" and len(fixed) < len(tensors)


def _broadcast(source: str, inputs: Inputs) -> list[Any]:
    """The result's shape. Extents may be symbols, so a 1 is asked for only where they are not known to agree."""
    shape: list[Any] = []
    for place, one in enumerate(inputs):
        if isinstance(one, Tensor):
            own = one.shape
            joined = [*own[: max(0, len(own) - len(shape))], *shape]
            for axis in range(-min(len(own), len(shape)), 0):
                if own[axis] == joined[axis] or own[axis] == 1:
                    continue
                if joined[axis] != 1:
                    raise BadValueError(
                        f"weft::{definition_of(source).name}: input {place} with shape {tuple(own)} does not broadcast"
                        f" against the shape {tuple(shape)} of the inputs before it"
                    )
                joined[axis] = own[axis]
            shape = joined
    return shape


def _empty_result(source: str, inputs: Inputs, dtype: torch.dtype, device: torch.device) -> Tensor:
    """It is laid out like the first input that has its shape and is not expanded, and else is row-major."""
    tensors = [one for one in inputs if isinstance(one, Tensor)]
    shape = tensors[0].shape
    for one in tensors[1:]:
        if one.dim() != len(shape) or one.shape != shape:
            shape = torch.Size(_broadcast(source, inputs))
            break
    for one in tensors:
        if one.dim() == len(shape) and one.shape == shape and 0 not in one.stride():
            return torch.empty_like(one, dtype=dtype, device=device)
    return torch.empty(shape, dtype=dtype, device=device)


def _with_numbers(inputs: Inputs) -> Inputs:
    return [one.item() if isinstance(one, Tensor) and one.is_cpu else one for one in inputs]


def _run(op: object, device: torch.device, arguments: tuple[Any, ...]) -> None:
    if device.index is None or device.type == "cpu" or device.index == torch.cuda.current_device():
        _run_built_op(op, arguments, None, True)
    else:
        with torch.cuda.device(device):
            _run_built_op(op, arguments, None, True)


def empty_result(source: str, inputs: Inputs) -> Tensor:
    dtype, device, _ = _result_for(source, tuple(map(_kind, inputs)))
    return _empty_result(source, inputs, dtype, device)


def forward(source: str, inputs: Inputs) -> Tensor:
    dtype, device, has_guests = _result_for(source, tuple(map(_kind, inputs)))
    y = _empty_result(source, inputs, dtype, device)
    if y.numel() > 0 and not y.is_meta:
        _run(_op(source, _COMPUTED[dtype]), device, (*(_with_numbers(inputs) if has_guests else inputs), y))
    return y


def empty_gradients(inputs: Inputs, wanted: Sequence[int]) -> list[Tensor]:
    return [torch.empty_like(inputs[place]) for place in wanted]


def backward(source: str, dy: Tensor, inputs: Inputs, wanted: Sequence[int]) -> list[Tensor]:
    """The gradients of the inputs at the places `wanted`. `dy` has the result's dtype, shape and device."""
    count, device = dy.numel(), dy.device
    if count == 0 or dy.is_meta:
        return [one.zero_() for one in empty_gradients(inputs, wanted)]
    results = [torch.empty_like(inputs[place], device=device) for place in wanted]
    gradients = tuple(Gradient(place, one.numel() != count) for place, one in zip(wanted, results, strict=True))
    # One that lacks only leading axes of extent 1 is a plain output, which takes less time to build.
    outputs = [one.expand_as(dy) if one.dim() < dy.dim() and one.numel() == count else one for one in results]
    values = inputs if dy.is_cpu else _with_numbers(inputs)
    for first in range(0, len(wanted), _MOST_OUTPUTS):
        part = slice(first, first + _MOST_OUTPUTS)
        _run(_op(source, _COMPUTED[dy.dtype], gradients[part]), device, (dy, *values, *outputs[part]))
    if values is inputs:
        return results
    return [one.cpu() if inputs[place].is_cpu else one for place, one in zip(wanted, results, strict=True)]
