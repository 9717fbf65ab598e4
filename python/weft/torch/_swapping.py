"""Gives the norms of other libraries, and those that users register, a class whose `forward` runs on weft."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from torch import nn
from torch.compiler import is_compiling

from weft.torch._checks import BadTypeError
from weft.torch._communication import may_communicate
from weft.torch._foreign import Foreign
from weft.torch._modules import REPLACEMENTS
from weft.torch._probing import eps_names, own_tensors, probe, settings_of
from weft.torch._variants import pickling, revived, variant

Forward = TypeVar("Forward", bound=Callable[..., Any])

_known: dict[object, type[nn.Module] | str] = {}  # a class to swap in, or the reason why there is none
_registered: dict[type[nn.Module], type[nn.Module]] = {}


def _revive(original: type[nn.Module]) -> nn.Module:
    """Pickles name this function."""
    return revived(original, swap)


def _class_for(original: type[nn.Module], **members: object) -> type[nn.Module]:
    return variant(original, _weft_swapped=original, **pickling(original, _revive), **members)


def _class_that_runs(how: Foreign) -> type[nn.Module]:
    original = how.original

    @wraps(original.forward)
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if is_compiling() or len(args) != 1 or kwargs:
            return original.forward(self, *args, **kwargs)
        return how.forward(self, args[0])

    return _class_for(original, forward=forward, _weft_foreign=how)


def _recognized(module: nn.Module) -> type[nn.Module] | str:
    name = type(module).__name__
    if may_communicate(type(module)):
        return f"{name} may use torch.distributed"
    try:
        found = probe(module)
        return f"{name} computes none of weft's norms" if found is None else _class_that_runs(Foreign(module, found))
    except TypeError as failure:
        return f"{name} cannot be subclassed ({failure})"


def is_called_a_norm(module: nn.Module) -> bool:
    return isinstance(module, tuple(REPLACEMENTS)) or "norm" in type(module).__name__.lower()


def may_be_a_norm(module: nn.Module) -> bool:
    """Only these are probed, so that no other module's code runs."""
    if type(module) in _registered or isinstance(module, tuple(REPLACEMENTS)):
        return True
    tensors = own_tensors(module)
    if (module._modules and not tensors) or any(one.dim() > 1 for one in (*tensors.values(), *module.parameters())):
        return False
    has_size = bool(tensors) or "normalized_shape" in vars(module)
    return "running_var" in tensors or bool(eps_names(module)) or (has_size and is_called_a_norm(module))


def swap(module: nn.Module) -> str | None:
    """Returns the reason if it leaves the module as it is."""
    original = type(module)
    if original in _registered:
        module.__class__ = _registered[original]
        return None
    tensors = own_tensors(module)
    if any(map(nn.parameter.is_lazy, tensors.values())):
        return f"{original.__name__} has no shape yet"
    shapes = tuple((name, tuple(one.shape)) for name, one in tensors.items())
    key = original, original.forward, repr(settings_of(module)), shapes, tuple(module._modules)
    if key not in _known:
        _known[key] = _recognized(module)
    found = _known[key]
    if isinstance(found, str):
        return found
    module.__class__ = found
    return None


def is_registered(module: nn.Module) -> bool:
    return type(module) in _registered


def unswap(module: nn.Module) -> None:
    if "_weft_swapped" in vars(type(module)):
        module.__class__ = vars(type(module))["_weft_swapped"]


def register_norm(norm: type[nn.Module]) -> Callable[[Forward], Forward]:
    """A decorator, whose function `convert` makes the `forward` of each module of exactly this class.

        @weft.torch.register_norm(MyNorm)
        def forward(self, x):
            return weft.torch.rms_norm(x, x.shape[-1:], self.gain.exp(), 1e-6)

    weft does not check that it computes the same. `torch.compile` and `torch.export` see the class's own `forward`.
    """
    if not (isinstance(norm, type) and issubclass(norm, nn.Module)):
        raise BadTypeError(f"weft::register_norm: it takes a subclass of torch.nn.Module, not {norm!r}")

    def register(function: Forward) -> Forward:
        @wraps(function)
        def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
            return (norm.forward if is_compiling() else function)(self, *args, **kwargs)

        _registered[norm] = _class_for(norm, forward=forward)
        return function

    return register
