"""Gives a module methods in which its batch norms take in the add and the ReLU behind them."""

import ast
import inspect
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from types import FunctionType
from typing import Any

import torch
from torch import nn

from weft.torch._modules import _FusableBatchNorm
from weft.torch._pending import RELUS, Helper, can_wait, is_relu
from weft.torch._rewriting import NO_RELU, Rewriter, Roles, callee_name
from weft.torch._source import NoSourceError, Source

_LISTS = (nn.ModuleList, nn.ModuleDict)
_READ_VARIABLES = {"locals", "vars", "eval", "exec"}


@dataclass(frozen=True, eq=False)
class _Edit:
    """What takes the place of a method of the class `owner`."""

    owner: type
    members: dict[str, object]
    fused: set[str]
    reasons: dict[str, str]


def _sequential_forward(self: nn.Sequential, input: Any) -> Any:
    modules, is_taken_in = list(self), False
    for place, module in enumerate(modules):
        if is_taken_in:
            is_taken_in = False
        else:
            is_taken_in = place + 1 < len(modules) and can_wait(module, input) and is_relu(modules[place + 1])
            input = module.forward(input, relu=True) if is_taken_in else module(input)
    return input


_SEQUENTIAL = _Edit(nn.Sequential, {"forward": _sequential_forward}, set(), {})


@lru_cache(maxsize=256)
def _callees(function: FunctionType) -> set[str]:
    definition, code = Source(function).definition, function.__code__
    names = [node for node in ast.walk(definition) if isinstance(node, ast.Name)]
    if any(one.id == code.co_varnames[0] and not isinstance(one.ctx, ast.Load) for one in names):
        raise NoSourceError(f"{code.co_name} assigns to {code.co_varnames[0]}")
    if found := _READ_VARIABLES.intersection(one.id for one in names):
        raise NoSourceError(f"{code.co_name} uses {min(found)}")
    return {callee_name(node.func) for node in ast.walk(definition) if isinstance(node, ast.Call)}


@lru_cache(maxsize=256)
def _edit(owner: type, name: str, function: FunctionType, roles: Roles) -> _Edit:
    source, helper = Source(function), f"_weft_{len(owner.__mro__)}_{owner.__name__}_{name}"
    result = Rewriter(source.definition, function.__code__, roles, helper)
    members = {name: source.edited(), helper: Helper(owner, name, function)} if result.fused else {}
    return _Edit(owner, members, result.fused, result.reasons)


def _candidates(module: nn.Module, function: FunctionType, callee: str) -> list[object]:
    """What a callee may be. A local variable may be any member of the module's lists."""
    code, (root, *path) = function.__code__, callee.split(".")
    if root in code.co_varnames[1:] and not path:
        return [one for child in module.children() if isinstance(child, _LISTS) for one in child.modules()]
    try:
        if root in code.co_freevars:
            found = (function.__closure__ or ())[code.co_freevars.index(root)].cell_contents
        else:
            found = module if root == code.co_varnames[0] else function.__globals__[root]
        for name in path:
            found = getattr(found, name)
    except Exception:  # It is no plain name, or has no value yet.
        return []
    return list(found.modules()) if isinstance(found, _LISTS) else [found]


def _edit_method(module: nn.Module, owner: type, name: str) -> tuple[_Edit, dict[str, list[object]]]:
    """Also returns the norms that each callee may be."""
    function = vars(owner)[name]
    callees = {callee: _candidates(module, function, callee) for callee in _callees(function)}
    norms = {callee: [one for one in each if isinstance(one, _FusableBatchNorm)] for callee, each in callees.items()}
    relus = {
        callee
        for callee, each in callees.items()
        if callee not in function.__code__.co_varnames
        and any(type(one) is nn.ReLU or any(one is relu for relu in RELUS) for one in each)
    }
    adds = {callee for callee, each in callees.items() if any(one is torch.add for one in each)}
    attributes = {name: inspect.getattr_static(type(module), name, None) for name in function.__code__.co_names}
    properties = {name for name, one in attributes.items() if hasattr(one, "__get__")}
    roles = Roles(*map(frozenset, ({callee for callee, each in norms.items() if each}, relus, adds, properties)))
    return _edit(owner, name, function, roles), norms  # type: ignore[return-value]


