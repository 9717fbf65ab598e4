"""Batch norm with its fused and synchronized forms, as an autograd function."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed
from torch.nn import functional

from weft.torch._operators import (
    IDLE,
    applier,
    differentiable_gradients,
    is_recording,
    like_if,
    needs_graph,
    operator,
    scratch,
    statistics_dtype,
)

Maybe = Tensor | None


class Settings(NamedTuple):
    training: bool
    momentum: float | Tensor
    eps: float
    relu: bool
    group: Any  # the process group that shares the batch, or None


def _process_group(group: Any) -> Any:
    """A compiled graph can hold only its name."""
    return distributed.distributed_c10d._resolve_process_group(group) if isinstance(group, str) else group  # type: ignore[arg-type, attr-defined, unused-ignore]


def _for_operator(group: Any) -> Any:
    return group.group_name if group is not None and is_recording() else group


@operator(
    "(Tensor x, Tensor? weight, Tensor? bias, Tensor? residual, Tensor? running_mean, Tensor? running_var,"
    " float? momentum, float eps, bool relu, bool saves, str? group) -> (Tensor, Tensor?, Tensor?, Tensor?, Tensor?)"
)
def batch_norm_train(
    ops: Any,
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    residual: Maybe,
    running_mean: Maybe,
    running_var: Maybe,
    momentum: float | None,
    eps: float,
    relu: bool,
    saves: bool,
    group: Any,
) -> tuple[Tensor, Maybe, Maybe, Maybe, Maybe]:
    """Returns y and the saved statistics. With no momentum it also returns the batch's, and updates nothing."""
    y = torch.empty_like(x)
    mean = invstd = batch_mean = batch_var = None
    if (saves or group is not None) and x.dim() > 1:
        mean = x.new_empty(x.shape[1], dtype=statistics_dtype(x))
        invstd = torch.empty_like(mean)
    if momentum is None and running_mean is not None and running_var is not None:
        # They start as the running ones, so that blending them in after an empty batch changes nothing.
        running_mean = batch_mean = running_mean.to(statistics_dtype(x), copy=True)
        running_var = batch_var = running_var.to(statistics_dtype(x), copy=True)
    keywords = {
        "weight": weight,
        "bias": bias,
        "running_mean": running_mean,
        "running_var": running_var,
        "save_mean": mean,
        "save_invstd": invstd,
        "momentum": 1.0 if momentum is None else momentum,
        "eps": eps,
        "residual": residual,
        "activation": "relu" if relu else None,
        "allocate": scratch,
    }
    if group is None:
        ops.batch_norm_train(x, y, **keywords)
    elif ops is not IDLE:
        group = _process_group(group)
        local = x.new_empty((3, x.shape[1]), dtype=torch.float64)
        gathered = local.new_empty((group.size(), *local.shape))
        ops.batch_norm_local_statistics(x, y, local, **keywords)
        distributed.all_gather(list(gathered.unbind()), local, group)
        ops.batch_norm_merge_statistics(x, y, gathered, **keywords)
        ops.batch_norm_apply(x, y, **keywords)
    return y, mean, invstd, batch_mean, batch_var


@operator(
    "(Tensor x, Tensor? weight, Tensor? bias, Tensor? residual, Tensor? mean, Tensor? var, float eps, bool relu)"
    " -> Tensor"
)
def batch_norm_eval(
    ops: Any, x: Tensor, weight: Maybe, bias: Maybe, residual: Maybe, mean: Maybe, var: Maybe, eps: float, relu: bool
) -> Tensor:
    y = torch.empty_like(x)
    ops.batch_norm_eval(
        x,
        y,
        weight=weight,
        bias=bias,
        running_mean=mean,
        running_var=var,
        eps=eps,
        residual=residual,
        activation="relu" if relu else None,
        allocate=scratch,
    )
    return y


