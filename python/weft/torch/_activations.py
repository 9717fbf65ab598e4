"""Which of PyTorch's activations a norm can take in."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from weft.torch._modules import has_hooks

Activation = tuple[str, float]  # weft's name for it, and a leaky ReLU's slope
RELU: Activation = ("relu", 0.0)

_MODULES = {
    nn.ReLU: "relu",
    nn.ReLU6: "relu6",
    nn.SiLU: "silu",
    nn.GELU: "gelu",
    nn.Hardswish: "hardswish",
    nn.LeakyReLU: "leaky_relu",
}
_FUNCTIONS = (
    *((one, "relu") for one in (functional.relu, functional.relu_, torch.relu, torch.relu_)),
    *((one, "leaky_relu") for one in (functional.leaky_relu, functional.leaky_relu_)),
    *((getattr(functional, name), name) for name in ("relu6", "silu", "gelu", "hardswish")),
)


def is_unwatched(module: nn.Module) -> bool:
    """A hook, or a `forward` of the instance's own, expects the module's own input and output."""
    return not has_hooks(module) and "forward" not in module.__dict__


def is_identity(module: Any) -> bool:
    return type(module) is nn.Identity and is_unwatched(module)


def may_activate(callee: Any) -> bool:
    return type(callee) in _MODULES or any(callee is one for one, _ in _FUNCTIONS)


def _leaky(slope: Any) -> Activation | None:
    return ("leaky_relu", float(slope)) if isinstance(slope, (int, float)) and abs(slope) < float("inf") else None


def _of_module(module: Any) -> Activation | None:
    name = _MODULES.get(type(module))
    if name is None or not is_unwatched(module):
        return None
    if name == "leaky_relu":
        return _leaky(module.negative_slope)
    if (name == "gelu" and module.approximate != "none") or (
        name == "relu6" and (module.min_val, module.max_val) != (0, 6)
    ):
        return None
    return name, 0.0


def activation_of(callee: Any, *args: Any, **kwargs: Any) -> Activation | None:
    """What `callee(y, *args, **kwargs)` is now, if weft has it."""
    if isinstance(callee, nn.Module):
        return None if args or kwargs else _of_module(callee)
    for function, name in _FUNCTIONS:
        if callee is function:
            if name == "leaky_relu":
                return _leaky(args[0] if args else kwargs.get("negative_slope", 0.01))
            return (name, 0.0) if kwargs.get("approximate", "none") == "none" else None
    return None


def next_activation(modules: list[Any], start: int) -> tuple[Activation, int] | None:
    """The first from `start` on that is no `Identity`, if it is an activation, and the place after it."""
    for place in range(start, len(modules)):
        if not is_identity(modules[place]):
            found = _of_module(modules[place])
            return None if found is None else (found, place + 1)
    return None