def _variant(original: type[nn.Module], *bases: type, **members: object) -> type[nn.Module]:
    """A subclass that looks like `original`. Constructing it, as slicing a Sequential does, gives a plain one."""

    def initialize(self: nn.Module, *args: object, **kwargs: object) -> None:
        self.__class__ = original
        original.__init__(self, *args, **kwargs)

    return type(original.__name__, (original, *bases), {"__init__": initialize, "_weft_original": original, **members})


def _revive(original: type[nn.Module]) -> nn.Module:
    """Pickles name this function. The module that it makes fuses itself once it has its state."""

    def set_state(self: nn.Module, state: dict[str, Any]) -> None:
        self.__class__ = original
        self.__setstate__(state)
        fuse_children(self)

    return object.__new__(_variant(original, __setstate__=set_state))


@lru_cache(maxsize=256)
def _fused_class(original: type[nn.Module], edits: tuple[_Edit, ...]) -> type[nn.Module]:
    """A base class with edited methods gets a subclass that stands just before it, so that `super()` finds them."""

    def reduce(self: nn.Module, protocol: int) -> tuple[object, ...]:
        return _revive, (original,), self.__getstate__()

    members: dict[type, dict[str, object]] = {original: {}}
    for edit in edits:
        members.setdefault(edit.owner, {}).update(edit.members)
    own = members.pop(original)
    if original.__reduce__ is object.__reduce__ and original.__reduce_ex__ is object.__reduce_ex__:
        own["__reduce_ex__"] = reduce
    return _variant(original, *(type(base.__name__, (base,), each) for base, each in members.items()), **own)


def _own_norms(module: nn.Module, prefix: str = "") -> dict[str, nn.Module]:
    """The batch norms that only this module can call: its children, and those in its lists."""
    norms: dict[str, nn.Module] = {}
    for name, child in module.named_children():
        if isinstance(child, _FusableBatchNorm):
            norms[prefix + name] = child
        elif isinstance(child, _LISTS):
            norms |= _own_norms(child, f"{prefix}{name}.")
    return norms


def _methods(module: nn.Module, norms: dict[str, nn.Module]) -> list[tuple[type, str]]:
    """Those that could call a norm, in the order in which Python looks for a method."""
    names = {name.partition(".")[0] for name in norms}
    owners = [base for base in type(module).__mro__ if not base.__module__.startswith("torch.nn.")]
    names |= {name for base in owners for name, one in vars(base).items() if isinstance(one, property)}
    return [
        (base, name)
        for base in owners
        for name, one in vars(base).items()
        if isinstance(one, FunctionType) and one.__code__.co_argcount > 0 and not name.startswith("__")
        if name == "forward" or names.intersection(one.__code__.co_names)
    ]


def unfuse(module: nn.Module) -> None:
    if "_weft_original" in vars(type(module)):
        module.__class__ = vars(type(module))["_weft_original"]


def fuse_children(module: nn.Module) -> dict[str, str]:
    """Returns the reason for each batch norm that it leaves."""
    unfuse(module)
    norms = _own_norms(module)
    # The last is a subclass of a fused class, such as `fully_shard` makes.
    if not norms or isinstance(module, _LISTS) or hasattr(type(module), "_weft_original"):
        return {}
    edits: list[_Edit] = []
    reasons: dict[object, str | None] = {}
    otherwise = "forward is wrapped" if hasattr(module.forward, "__wrapped__") else "forward does not call it"
    for owner, name in _methods(module, norms):
        try:
            edit, called = _edit_method(module, owner, name)
        except NoSourceError as reason:
            otherwise = f"in {owner.__name__}, {reason}"
            continue
        edits += [edit] if edit.fused else []
        reasons = {norm: why for callee, why in edit.reasons.items() for norm in called[callee]} | reasons
        reasons |= {norm: None for callee in edit.fused for norm in called[callee]}
    if isinstance(module, nn.Sequential):
        fusable = [one for one, after in pairwise(module) if one in norms.values() and type(after) is nn.ReLU]
        edits += [_SEQUENTIAL] if fusable else []
        reasons, otherwise = reasons | dict.fromkeys(fusable), NO_RELU
    try:
        if edits:
            module.__class__ = _fused_class(type(module), tuple(edits))  # type: ignore[arg-type]
    except TypeError as failure:
        return dict.fromkeys(norms, f"{type(module).__name__} cannot be subclassed ({failure})")
    return {name: why for name, norm in norms.items() if (why := reasons.get(norm, otherwise)) is not None}
