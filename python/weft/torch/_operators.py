"""Who runs a call: weft's operators, or where they cannot, PyTorch."""

from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.overrides import has_torch_function

PLAIN = (Tensor, nn.Parameter)

# PyTorch is faster on the CPU. The tests set this, to send CPU tensors through the operators to the host executor.
on_host = False

_module: Any = None


def compiled() -> Any:
    """The extension module, or None if it cannot be built."""
    from weft.torch import _compiled

    return _compiled.module


def is_for_weft(x: Any) -> bool:
    return type(x) in PLAIN and (x.is_cuda or (on_host and x.is_cpu)) and not x.is_nested


def _are_for_pytorch(arguments: tuple[object, ...]) -> bool:
    """Whether the call belongs to a subclass, or goes into a program that should run without weft."""
    if any(isinstance(one, (Tensor, fx.Proxy)) and type(one) not in PLAIN for one in arguments):
        return True
    if is_compiling():
        return torch.compiler._is_exporting_flag  # To torch.compile in PyTorch 2.11, is_exporting() is always true.
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    return get_proxy_mode() is not None


def operators_for(arguments: tuple[object, ...]) -> Any:
    """What has a function for each norm, or None. Such a function too may give None, for a call that it cannot run."""
    global _module
    if is_dynamo_compiling() or has_torch_function(arguments):
        # torch.compile, and a mode such as that of `with torch.device(...)`, must see an operator.
        return None if _are_for_pytorch(arguments) or compiled() is None else torch.ops.weft
    if _module is None:
        _module = compiled()
    return _module


def enable() -> None:
    """Puts weft's kernels behind PyTorch's own batch, layer, RMS, group and instance norm for CUDA tensors.

    It holds for every model and thread of this process, until `disable`. Only speed and rounding change. Call either
    function while no other thread runs a norm.
    """
    global _module
    if (on_host or torch.version.cuda) and (_module := compiled()) is not None:
        _module.enable(on_host)


def disable() -> None:
    """Gives PyTorch's norms their own kernels back. A graph that was recorded before can still run its backward."""
    if _module is not None:
        _module.disable()
