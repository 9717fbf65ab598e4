"""Who runs a call: weft's operators, or where they cannot, PyTorch."""

from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.overrides import has_torch_function

PLAIN = (Tensor, nn.Parameter)

# PyTorch is faster on the CPU. The tests set this, to send CPU tensors through the operators to the host executor.
on_host = False

# The extension module, once a call has needed it. Its functions are the operators, for eager calls.
loaded: Any = None


def compiled() -> Any:
    """The extension module, or None if it cannot be built."""
    global loaded
    from weft.torch import _compiled

    if not is_dynamo_compiling():
        loaded = _compiled.module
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


def is_watched(arguments: tuple[object, ...]) -> bool:
    """Whether the call must be an operator's: for `torch.compile`, or a mode such as `with torch.device(...)`."""
    return (is_compiling() or has_torch_function(arguments)) and not _are_for_pytorch(arguments)


def enable() -> None:
    """Puts weft's kernels behind PyTorch's own batch, layer, RMS, group and instance norm for CUDA tensors.

    It holds for every model and thread of this process, until `disable`. Only speed and rounding change. Call either
    function while no other thread runs a norm.
    """
    if (on_host or torch.version.cuda) and compiled() is not None:
        loaded.enable(on_host)


def disable() -> None:
    """Gives PyTorch's norms their own kernels back. A graph that was recorded before can still run its backward."""
    if loaded is not None:
        loaded.disable()
