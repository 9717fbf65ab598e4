"""Gives a module methods in which its norms take in the add and the activation behind them."""

import ast
import inspect
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling

from weft.torch._activations import may_activate, next_activation
from weft.torch._pending import Helper, can_wait, may_fuse, run_fused
from weft.torch._rewriting import NO_ACTIVATION, Rewriter, Roles, callee_name
from weft.torch._source import NoSourceError, Source
from weft.torch._variants import pickling, revived, variant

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
    modules, start = list(self), 0
    for place, module in enumerate(modules):
        if place < start:
            continue
        if not is_compiling() and (found := next_activation(modules, place + 1)) and can_wait(module, input):
            last, start = found
            input = run_fused(module, input, last, None, modules[start:])
        else:
            input = module(input)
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
    norms = {callee: [one for one in each if may_fuse(one)] for callee, each in callees.items()}
    fixed = {callee: each for callee, each in callees.items() if callee not in function.__code__.co_varnames}
    activations = {callee for callee, each in fixed.items() if any(map(may_activate, each))}
    identities = {callee for callee, each in fixed.items() if each and all(type(one) is nn.Identity for one in each)}
    adds = {callee for callee, each in callees.items() if any(one is torch.add for one in each)}
    attributes = {name: inspect.getattr_static(type(module), name, None) for name in function.__code__.co_names}
    properties = {name for name, one in attributes.items() if hasattr(one, "__get__")}
    called = {callee for callee, each in norms.items() if each}
    roles = Roles(*map(frozenset, (called, activations, identities, adds, properties)))
    return _edit(owner, name, function, roles), norms


def _revive(original: type[nn.Module]) -> nn.Module:
    """Pickles name this function. The module that it makes fuses itself once it has its state."""
    return revived(original, fuse_children)


@lru_cache(maxsize=256)
def _fused_class(original: type[nn.Module], edits: tuple[_Edit, ...]) -> type[nn.Module]:
    """A base class with edited methods gets a subclass that stands just before it, so that `super()` finds them."""
    members: dict[type, dict[str, object]] = {original: {}}
    for edit in edits:
        members.setdefault(edit.owner, {}).update(edit.members)
    own = members.pop(original) | pickling(original, _revive) | {"_weft_original": original}
    return variant(original, *(type(base.__name__, (base,), each) for base, each in members.items()), **own)


def _own_norms(module: nn.Module, prefix: str = "") -> dict[str, nn.Module]:
    """The norms that only this module can call: its children, and those in its lists."""
    norms: dict[str, nn.Module] = {}
    for name, child in module.named_children():
        if may_fuse(child):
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


def _is_activated(after: list[nn.Module]) -> bool:
    return may_activate(next((one for one in after if type(one) is not nn.Identity), None))


def unfuse(module: nn.Module) -> None:
    if "_weft_original" in vars(type(module)):
        module.__class__ = vars(type(module))["_weft_original"]


def fuse_children(module: nn.Module) -> dict[str, str | None]:
    """Returns for each norm that could be fused the reason why it is not, or None."""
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
        fusable = [
            one for place, one in enumerate(module) if may_fuse(one) and _is_activated(list(module)[place + 1 :])
        ]
        edits += [_SEQUENTIAL] if fusable else []
        reasons, otherwise = reasons | dict.fromkeys(fusable), NO_ACTIVATION
    try:
        if edits:
            module.__class__ = _fused_class(type(module), tuple(edits))  # type: ignore[arg-type]
    except TypeError as failure:
        return dict.fromkeys(norms, f"{type(module).__name__} cannot be subclassed ({failure})")
    return {name: reasons.get(norm, otherwise) for name, norm in norms.items()}
