"""What a fused method calls at run time. A batch norm waits for its add and its ReLU only while nothing could tell."""

import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling
from torch.nn import functional
from torch.nn.modules.module import _has_any_global_hook

from weft.torch._modules import REPLACEMENTS, _FusableBatchNorm, has_hooks
from weft.torch._operators import PLAIN, is_for_weft

RELUS = (functional.relu, functional.relu_, torch.relu, torch.relu_)

_VALUES = (int, float, bool, str, type(None), torch.Size, torch.dtype, torch.device)
# They write to no tensor but their own statistics.
_LAYERS = (
    *(nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d, nn.Linear),
    *(nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d, nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d),
    *(nn.Identity, nn.Upsample, nn.ZeroPad2d, nn.Sequential, nn.ModuleList, *REPLACEMENTS, *REPLACEMENTS.values()),
)


def _is_unwatched(module: nn.Module) -> bool:
    """A hook, or a `forward` of the instance's own, expects the module's own input and output."""
    return not has_hooks(module) and "forward" not in module.__dict__


def can_wait(norm: Any, x: Any) -> bool:
    """Where PyTorch runs the norm, nothing is gained. A wrong shape should fail on the line that has the call."""
    if not (is_for_weft(x) and isinstance(norm, _FusableBatchNorm) and type(norm).forward is _FusableBatchNorm.forward):
        return False
    return _is_unwatched(norm) and not _has_any_global_hook() and x.dim() > 1 and x.size(1) == norm.num_features


def is_relu(activation: Any) -> bool:
    if isinstance(activation, nn.Module):
        return type(activation) is nn.ReLU and _is_unwatched(activation)
    return any(activation is one for one in RELUS)


def _is_harmless(thing: Any, norm: nn.Module) -> bool:
    """Whether using it can neither write to a waiting norm's input nor see that norm's statistics."""
    if type(thing) in PLAIN:
        return all(thing is not one for one in norm._buffers.values())
    if type(thing) not in _LAYERS:
        return type(thing) in _VALUES or thing is torch or thing is functional
    if thing is norm or not _is_unwatched(thing):
        return False
    return all(_is_harmless(part, norm) for part in (*thing._modules.values(), *thing._buffers.values()))


class _Pending:
    """A norm that has not run, and perhaps the add behind it. It is held by one variable of the fused method."""

    def __init__(self, norm: Any, x: Tensor) -> None:
        self.norm, self.x = norm, x
        self.residual: Any = None
        self.add: Any = None
        self.result: Any = None

    def value(self) -> Any:
        """Runs what it stands for, as the source has it."""
        if self.result is None:
            y = self.norm(self.x)
            self.result = y if self.residual is None else self.add(y, self.residual)
        return self.result

    def with_relu(self) -> Any:
        x, residual = self.x, self.residual
        self.x = self.residual = None  # type: ignore[assignment]
        return self.norm.forward(x, residual=residual, relu=True)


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
        if _waits(y) and y.residual is None and type(residual) in PLAIN:
            x = y.x
            if residual.shape == x.shape and residual.dtype == x.dtype and residual.device == x.device:
                y.residual, y.add = residual, _ADDS[form]
                return y
        if function is not None:
            return function(self.value(first), self.value(second))
        return _ADDS[form](self.value(y), residual)

    def relu(self, activation: Any, y: Any, /, *args: Any, **kwargs: Any) -> Any:
        return y.with_relu() if _waits(y) and is_relu(activation) else activation(self.value(y), *args, **kwargs)

    def relu_method(self, name: str, y: Any) -> Any:
        return y.with_relu() if _waits(y) else getattr(self.value(y), name)()
