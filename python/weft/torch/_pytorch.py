"""PyTorch's own norms, for the calls that weft does not run. Each function takes its operator's arguments.

With `widens` it computes in full precision, below `torch.nn.functional`. That is for what weft takes and those
functions refuse, such as some mixtures of 16 and 32 bits.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn import functional

from weft.torch import _checks
from weft.torch._checks import Maybe, full_dtype
from weft.torch._operators import PLAIN


def activated(y: Tensor, activation: str, slope: float) -> Tensor:
    if activation == "none":
        return y
    if activation == "leaky_relu":
        return functional.leaky_relu(y, slope)
    return y.relu() if activation == "relu" else cast(Tensor, getattr(functional, activation)(y))


def is_channels_last(x: Tensor) -> bool:
    """It names no memory format, since `vmap` knows none."""
    strides = x.stride()
    if len(strides) not in (4, 5) or not 0 < strides[1] < strides[-1]:
        return False
    return all(outer >= inner for outer, inner in pairwise((strides[0], *strides[2:])))


def in_layout_of(x: Tensor, y: Tensor) -> Tensor:
    """y, channels-last if x is."""
    if type(x) in PLAIN and is_channels_last(x) and y.stride(1) != 1:
        return y.movedim(1, -1).contiguous().movedim(-1, 1)
    return y


def _in_full_precision(norm: Callable[..., Tensor], x: Tensor, *rest: object, rounds: bool = True) -> Tensor:
    y = norm(*[one.to(full_dtype(x)) if isinstance(one, Tensor) else one for one in (x, *rest)])
    return y.to(x.dtype) if rounds else y


def _updates_safely(x: Tensor, weight: Maybe, bias: Maybe, mean: Tensor, var: Tensor) -> bool:
    """With other dtypes PyTorch may write the running statistics first and refuse the call later."""
    if type(x) not in PLAIN:
        return True
    dtype = mean.dtype
    agree = var.dtype is dtype and (weight is None or weight.dtype is dtype) and (bias is None or bias.dtype is dtype)
    return agree and (dtype is x.dtype or dtype is full_dtype(x))


def batch_norm(
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    residual: Maybe,
    mean: Maybe,
    var: Maybe,
    training: bool,
    momentum: float,
    device_momentum: Maybe,
    batches: Maybe,
    eps: float,
    activation: str,
    slope: float,
    group: str,
    _keeps_output: bool,
    *,
    widens: bool = False,
) -> Tensor:
    if type(device_momentum) is Tensor and device_momentum.is_cpu and not is_compiling():
        momentum, device_momentum = device_momentum.item(), None
    new_mean, new_var = mean, var
    if training and mean is not None and var is not None:
        if widens or device_momentum is not None or not _updates_safely(x, weight, bias, mean, var):
            new_mean, new_var = (one.to(full_dtype(x) if widens else one.dtype, copy=True) for one in (mean, var))
        momentum = momentum if device_momentum is None else 1.0
    if widens:
        y = _in_full_precision(torch.batch_norm, x, weight, bias, new_mean, new_var, training, momentum, eps, False)
    else:
        y = functional.batch_norm(x, new_mean, new_var, weight, bias, training, momentum, eps)
    if new_mean is not mean:
        _blend(mean, new_mean, device_momentum)
        _blend(var, new_var, device_momentum)
    if batches is not None:
        batches.add_(1)
    return activated(y if residual is None else y + residual, activation, slope)


def _blend(running: Any, new: Any, momentum: Maybe) -> None:
    running.copy_(new if momentum is None else running.to(new.dtype).lerp(new, momentum.to(new.dtype)))


def _with_offset(op: str, x: Tensor, shape: Any, offset: float, weight: Maybe, *rest: Maybe | float) -> Tensor:
    """In full precision, since in 16 bits the offset would swallow most of a small weight."""
    _checks.weight_offset(op, offset)
    if type(x) in PLAIN and not x.is_nested:
        getattr(_checks, op)(x, shape, weight, *rest, offset)
    scale = (x.new_ones(shape) if weight is None else weight).to(full_dtype(x)) + offset
    norm = layer_norm if op == "layer_norm" else rms_norm
    y = _in_full_precision(norm, x, shape, scale, *rest, 0.0, rounds=False)
    return y if _autocast_widens(op, x) else y.to(x.dtype)


def _autocast_widens(op: str, x: Tensor) -> bool:
    """It is asked by a norm of no rows, since the answer differs between devices and versions."""
    if type(x) not in PLAIN or x.is_meta or not torch.is_autocast_enabled(x.device.type):
        return False
    return bool(getattr(functional, op)(x.new_empty(0, 1), [1]).dtype != x.dtype)


def layer_norm(
    x: Tensor, shape: Any, weight: Maybe, bias: Maybe, eps: float, offset: float, *, widens: bool = False
) -> Tensor:
    if offset != 0:
        return _with_offset("layer_norm", x, shape, offset, weight, bias, eps)
    if widens:
        return _in_full_precision(torch.layer_norm, x, shape, weight, bias, eps)
    return functional.layer_norm(x, shape, weight, bias, eps)


def rms_norm(x: Tensor, shape: Any, weight: Maybe, eps: float | None, offset: float, *, widens: bool = False) -> Tensor:
    if offset != 0:
        return _with_offset("rms_norm", x, shape, offset, weight, eps)
    if widens:
        return _in_full_precision(torch.rms_norm, x, shape, weight, eps).contiguous()
    y = functional.rms_norm(x, shape, weight, eps)
    return y.contiguous() if type(x) in PLAIN else y


def _with_memory(gradients: tuple[Maybe, ...]) -> tuple[Maybe, ...] | None:
    """Given a zero that has no memory, PyTorch's group norm backward reads what lies there. `sgn` gives such zeros."""
    dy = gradients[0]
    return (dy.clone(), *gradients[1:]) if dy is not None and dy._is_zerotensor() else None


def group_norm(
    x: Tensor,
    groups: int,
    weight: Maybe,
    bias: Maybe,
    eps: float,
    activation: str,
    slope: float,
    *,
    widens: bool = False,
) -> Tensor:
    if widens:
        y = _in_full_precision(torch.group_norm, x, groups, weight, bias, eps)
    else:
        y = functional.group_norm(x, groups, weight, bias, eps)
        if type(y) is Tensor and not is_compiling() and (node := y.grad_fn) is not None:
            node.register_prehook(_with_memory)
    return activated(in_layout_of(x, y), activation, slope)


def instance_norm(
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    eps: float,
    activation: str,
    slope: float,
    mean: Maybe = None,
    var: Maybe = None,
    momentum: float = 0.1,
    *,
    widens: bool = False,
) -> Tensor:
    if not widens:
        y = functional.instance_norm(x, mean, var, weight, bias, True, momentum, eps)
    elif x.numel() == 0:  # PyTorch's instance norm cannot take an empty batch with weights.
        y = group_norm(x, 1, weight, bias, eps, "none", 0.0, widens=True)
    else:
        new_mean, new_var = (None if one is None else one.to(full_dtype(x), copy=True) for one in (mean, var))
        y = _in_full_precision(torch.instance_norm, x, weight, bias, new_mean, new_var, True, momentum, eps, False)
        for running, new in ((mean, new_mean), (var, new_var)):
            if running is not None:
                _blend(running, new, None)
    return activated(in_layout_of(x, y), activation, slope)
