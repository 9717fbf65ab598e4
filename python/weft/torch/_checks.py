"""weft's errors for bad input. Most are looked for only after a call has failed, so that good input pays nothing."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx

Maybe = Tensor | None
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_ACTIVATIONS = ("relu", "silu", "leaky_relu", "relu6", "gelu", "hardswish")


class BadValueError(ValueError, RuntimeError):
    """PyTorch's norms raise RuntimeError for most bad input, so code that catches either kind works."""


class BadTypeError(TypeError, RuntimeError):
    """The same for a wrong dtype or a missing argument."""


def full_dtype(x: Tensor) -> torch.dtype:
    """That in which statistics are kept."""
    return torch.float64 if x.dtype is torch.float64 else torch.float32


def scalars(op: str, eps: object, momentum: object = 0.0) -> None:
    """PyTorch would take these, and give NaN or spoil the running statistics."""
    if isinstance(eps, (float, int)) and not 0 <= eps < math.inf:
        raise BadValueError(f"weft::{op}: eps is {eps}, but must be finite and not negative")
    if isinstance(momentum, float) and not -math.inf < momentum < math.inf:
        raise BadValueError(f"weft::{op}: momentum is {momentum}, but must be finite")


def weight_offset(op: str, offset: object) -> None:
    if isinstance(offset, float) and not -math.inf < offset < math.inf:
        raise BadValueError(f"weft::{op}: weight_offset is {offset}, but must be finite")


def activation(op: str, name: str | None, slope: float) -> tuple[str, float]:
    """The two as the operators take them."""
    if name is not None and name not in _ACTIVATIONS:
        raise BadValueError(f"weft::{op}: activation is {name!r}, not None or one of {', '.join(_ACTIVATIONS)}")
    if name != "leaky_relu":
        return name or "none", 0.0
    if not isinstance(slope, (float, int)):
        raise BadTypeError(f"weft::{op}: negative_slope is a {type(slope).__name__}, not a number")
    if not -math.inf < slope < math.inf:
        raise BadValueError(f"weft::{op}: negative_slope is {slope}, but must be finite")
    return name, slope


def residual(op: str, x: object, added: object) -> None:
    """That it can be added. Batch norm must know before it writes the running statistics."""
    if not isinstance(added, (Tensor, fx.Proxy, float, int)):
        raise BadTypeError(f"weft::{op}: residual is a {type(added).__name__}, not a tensor")
    if not isinstance(x, Tensor) or not isinstance(added, Tensor):
        return
    pairs = zip(reversed(x.shape), reversed(added.shape), strict=False)
    if any(one != other and one != 1 and other != 1 for one, other in pairs):
        raise BadValueError(
            f"weft::{op}: residual has shape {tuple(added.shape)}, which does not broadcast with the input's"
            f" {tuple(x.shape)}"
        )
    if added.device != x.device and not (added.is_cpu and added.dim() == 0):
        raise BadValueError(f"weft::{op}: residual is on {added.device}, but input is on {x.device}")


def _operands(op: str, x: Tensor, shape: Sequence[int], vectors: dict[str, Maybe]) -> None:
    if x.dtype not in _FLOATS:
        raise BadTypeError(f"weft::{op}: input has dtype {x.dtype}, not float16, bfloat16, float32 or float64")
    if x.layout != torch.strided:
        raise BadValueError(f"weft::{op}: input has layout {x.layout}, but must be dense")
    for name, vector in vectors.items():
        if vector is None:
            continue
        if not isinstance(vector, Tensor):
            raise BadTypeError(f"weft::{op}: {name} is a {type(vector).__name__}, not a tensor")
        if tuple(vector.shape) != tuple(shape):
            raise BadValueError(
                f"weft::{op}: {name} has shape {tuple(vector.shape)}, not {tuple(shape)} for input's shape"
                f" {tuple(x.shape)}"
            )
        if vector.device != x.device:
            raise BadValueError(f"weft::{op}: {name} is on {vector.device}, but input is on {x.device}")
        if vector.dtype not in (x.dtype, full_dtype(x)):
            needed = " or ".join(dict.fromkeys(map(str, (full_dtype(x), x.dtype))))
            raise BadTypeError(f"weft::{op}: {name} has dtype {vector.dtype}, but {x.dtype} input needs {needed}")


def _channels(op: str, x: Tensor, most_axes: int, **vectors: Maybe) -> None:
    if x.dim() < 2:
        raise BadValueError(f"weft::{op}: input has shape {tuple(x.shape)}, but needs 2 to {most_axes} axes")
    _operands(op, x, x.shape[1:2], vectors)


# Each of these takes its operator's arguments.


def batch_norm(
    x: Tensor, weight: Maybe, bias: Maybe, _residual: Maybe, mean: Maybe, var: Maybe, training: bool, *rest: object
) -> None:
    op, group = "batch_norm_train" if training else "batch_norm_eval", rest[-2]
    _channels(op, x, 8, weight=weight, bias=bias, running_mean=mean, running_var=var)
    if mean is None and not training:
        raise BadTypeError(f"weft::{op}: running_mean is absent, but is required")
    if (mean is None) != (var is None):
        absent, given = ("running_mean", "running_var") if mean is None else ("running_var", "running_mean")
        raise BadTypeError(f"weft::{op}: {absent} is absent, but must come with {given}")
    if training and not group and x.numel() == x.shape[1] != 0:
        raise BadValueError(
            f"weft::{op}: input with shape {tuple(x.shape)} has one value per channel, and training needs more than one"
        )


def _rows(op: str, x: Tensor, normalized_shape: Sequence[int], **vectors: Maybe) -> None:
    count = len(normalized_shape)
    if count == 0 or tuple(x.shape[-count:]) != tuple(normalized_shape):
        raise BadValueError(f"weft::{op}: input with shape {tuple(x.shape)} does not end in {tuple(normalized_shape)}")
    _operands(op, x, normalized_shape, vectors)


def layer_norm(x: Tensor, shape: Sequence[int], weight: Maybe, bias: Maybe, _eps: float, offset: float) -> None:
    _rows("layer_norm", x, shape, weight=weight, bias=bias)
    weight_offset("layer_norm", offset)


def rms_norm(x: Tensor, shape: Sequence[int], weight: Maybe, _eps: float | None, offset: float) -> None:
    _rows("rms_norm", x, shape, weight=weight)
    weight_offset("rms_norm", offset)


def add_layer_norm(x: Tensor, _residual: Tensor, *rest: Any) -> None:
    layer_norm(x, *rest)


def add_rms_norm(x: Tensor, _residual: Tensor, *rest: Any) -> None:
    rms_norm(x, *rest)


def group_norm(x: Tensor, groups: int, weight: Maybe, bias: Maybe, *_: object) -> None:
    _channels("group_norm", x, 7, weight=weight, bias=bias)
    if groups < 1 or x.shape[1] % groups != 0:
        raise BadValueError(f"weft::group_norm: {x.shape[1]} channels do not make {groups} equal groups")


def instance_norm(
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    _eps: float,
    _activation: str,
    _slope: float,
    mean: Maybe = None,
    var: Maybe = None,
    *_: float,
) -> None:
    _channels("instance_norm", x, 7, weight=weight, bias=bias, running_mean=mean, running_var=var)
    if x.numel() == x.shape[0] * x.shape[1] != 0:
        raise BadValueError(f"weft::instance_norm: input with shape {tuple(x.shape)} has one value in each group")
