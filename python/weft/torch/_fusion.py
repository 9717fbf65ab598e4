"""Gives a module a `forward` in which its batch norms take in the add and the ReLU behind them."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional
from torch.nn.modules.conv import _ConvNd

from weft.torch._modules import _FusableBatchNorm
from weft.torch._tracing import UnsafeError, trace

_RELUS = (functional.relu, functional.relu_, torch.relu, torch.relu_, "relu", "relu_")
_ADDS = (operator.add, torch.add, "add")
_ADDS_IN_PLACE = (operator.iadd, "add_")
_NO_RELU = "its result does not go only to a ReLU, or to an add and then a ReLU"


def _is_unwatched(module: nn.Module) -> bool:
    """A hook expects the module's own input and output."""
    return not (
        module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks
    )


def _can_fuse(norm: nn.Module, relu: nn.Module | None) -> bool:
    """It is asked at each call, since modules may be replaced or given hooks at any time."""
    is_ours = type(norm).forward is _FusableBatchNorm.forward and _is_unwatched(norm)
    return is_ours and (relu is None or (type(relu) is nn.ReLU and _is_unwatched(relu)))


def norm_add_relu(norm: nn.Module, relu: nn.Module | None, x: Tensor, residual: Any, in_place: bool) -> Any:
    """`relu(norm(x) + residual)`, where a `relu` of None is the function, and a `residual` of None no add."""
    if _can_fuse(norm, relu) and (residual is None or (isinstance(residual, Tensor) and residual.dtype == x.dtype)):
        return norm(x, residual=residual, relu=True)
    y = norm(x)
    if residual is not None:
        y = y.add_(residual) if in_place else y + residual
    return y.relu() if relu is None else relu(y)


def _sequential_forward(self: nn.Sequential, input: Any) -> Any:
    modules, is_taken_in = list(self), False
    for place, module in enumerate(modules):
        if is_taken_in:
            is_taken_in = False
        else:
            is_taken_in = place + 1 < len(modules) and _can_fuse(module, modules[place + 1])
            input = module(input, relu=True) if is_taken_in else module(input)
    return input


def _only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _is_relu(owner: nn.Module, node: fx.Node) -> bool:
    if node.op == "call_module":
        return type(owner.get_submodule(str(node.target))) is nn.ReLU
    return node.op in ("call_function", "call_method") and node.target in _RELUS


def _residual_in(add: fx.Node, norm: fx.Node) -> fx.Node | None:
    """The other operand of an add that writes to nothing but the norm's result."""
    if add.op not in ("call_function", "call_method") or add.kwargs or len(add.args) != 2:
        return None
    other = add.args[1] if add.args[0] is norm else add.args[0]
    is_add = add.target in _ADDS or (add.target in _ADDS_IN_PLACE and add.args[0] is norm)
    return other if is_add and isinstance(other, fx.Node) and other is not norm else None


def _may_wait(owner: nn.Module, norm: fx.Node, until: fx.Node) -> bool:
    """Whether the norm can run later: nothing else could write its input, or update its statistics, meanwhile."""
    (x,) = norm.all_input_nodes
    between, node = [], norm.next
    while node is not until:
        between.append(node)
        node = node.next
    if not between:
        return True
    is_fresh = x.op == "call_module" and isinstance(owner.get_submodule(str(x.target)), _ConvNd | nn.Linear)
    return is_fresh and len(x.users) == 1 and all(node.target != norm.target for node in between)


def _fuse_node(owner: nn.Module, norm: fx.Node) -> str | None:
    """Returns the reason, if it leaves the node as it is."""
    user = _only_user(norm)
    if user is None or len(norm.args) != 1 or norm.kwargs or len(norm.all_input_nodes) != 1:
        return _NO_RELU
    residual = _residual_in(user, norm)
    relu = user if residual is None else _only_user(user)
    if relu is None or not _is_relu(owner, relu):
        return _NO_RELU
    place = norm if residual is None else user
    if residual is not None and not _may_wait(owner, norm, user):
        return "its input or its statistics may change before the add"
    graph = norm.graph
    with graph.inserting_before(place):
        modules = [
            graph.create_node("get_attr", one.target) if one.op == "call_module" else None for one in (norm, relu)
        ]
        fused = graph.call_function(norm_add_relu, (*modules, norm.args[0], residual, user.target in _ADDS_IN_PLACE))
    relu.replace_all_uses_with(fused)
    for node in dict.fromkeys((relu, user, norm)):
        graph.erase_node(node)
    return None


def _compiled(graph: fx.Graph) -> Callable[..., Any]:
    code = graph.python_code("self")
    scope = dict(code.globals)
    exec(code.src, scope)
    forward: Callable[..., Any] = scope["forward"]
    return forward


def _variant(original: type[nn.Module], **members: object) -> type[nn.Module]:
    """A subclass that looks like `original`. Constructing it, as slicing a Sequential does, gives a plain one."""

    def initialize(self: nn.Module, *args: object, **kwargs: object) -> None:
        self.__class__ = original
        original.__init__(self, *args, **kwargs)

    return type(original.__name__, (original,), {"__init__": initialize, "_weft_original": original, **members})


def _revive(original: type[nn.Module]) -> nn.Module:
    """Pickles name this function. The module that it makes fuses itself once it has its state."""

    def set_state(self: nn.Module, state: dict[str, Any]) -> None:
        self.__class__ = original
        self.__setstate__(state)
        fuse_children(self)

    return object.__new__(_variant(original, __setstate__=set_state))


def _install(module: nn.Module, forward: Callable[..., Any]) -> None:
    original = type(module)

    def reduce(self: nn.Module, protocol: int) -> tuple[object, ...]:
        return _revive, (original,), self.__getstate__()

    module.__class__ = _variant(original, forward=forward, __reduce_ex__=reduce)


def _own_norms(module: nn.Module, prefix: str = "") -> list[str]:
    """The batch norms that only this module can call: its children, and those in its lists."""
    names = []
    for name, child in module.named_children():
        if isinstance(child, _FusableBatchNorm):
            names.append(prefix + name)
        elif isinstance(child, nn.ModuleList | nn.ModuleDict):
            names += _own_norms(child, f"{prefix}{name}.")
    return names


def _fuse_sequence(module: nn.Module, norms: list[str]) -> dict[str, str]:
    following = dict(zip(module._modules, list(module._modules.values())[1:], strict=False))
    left = {name: _NO_RELU for name in norms if type(following.get(name)) is not nn.ReLU}
    if len(left) < len(norms):
        _install(module, _sequential_forward)
    return left


def fuse_children(module: nn.Module) -> dict[str, str]:
    """Returns the reason for each batch norm that it leaves."""
    module.__class__ = vars(type(module)).get("_weft_original", type(module))
    norms = _own_norms(module)
    if not norms or isinstance(module, nn.ModuleList | nn.ModuleDict):
        return {}
    if type(module).forward is nn.Sequential.forward:
        return _fuse_sequence(module, norms)
    try:
        graph = trace(module)
    except UnsafeError as reason:
        return dict.fromkeys(norms, f"in {type(module).__name__}, {reason}")
    # From the last, since of two norms that are added the later can take the other as its residual.
    calls = [node for node in reversed(graph.nodes) if node.op == "call_module" and node.target in norms]
    reasons = [(str(node.target), _fuse_node(module, node)) for node in calls]
    if any(reason is None for _, reason in reasons):
        _install(module, _compiled(graph))
    uncalled = dict.fromkeys(set(norms) - {name for name, _ in reasons}, "forward does not call it")
    return uncalled | {name: reason for name, reason in reversed(reasons) if reason is not None}
