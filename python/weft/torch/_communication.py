"""Whether a class's `forward` may talk to other ranks. Probing cannot show that, and must not set it off."""

from types import CodeType, FunctionType, ModuleType

from torch import nn


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return set(code.co_names).union(*inner)


def _home(thing: object) -> str:
    return thing.__name__ if isinstance(thing, ModuleType) else str(getattr(thing, "__module__", ""))


def _named_in(function: FunctionType, owner: type) -> list[object]:
    """All that its names may stand for: globals, the members of the modules among those, and methods."""
    names = _names_in(function.__code__)
    scopes = [function.__globals__, *map(vars, owner.__mro__)]
    found: list[object] = [getattr(function, "__wrapped__", None)]
    for scope in scopes:  # It grows.
        for one in (scope[name] for name in names if name in scope):
            found.append(one)
            if isinstance(one, ModuleType) and all(vars(one) is not seen for seen in scopes):
                scopes.append(vars(one))
    return found


def may_communicate(owner: type[nn.Module]) -> bool:
    """Whether the code that it reaches, outside PyTorch, names `torch.distributed`."""
    pending: list[object] = [owner.forward]
    seen: set[int] = set()
    while pending:
        one = pending.pop()
        if isinstance(one, (staticmethod, classmethod, property)):
            one = one.fget if isinstance(one, property) else one.__func__
        if id(one) in seen or not isinstance(one, (FunctionType, ModuleType, type)):
            continue
        seen.add(id(one))
        if _home(one).startswith("torch.distributed"):
            return True
        if _home(one).partition(".")[0] == "torch":
            continue
        if isinstance(one, type):
            pending += vars(one).values()
        elif isinstance(one, FunctionType):
            if any("distributed" in name for name in _names_in(one.__code__)):  # as an import within it does
                return True
            pending += _named_in(one, owner)
    return issubclass(owner, nn.SyncBatchNorm)
