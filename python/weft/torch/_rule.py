"""The one rule: weft runs a call if it can, and else PyTorch does. What neither can run gets weft's error."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling

from weft.torch import _checks, _operators, _pytorch
from weft.torch._checks import Maybe
from weft.torch._operators import PLAIN, is_for_weft

_REFUSALS = (RuntimeError, ValueError, TypeError, IndexError, ZeroDivisionError)


def _explain(refusal: Exception, name: str, arguments: tuple[Any, ...]) -> bool:
    """Raises weft's error for bad arguments. Returns whether they are known to be good, as a subclass's are not."""
    x = arguments[0]
    if type(x) not in PLAIN or x.is_nested or isinstance(refusal, torch.OutOfMemoryError):
        return False
    try:
        getattr(_checks, name)(*arguments)
    except (_checks.BadValueError, _checks.BadTypeError) as cause:
        raise cause from None
    return True


def _by_weft(name: str, arguments: tuple[Any, ...], eps: float | None, momentum: float) -> Any:
    """The operator's result. None if it cannot, and then nothing has been written."""
    y = None
    try:
        if not is_dynamo_compiling() and (module := _operators.loaded or _operators.compiled()) is not None:
            y = getattr(module, name)(*arguments)
        if y is None and _operators.is_watched(arguments) and _operators.compiled() is not None:
            y = getattr(torch.ops.weft, name)(*arguments)
    except _REFUSALS as refusal:
        _checks.scalars(name, eps, momentum)
        _explain(refusal, name, arguments)
        raise
    return y


def by_pytorch(name: str, arguments: tuple[Any, ...]) -> Tensor:
    norm = getattr(_pytorch, name)
    try:
        y: Tensor = norm(*arguments)
    except _REFUSALS as refusal:
        if not _explain(refusal, name, arguments):
            raise
        y = norm(*arguments, widens=True)
    return y


def run(name: str, arguments: tuple[Any, ...], eps: float | None, momentum: float = 0.0) -> Tensor:
    """`arguments` are those of the operator `name`."""
    y: Maybe = _by_weft(name, arguments, eps, momentum) if is_for_weft(arguments[0]) else None
    if y is not None:
        return y
    _checks.scalars(name, eps, momentum)
    return by_pytorch(name, arguments)


def _is_like(residual: Tensor, x: Tensor) -> bool:
    return residual.shape == x.shape and residual.dtype == x.dtype and residual.device == x.device


def add_and_run(name: str, x: Tensor, residual: Any, rest: tuple[Any, ...], eps: float | None) -> tuple[Tensor, Tensor]:
    """The norm `name` of x + residual, and that sum."""
    if is_for_weft(x) and type(residual) in PLAIN and not residual.is_nested and _is_like(residual, x):
        both: tuple[Tensor, Tensor] | None = _by_weft(f"add_{name}", (x, residual, *rest), eps, 0.0)
        if both is not None:
            return both
    _checks.residual(f"add_{name}", x, residual)
    total = x + residual
    return run(name, (total, *rest), eps), total


def batch_norm(
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    residual: Any,
    mean: Maybe,
    var: Maybe,
    training: bool,
    momentum: float | Tensor,
    eps: float,
    activation: str,
    slope: float = 0.0,
    group: str = "",
    batches: Maybe = None,
    keeps_output: bool = False,
) -> Maybe:
    """With a `group` it gives None where weft cannot run the call, since PyTorch has only a module for that.

    `batches` gains 1, unless the call fails. With `keeps_output`, backward reads a ReLU's signs from the result, as
    PyTorch's own ReLU does, and no mask is made.
    """
    later = None
    if residual is not None and not (
        type(x) in PLAIN and type(residual) in PLAIN and _is_like(residual, x) and activation in ("none", "relu")
    ):
        _checks.residual("batch_norm", x, residual)
        later, residual = residual, None
    number, tensor = (0.0, momentum) if isinstance(momentum, Tensor) else (momentum, None)
    fused = activation if later is None else "none"
    arguments = (
        x,
        weight,
        bias,
        residual,
        mean,
        var,
        bool(training),
        number,
        tensor,
        batches,
        eps,
        fused,
        slope,
        group,
        keeps_output,
    )
    if not group:
        y = run("batch_norm", arguments, eps, number)
    elif type(x) in PLAIN and (shared := _by_weft("batch_norm", arguments, eps, number)) is not None:
        y = shared
    else:
        _checks.scalars("batch_norm", eps, number)
        if type(x) in PLAIN and not is_compiling():
            _checks.batch_norm(*arguments)
        return None
    return y if later is None else _pytorch.activated(y + later, activation, slope)
