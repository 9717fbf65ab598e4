"""What a fused method calls at run time. A norm waits for its add and its activation only while nothing could tell."""

import operator
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling
from torch.nn import functional
from torch.nn.modules.module import _has_any_global_hook

from weft.torch._activations import RELU, Activation, activation_of, is_identity, is_unwatched
from weft.torch._foreign import foreign_of
from weft.torch._modules import LAZY, REPLACEMENTS, GroupNorm, _FusableBatchNorm, _WeftInstanceNorm
from weft.torch._narrowing import ROUNDING, can_narrow
from weft.torch._operators import PLAIN, is_for_weft

_FUSABLE = (_FusableBatchNorm, _WeftInstanceNorm, GroupNorm)
_VALUES = (int, float, bool, str, type(None), torch.Size, torch.dtype, torch.device)
# They write to no tensor but their own statistics.
_LAYERS = (
    *ROUNDING,
    *(nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d, nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d),
    *(nn.Identity, nn.Upsample, nn.ZeroPad2d, nn.Sequential, nn.ModuleList, *REPLACEMENTS, *REPLACEMENTS.values()),
)


def may_fuse(norm: object) -> bool:
    """Whether it is worth looking at what follows it."""
    if (how := foreign_of(norm)) is not None:
        return not how.recipe.is_by_rows
    return isinstance(norm, _FUSABLE) or type(norm) in LAZY


def can_wait(norm: Any, x: Any) -> bool:
    """Where PyTorch runs the norm, nothing is gained. A wrong shape should fail on the line that has the call."""
    if is_compiling() or not (is_for_weft(x) and isinstance(norm, nn.Module) and is_unwatched(norm)):
        return False
    if _has_any_global_hook():
        return False
    for kind in _FUSABLE:
        if isinstance(norm, kind):
            channels = norm.num_channels if kind is GroupNorm else norm.num_features
            return type(norm).forward is kind.forward and len(shape := x.shape) > 1 and shape[1] == channels
    return (how := foreign_of(norm)) is not None and how.can_fuse(norm, x)


def _can_add(norm: Any, x: Tensor, residual: Tensor) -> bool:
    if residual.shape != x.shape or residual.device != x.device:
        return False
    if isinstance(norm, _FUSABLE):
        return isinstance(norm, _FusableBatchNorm) and residual.dtype == x.dtype
    how = foreign_of(norm)
    return how is not None and how.recipe.kind != "group" and residual.dtype == how.result_dtype(norm, x)


def run_fused(norm: Any, x: Tensor, last: Activation, residual: Tensor | None, users: Iterable[Any]) -> Any:
    """For a norm that can wait. As far as is known, the result goes only through the layers `users`, in turn."""
    if isinstance(norm, _FusableBatchNorm):
        return norm._run_norm(x, residual, last, True)
    if not isinstance(norm, _FUSABLE) and (how := foreign_of(norm)) is not None:
        dtype: Any = x.dtype if residual is None and can_narrow(norm, x, users) else how.result_dtype(norm, x)
        return how.fused(norm, x, dtype, last, residual)
    if isinstance(norm, GroupNorm) and can_narrow(norm, x, users):
        with torch._C._DisableAutocast():
            return norm.forward(x, activation=last[0], negative_slope=last[1])
    return norm.forward(x, activation=last[0], negative_slope=last[1])


def _is_harmless(thing: Any, norm: nn.Module) -> bool:
    """Whether using it can neither write to a waiting norm's input nor see that norm's statistics."""
    if type(thing) in PLAIN:
        return all(thing is not one for one in norm._buffers.values())
    if type(thing) not in _LAYERS and foreign_of(thing) is None:
        return type(thing) in _VALUES or thing is torch or thing is functional
    if thing is norm or not is_unwatched(thing):
        return False
    return all(_is_harmless(part, norm) for part in (*thing._modules.values(), *thing._buffers.values()))


class _Pending:
    """A norm that has not run, and perhaps the add behind it. It is held by one variable of the fused method."""

    def __init__(self, norm: Any, x: Tensor) -> None:
        self.norm, self.x = norm, x
        self.residual: Any = None
        self.add: Any = None
        self.result: Any = None
        self.users: Iterable[Any] = ()

    def value(self) -> Any:
        """Runs what it stands for, as the source has it."""
        if self.result is None:
            y = self.norm(self.x)
            self.result = y if self.residual is None else self.add(y, self.residual)
        return self.result

    def activated(self, last: Activation) -> Any:
        x, residual = self.x, self.residual
        self.x = self.residual = None  # type: ignore[assignment]
        return run_fused(self.norm, x, last, residual, self.users)


# The ways to write an add, with the norm's result first.
_ADDS: dict[str, Callable[[Any, Any], Any]] = {
    "y + r": operator.add,
    "r + y": lambda y, r: r + y,
    "y += r": operator.iadd,
    "y.add(r)": lambda y, r: y.add(r),
    "r.add(y)": lambda y, r: r.add(y),
    "y.add_(r)": lambda y, r: y.add_(r),
}


def _waits(y: Any) -> bool:
    return type(y) is _Pending and y.result is None


class Helper:
    """A fused method finds it in its class. Wherever it takes `y`, that is a waiting norm or else any value."""

    def __init__(self, owner: type, name: str, function: FunctionType) -> None:
        self.owner, self.name, self.function, self.code = owner, name, function, function.__code__

    def current(self) -> Any:
        return getattr(self.owner, self.name)

    def is_stale(self) -> bool:
        """Whether the method has been replaced or reloaded in the user's class."""
        return self.current() is not self.function or (not is_compiling() and self.function.__code__ is not self.code)

    def start(self, norm: Any, x: Any) -> Any:
        return _Pending(norm, x) if can_wait(norm, x) else norm(x)

    def value(self, y: Any) -> Any:
        return y.value() if type(y) is _Pending else y

    def past(self, y: Any, thing: Any) -> Any:
        """Returns `thing`, which is about to be used. The norm runs first, unless it is known that it need not."""
        if _waits(y) and not _is_harmless(thing, y.norm):
            y.value()
        return thing

    def add(self, form: str, first: Any, second: Any, function: Any = None) -> Any:
        """`form` is a key of `_ADDS`. With a `function`, the source has `function(first, second)`."""
        y, residual = (first, second) if form[0] == "y" else (second, first)
        if function is not None and function is not torch.add:
            return function(self.value(first), self.value(second))
        if _waits(y) and y.residual is None and type(residual) in PLAIN and _can_add(y.norm, y.x, residual):
            y.residual, y.add = residual, _ADDS[form]
            return y
        if function is not None:
            return function(self.value(first), self.value(second))
        return _ADDS[form](self.value(y), residual)

    def through(self, layer: Any, y: Any) -> Any:
        return y if _waits(y) and is_identity(layer) else layer(self.value(y))

    def before(self, module: nn.Module, names: tuple[str, ...], y: Any) -> Any:
        """The activation's result will go only through these children of `module`, in turn."""
        if _waits(y):
            y.users = map(module._modules.get, names)
        return y

    def activate(self, activation: Any, y: Any, /, *args: Any, **kwargs: Any) -> Any:
        last = activation_of(activation, *args, **kwargs) if _waits(y) else None
        return activation(self.value(y), *args, **kwargs) if last is None else y.activated(last)

    def relu_method(self, name: str, y: Any) -> Any:
        return y.activated(RELU) if _waits(y) else getattr(self.value(y), name)()