@operator(
    "(Tensor x, Tensor dy, Tensor? weight, Tensor? bias, Tensor? y, Tensor mean, Tensor spread, bool training,"
    " float eps, bool relu, bool[] wanted, str? group) -> (Tensor?, Tensor?, Tensor?, Tensor?)"
)
def batch_norm_backward(
    ops: Any,
    x: Tensor,
    dy: Tensor,
    weight: Maybe,
    bias: Maybe,
    y: Maybe,
    mean: Tensor,
    spread: Tensor,
    training: bool,
    eps: float,
    relu: bool,
    wanted: tuple[bool, ...],
    group: Any,
) -> tuple[Maybe, Maybe, Maybe, Maybe]:
    """`spread` is the saved inverse deviation in training, and else the running variance."""
    dx, dw, db, dr = like_if(wanted[0], x), like_if(wanted[1], weight), like_if(wanted[2], bias), like_if(wanted[3], y)
    keywords = {
        "weight": weight,
        "save_mean" if training else "running_mean": mean,
        "save_invstd" if training else "running_var": spread,
        "grad_input": dx,
        "grad_weight": dw,
        "grad_bias": db,
        "training": training,
        "eps": eps,
        "bias": bias,
        "output": y,
        "grad_residual": dr,
        "activation": "relu" if relu else None,
        "allocate": scratch,
    }
    if group is None or dx is None:  # Only the input's gradient depends on other ranks.
        ops.batch_norm_backward(dy, x, **keywords)
    elif ops is not IDLE:
        sums = x.new_empty((3, x.shape[1]), dtype=torch.float64)
        ops.batch_norm_local_gradient_sums(dy, x, sums, **keywords)
        distributed.all_reduce(sums, group=_process_group(group))
        ops.batch_norm_apply_gradient(dy, x, sums, **keywords)
    return dx, dw, db, dr


def _forward(
    x: Tensor, weight: Maybe, bias: Maybe, residual: Maybe, mean: Maybe, var: Maybe, settings: Settings, saves: bool
) -> tuple[Tensor, Maybe, Maybe]:
    """Returns y, and the two statistics that backward needs."""
    training, momentum, eps, relu, group = settings
    if not training:
        return batch_norm_eval(x, weight, bias, residual, mean, var, eps, relu), mean, var
    # An operator in a graph may not write its inputs, and a momentum on the GPU should not be waited for.
    in_place = None if isinstance(momentum, Tensor) or is_recording() else momentum
    y, saved_mean, invstd, batch_mean, batch_var = batch_norm_train(
        x, weight, bias, residual, mean, var, in_place, eps, relu, saves, _for_operator(group)
    )
    if in_place is None:
        for running, batch in ((mean, batch_mean), (var, batch_var)):
            if running is not None and batch is not None:
                running.copy_(running + momentum * (batch - running))
    return y, saved_mean, invstd


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Maybe, bias: Maybe, residual: Maybe, mean: Maybe, var: Maybe, settings: Settings
    ) -> Tensor:
        y, mean, spread = _forward(x, weight, bias, residual, mean, var, settings, True)
        # Without a residual, ReLU's sign is found again from x.
        ctx.save_for_backward(x, weight, bias, y if settings.relu and residual is not None else None, mean, spread)
        ctx.settings = settings
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Maybe, ...]:  # type: ignore[override, unused-ignore]
        x, weight, bias, y, mean, spread = ctx.saved_tensors
        training, _, eps, relu, group = ctx.settings
        wanted = ctx.needs_input_grad[:4]
        if not torch.is_grad_enabled() or torch.compiler.is_compiling():
            dx, dw, db, dr = batch_norm_backward(
                x, dy, weight, bias, y, mean, spread, training, eps, relu, wanted, _for_operator(group)
            )
            return dx, dw, db, dy if wanted[3] and y is None else dr, None, None, None
        if group is not None:
            raise RuntimeError("weft.torch.SyncBatchNorm has no double backward, which create_graph=True asks for")

        def by_pytorch(x: Tensor, weight: Maybe, bias: Maybe) -> Tensor:
            running_mean, running_var = (None, None) if training else (mean, spread)
            result = functional.batch_norm(x, running_mean, running_var, weight, bias, training, 0.0, eps)
            return result.relu() if relu and y is None else result

        passed = dy if y is None else dy * (y > 0)
        gradients = differentiable_gradients(by_pytorch, (x, weight, bias), wanted[:3], passed)
        return *gradients, passed if wanted[3] else None, None, None, None


_apply_with_graph = applier(_BatchNorm)


def apply(
    x: Tensor, weight: Maybe, bias: Maybe, residual: Maybe, mean: Maybe, var: Maybe, settings: Settings
) -> Tensor:
    if residual is not None and (residual.shape != x.shape or residual.dtype != x.dtype or residual.device != x.device):
        total = apply(x, weight, bias, None, mean, var, settings._replace(relu=False)) + residual
        return total.relu() if settings.relu else total
    if needs_graph(weight, x, bias, residual):
        result: Tensor = _apply_with_graph(x, weight, bias, residual, mean, var, settings)
        return result
    return _forward(x, weight, bias, residual, mean, var, settings, False)[0]
