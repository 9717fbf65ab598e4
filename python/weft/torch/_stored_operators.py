"""The operators that programs exported with version 0.1.0 name. They are made of today's norms, with autograd."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from weft.torch import _collectives, _functional, _rule
from weft.torch._checks import Maybe, full_dtype

F = TypeVar("F", bound=Callable[..., Any])

_library = torch.library.Library("weft", "FRAGMENT")


def _operator(schema: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        _library.define(function.__name__ + schema)
        _library.impl(function.__name__, function, "CompositeImplicitAutograd")
        return function

    return register


def _total(terms: Tensor, group: str | None = None) -> Tensor:
    """Over all but the channels, and over the ranks of a group."""
    total = terms.sum([0, *range(2, terms.dim())], keepdim=True)
    return _collectives.all_sum(total, group) if group else total


def _along_channels(vector: Tensor, x: Tensor) -> Tensor:
    return vector.reshape(-1, *[1] * (x.dim() - 2))


def _like(wanted: bool, gradient: Tensor, tensor: Maybe) -> Maybe:
    return gradient.reshape(tensor.shape).to(tensor.dtype) if wanted and tensor is not None else None


@_operator(
    "(Tensor x, Tensor? weight, Tensor? bias, Tensor? residual, Tensor? running_mean, Tensor? running_var,"
    " float? momentum, float eps, bool relu, bool saves, str? group) -> (Tensor, Tensor?, Tensor?, Tensor?)"
)
def batch_norm_train(x: Tensor, weight: Maybe, bias: Maybe, residual: Maybe, *rest: Any) -> tuple[Maybe, ...]:
    """Returns y, and the saved statistics as two rows. With no momentum it adds the batch's, and updates nothing."""
    mean, var, momentum, eps, relu, saves, group = rest
    batch_mean = batch_var = saved = None
    if momentum is None and mean is not None and var is not None:
        mean, var = batch_mean, batch_var = [one.to(full_dtype(x), copy=True) for one in (mean, var)]
    momentum, activation = 1.0 if momentum is None else momentum, "relu" if relu else "none"
    y = _rule.batch_norm(x, weight, bias, residual, mean, var, True, momentum, eps, activation, group=group or "")
    if y is None:
        raise RuntimeError("weft::batch_norm_train: this call cannot be synchronized across ranks")
    if saves or group:
        wide = x.detach().to(full_dtype(x))
        count = _total(torch.ones_like(wide), group)
        center = _total(wide, group) / count
        invstd = (_total((wide - center).square(), group) / count + eps).rsqrt()
        saved = torch.stack((center.flatten(), invstd.flatten()))
    return y, saved, batch_mean, batch_var


@_operator(
    "(Tensor x, Tensor? weight, Tensor? bias, Tensor? residual, Tensor? mean, Tensor? var, float eps, bool relu)"
    " -> Tensor"
)
def batch_norm_eval(
    x: Tensor, weight: Maybe, bias: Maybe, residual: Maybe, mean: Maybe, var: Maybe, eps: float, relu: bool
) -> Any:
    return _rule.batch_norm(x, weight, bias, residual, mean, var, False, 0.0, eps, "relu" if relu else "none")


@_operator(
    "(Tensor x, Tensor dy, Tensor? weight, Tensor? bias, Tensor? y, Tensor mean, Tensor spread, bool training,"
    " float eps, bool relu, bool[] wanted, str? group) -> (Tensor?, Tensor?, Tensor?, Tensor?)"
)
def batch_norm_backward(x: Tensor, dy: Tensor, weight: Maybe, bias: Maybe, y: Maybe, *rest: Any) -> tuple[Maybe, ...]:
    """`spread` is the saved inverse deviation in training, and else the running variance."""
    mean, spread, training, eps, relu, wanted, group = rest
    full = full_dtype(x)
    invstd = _along_channels(spread if training else (spread.to(full) + eps).rsqrt(), x)
    scale = 1 if weight is None else _along_channels(weight, x)
    normalized, passed = (x.to(full) - _along_channels(mean, x)) * invstd, dy.to(full)
    if relu:
        shift = 0 if bias is None else _along_channels(bias, x)
        passed = passed * ((normalized * scale + shift if y is None else y) > 0)
    centered = passed
    if training and wanted[0]:
        count = _total(torch.ones_like(passed), group)
        centered = passed - (_total(passed, group) + normalized * _total(passed * normalized, group)) / count
    gradients = (centered * scale * invstd, _total(passed * normalized), _total(passed), passed)
    return tuple(map(_like, wanted, gradients, (x, weight, bias, y)))


def _in_groups(x: Tensor, kind: str, size: int) -> Tensor:
    """With the elements of a group along the last axis."""
    if kind in ("layer_norm", "rms_norm"):
        return x.flatten(-size).to(full_dtype(x))
    return x.reshape(x.shape[0], size, math.prod(x.shape[1:]) // size).to(full_dtype(x))


@_operator(
    "(Tensor x, Tensor? weight, Tensor? bias, str kind, SymInt size, float eps, bool silu, bool saves)"
    " -> (Tensor, Tensor?, Tensor?)"
)
def sample_norm(
    x: Tensor, weight: Maybe, bias: Maybe, kind: str, size: int, eps: float, silu: bool, saves: bool
) -> tuple[Maybe, ...]:
    """`size` is how many axes are normalized, or how many groups a sample has."""
    if kind == "layer_norm":
        y = _functional.layer_norm(x, x.shape[-size:], weight, bias, eps)
    elif kind == "rms_norm":
        y = _functional.rms_norm(x, x.shape[-size:], weight, eps)
    else:
        y = (_functional.group_norm_silu if silu else _functional.group_norm)(x, size, weight, bias, eps)
    if not saves:
        return y, None, None
    groups = _in_groups(x.detach(), kind, size)
    if kind == "rms_norm":
        return y, None, (groups.square().mean(-1) + eps).rsqrt()
    variance, mean = torch.var_mean(groups, -1, correction=0)
    return y, mean, (variance + eps).rsqrt()


@_operator(
    "(Tensor x, Tensor dy, Tensor? weight, Tensor? bias, Tensor? mean, Tensor invstd, str kind, SymInt size, bool silu,"
    " bool[] wanted) -> (Tensor?, Tensor?, Tensor?)"
)
def sample_norm_backward(x: Tensor, dy: Tensor, weight: Maybe, bias: Maybe, *rest: Any) -> tuple[Maybe, ...]:
    mean, invstd, kind, size, silu, wanted = rest
    shape: Sequence[int] = x.shape[-size:] if kind in ("layer_norm", "rms_norm") else (x.shape[1], *[1] * (x.dim() - 2))
    scale, shift = 1 if weight is None else weight.reshape(shape), 0 if bias is None else bias.reshape(shape)
    groups = (_in_groups(x, kind, size) - (0 if mean is None else mean[..., None])) * invstd[..., None]
    normalized, passed = groups.reshape(x.shape), dy.to(groups.dtype)
    if silu:
        before = normalized * scale + shift
        passed = passed * before.sigmoid() * (1 + before * (-before).sigmoid())
    scaled = _in_groups(passed * scale, kind, size)
    centered = scaled - groups * (scaled * groups).mean(-1, True) - (0 if mean is None else scaled.mean(-1, True))
    gradients = (centered * invstd[..., None], (passed * normalized).sum_to_size(shape), passed.sum_to_size(shape))
    return tuple(map(_like, wanted, gradients, (x, weight, bias)))
