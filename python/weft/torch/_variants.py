"""Subclasses that a module is given in place, and that pass for its own class."""

from collections.abc import Callable
from typing import Any

from torch import nn


def variant(original: type[nn.Module], *bases: type, **members: object) -> type[nn.Module]:
    """A subclass that looks like `original`. Constructing it, as slicing a Sequential does, gives a plain one."""

    def initialize(self: nn.Module, *args: object, **kwargs: object) -> None:
        self.__class__ = original
        original.__init__(self, *args, **kwargs)

    return type(original.__name__, (original, *bases), {"__init__": initialize, **members})


def pickling(original: type[nn.Module], revive: Callable[[type[nn.Module]], nn.Module]) -> dict[str, object]:
    """The members by which a variant's pickle names `revive` and the original, unless that has a way of its own."""

    def reduce(self: nn.Module, protocol: int) -> tuple[object, ...]:
        return revive, (original,), self.__getstate__()

    is_usual = original.__reduce__ is object.__reduce__ and original.__reduce_ex__ is object.__reduce_ex__
    return {"__reduce_ex__": reduce} if is_usual else {}


def revived(original: type[nn.Module], convert: Callable[[nn.Module], object]) -> nn.Module:
    """An empty module, which is converted once it has its state."""

    def set_state(self: nn.Module, state: dict[str, Any]) -> None:
        self.__class__ = original
        self.__setstate__(state)
        convert(self)

    return object.__new__(variant(original, __setstate__=set_state))
