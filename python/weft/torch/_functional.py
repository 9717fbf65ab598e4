"""The norms with the signatures of `torch.nn.functional`, and their fused forms."""

from collections.abc import Callable, Sequence
from typing import cast

from torch import Tensor
from torch.nn import functional

from weft.torch import _checks, _pytorch, _rule
from weft.torch._operators import PLAIN, is_for_weft

_batch_norm = cast(Callable[..., Tensor], _rule.batch_norm)  # It gives None only across ranks.


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    activation: str | None = None,
    negative_slope: float = 0.01,
) -> Tensor:
    """As `torch.nn.functional.batch_norm`, and then the function of `torch.nn.functional` that `activation` names."""
    last = _checks.activation("batch_norm", activation, negative_slope)
    return _batch_norm(input, weight, bias, None, running_mean, running_var, training, momentum, eps, *last)


def batch_norm_relu(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`relu(batch_norm(input, ...))` in one op."""
    return _batch_norm(input, weight, bias, None, running_mean, running_var, training, momentum, eps, "relu")


def batch_norm_add_relu(
    input: Tensor,
    residual: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """`relu(batch_norm(input, ...) + residual)`, in one op if the residual has the input's shape and dtype."""
    return _batch_norm(input, weight, bias, residual, running_mean, running_var, training, momentum, eps, "relu")


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    weight_offset: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.layer_norm`. It scales by `weight_offset + weight`."""
    return _rule.run("layer_norm", (input, normalized_shape, weight, bias, eps, weight_offset), eps)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    weight_offset: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.rms_norm`. It scales by `weight_offset + weight`."""
    return _rule.run("rms_norm", (input, normalized_shape, weight, eps, weight_offset), eps)


def add_layer_norm(
    input: Tensor,
    residual: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    weight_offset: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """`layer_norm(input + residual, ...)` and that sum, in one op if the two have the same shape and dtype."""
    return _rule.add_and_run("layer_norm", input, residual, (normalized_shape, weight, bias, eps, weight_offset), eps)


def add_rms_norm(
    input: Tensor,
    residual: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    weight_offset: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """`rms_norm(input + residual, ...)` and that sum, in one op if the two have the same shape and dtype."""
    return _rule.add_and_run("rms_norm", input, residual, (normalized_shape, weight, eps, weight_offset), eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: str | None = None,
    negative_slope: float = 0.01,
) -> Tensor:
    """As `torch.nn.functional.group_norm`, and then an activation as in `batch_norm`."""
    last = _checks.activation("group_norm", activation, negative_slope)
    return _rule.run("group_norm", (input, num_groups, weight, bias, eps, *last), eps)


def group_norm_silu(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """`silu(group_norm(input, ...))` in one op."""
    return _rule.run("group_norm", (input, num_groups, weight, bias, eps, "silu", 0.0), eps)


def _tracking(
    x: Tensor,
    mean: Tensor,
    var: Tensor,
    vectors: Sequence[Tensor | None],
    momentum: float,
    eps: float,
    last: tuple[str, float],
) -> Tensor:
    """A batch norm in which each sample has channels of its own, so that the kernel blends their statistics."""
    samples = x.shape[0]
    each_mean, each_var = (one.to(_checks.full_dtype(x)).repeat(samples) for one in (mean, var))
    weight, bias = (None if one is None else one.repeat(samples) for one in vectors)
    y = _batch_norm(
        x.contiguous().flatten(0, 1)[None], weight, bias, None, each_mean, each_var, True, momentum, eps, *last
    )
    for running, each in ((mean, each_mean), (var, each_var)):
        running.copy_(each.view(samples, -1).mean(0))
    return _pytorch.in_layout_of(x, y.view(x.shape))


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    activation: str | None = None,
    negative_slope: float = 0.01,
) -> Tensor:
    """As `torch.nn.functional.instance_norm`, and then an activation as in `batch_norm`."""
    last = _checks.activation("instance_norm", activation, negative_slope)
    is_plain = type(input) in PLAIN
    if not use_input_stats:
        if not is_plain:
            y = functional.instance_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
            return _pytorch.activated(y, *last)
        y = _batch_norm(input, weight, bias, None, running_mean, running_var, False, momentum, eps, *last)
        return y if _pytorch.is_channels_last(input) else y.contiguous()
    arguments = (input, weight, bias, eps, *last)
    if running_mean is None and running_var is None:
        return _rule.run("instance_norm", arguments, eps, momentum)
    _checks.scalars("instance_norm", eps, momentum)
    if is_plain:
        _checks.instance_norm(*arguments, running_mean, running_var)
        if input.numel() == 0:  # PyTorch would make the running statistics NaN.
            return _rule.run("instance_norm", arguments, eps)
    if is_for_weft(input) and running_mean is not None and running_var is not None:
        return _tracking(input, running_mean, running_var, (weight, bias), momentum, eps, last)
    return _rule.by_pytorch("instance_norm", (*arguments, running_mean, running_var, momentum))
