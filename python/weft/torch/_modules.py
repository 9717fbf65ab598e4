"""The norms as modules. Each is PyTorch's class with another `forward`, and has no state of its own."""

from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor, distributed, fx, nn
from torch.compiler import is_dynamo_compiling
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.instancenorm import _InstanceNorm

from weft.torch import _checks, _functional, _operators, _pytorch, _rule


def has_hooks(module: nn.Module) -> bool:
    return bool(
        module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks
    )


def member(module: nn.Module, table: Mapping[str, Tensor | None], name: str) -> Tensor | None:
    """`getattr` searches everywhere else first, which takes a microsecond."""
    return table[name] if name in table else getattr(module, name)


def _as_leaf(module: nn.Module, x: fx.Proxy, **keywords: object) -> Tensor | None:
    """torch.fx keeps a call of one of PyTorch's modules whole, so that it follows `eval()`. This does so for weft's.

    It gives None for the module that is itself being traced.
    """
    if not isinstance(x.tracer, fx.Tracer) or not (path := x.tracer.path_of_module(module)):
        return None
    given = {name: value for name, value in keywords.items() if value is not None and value is not False}
    if "activation" not in given:
        given.pop("negative_slope", None)
    if has_hooks(module):  # What they do is in the graph already.
        return cast(Tensor, x.tracer.create_proxy("call_method", "forward", (module, x), given))
    return cast(Tensor, x.tracer.create_proxy("call_module", path, (x,), given))


def _is_for_compiler(x: Tensor, module: Any) -> bool:
    """Under `torch.compile` a norm that `convert` swapped is PyTorch's again, where that takes the call as well.

    The compiler fuses a norm with its neighbours and chooses layouts, which an operator of weft's would prevent.
    """
    if not getattr(module, "_weft_converted", False) or (isinstance(module, nn.SyncBatchNorm) and module.training):
        return False
    if "weight" not in module._parameters:  # A parametrization, or pruning, has moved it.
        tensors = [*module.parameters(), *module.buffers()]
    else:  # Those two would double the guards that a compiled model checks at each call.
        tensors = [module._parameters.get("weight"), module._parameters.get("bias")]
        tensors += [module._buffers.get("running_mean"), module._buffers.get("running_var")]
    dtypes = {one.dtype for one in tensors if one is not None and one.is_floating_point()}
    takes_fp32 = isinstance(module, _BatchNorm) or torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")
    return dtypes <= {x.dtype} or (takes_fp32 and dtypes == {_checks.full_dtype(x)})


def _one_of(op: str, flag: str, activation: str | None) -> str:
    if activation not in (None, flag):
        raise _checks.BadValueError(f"weft::{op}: {flag}=True, but activation is {activation!r}")
    return flag


def batch_norm_of(
    module: _BatchNorm, input: Tensor, residual: Tensor | None, last: tuple[str, float], group: str, is_converted: bool
) -> Tensor | None:
    """What PyTorch's module does with its settings. It gives None only with a `group`.

    A call that `is_converted` stands for a model's own ops. No compiler sees it, so it can try the operator at once.
    """
    momentum: float | Tensor = 0.0 if module.momentum is None else module.momentum
    parameters, buffers = module._parameters, module._buffers
    try:
        weight, bias = parameters["weight"], parameters["bias"]
        mean, var, count = buffers["running_mean"], buffers["running_var"], buffers["num_batches_tracked"]
    except KeyError:  # A parametrization, or pruning, has moved one.
        weight, bias = module.weight, module.bias
        mean, var, count = module.running_mean, module.running_var, getattr(module, "num_batches_tracked", None)
    training, batches = module.training or (mean is None and var is None), None
    if module.training and not module.track_running_stats:
        mean = var = None
    elif module.training:
        batches = count
        if batches is not None and module.momentum is None:
            momentum = (batches.to(_checks.full_dtype(input)) + 1).reciprocal()
    is_direct = is_converted and not group and type(momentum) is float and (input.is_cuda or _operators.on_host)
    if is_direct and (operators := _operators.loaded) is not None:
        y: Tensor | None = operators.batch_norm(
            input, weight, bias, residual, mean, var, training, momentum, None, batches, module.eps, *last, "", True
        )
        if y is not None:
            return y
    return _rule.batch_norm(
        input, weight, bias, residual, mean, var, training, momentum, module.eps, *last, group, batches, is_converted
    )


class _FusableBatchNorm(_BatchNorm):
    def forward(
        self,
        input: Tensor,
        *,
        residual: Tensor | None = None,
        relu: bool = False,
        activation: str | None = None,
        negative_slope: float = 0.01,
    ) -> Tensor:
        """Adds the residual and applies the activation in the same op. `relu=True` is `activation="relu"`.

        These are arguments and not settings, so a module that replaces this one cannot lose them in silence.
        """
        if (
            isinstance(input, fx.Proxy)
            and (
                y := _as_leaf(
                    self, input, residual=residual, relu=relu, activation=activation, negative_slope=negative_slope
                )
            )
            is not None
        ):
            return y
        name = _one_of("batch_norm", "relu", activation) if relu else activation
        is_plain = name is None and residual is None and self.momentum is not None  # None would break the graph.
        if is_dynamo_compiling() and is_plain and _is_for_compiler(input, self):
            return super().forward(input)
        return self._run_norm(input, residual, _checks.activation("batch_norm", name, negative_slope), False)

    def _run_norm(self, input: Tensor, residual: Tensor | None, last: tuple[str, float], is_converted: bool) -> Tensor:
        self._check_input_dim(input)
        y = batch_norm_of(self, input, residual, last, self._sharing_group(), is_converted)
        if y is None:
            y = super().forward(input)
            return _pytorch.activated(y if residual is None else y + residual, *last)
        return y

    def _sharing_group(self) -> str:
        """The name of the process group that shares the batch, if one does."""
        return ""


class BatchNorm1d(_FusableBatchNorm, nn.BatchNorm1d):
    """As `torch.nn.BatchNorm1d`. A call may add `residual=` and `activation=`."""


class BatchNorm2d(_FusableBatchNorm, nn.BatchNorm2d):
    """As `torch.nn.BatchNorm2d`. A call may add `residual=` and `activation=`."""


class BatchNorm3d(_FusableBatchNorm, nn.BatchNorm3d):
    """As `torch.nn.BatchNorm3d`. A call may add `residual=` and `activation=`."""


class SyncBatchNorm(_FusableBatchNorm, nn.SyncBatchNorm):
    """As `torch.nn.SyncBatchNorm`, on the CPU too. A call may add `residual=` and `activation=`."""

    def _sharing_group(self) -> str:
        if not self.training:
            return ""
        group = self.process_group
        if group is None and distributed.is_available() and distributed.is_initialized():
            group = distributed.group.WORLD
        return str(group.group_name) if group is not None and group.size() > 1 else ""

    @classmethod
    def convert_sync_batchnorm(cls, module: nn.Module, process_group: Any = None) -> nn.Module:
        """As PyTorch's, but the new modules are of this class."""
        result: nn.Module = super().convert_sync_batchnorm(module, process_group)
        for part in result.modules():
            if type(part) is nn.SyncBatchNorm:
                part.__class__ = cls
        return result


class _WeftInstanceNorm(_InstanceNorm):
    def forward(self, input: Tensor, *, activation: str | None = None, negative_slope: float = 0.01) -> Tensor:
        last: dict[str, Any] = {"activation": activation, "negative_slope": negative_slope}
        if isinstance(input, fx.Proxy) and (y := _as_leaf(self, input, **last)) is not None:
            return y
        if activation is None:
            return super().forward(input)
        self._check_input_dim(input)
        if input.dim() == self._get_no_batch_dim():
            return self._apply_instance_norm(input.unsqueeze(0), **last).squeeze(0)
        return self._apply_instance_norm(input, **last)

    def _apply_instance_norm(self, input: Tensor, **last: Any) -> Tensor:
        if is_dynamo_compiling() and not last and _is_for_compiler(input, self):
            return cast(Tensor, super()._apply_instance_norm(input))
        return _functional.instance_norm(
            input,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            use_input_stats=self.training or not self.track_running_stats,
            momentum=self.momentum or 0.0,
            eps=self.eps,
            **last,
        )


class InstanceNorm1d(_WeftInstanceNorm, nn.InstanceNorm1d):
    """As `torch.nn.InstanceNorm1d`. A call may add `activation=`."""


class InstanceNorm2d(_WeftInstanceNorm, nn.InstanceNorm2d):
    """As `torch.nn.InstanceNorm2d`. A call may add `activation=`."""


class InstanceNorm3d(_WeftInstanceNorm, nn.InstanceNorm3d):
    """As `torch.nn.InstanceNorm3d`. A call may add `activation=`."""


class LayerNorm(nn.LayerNorm):
    """As `torch.nn.LayerNorm`."""

    def forward(self, input: Tensor) -> Tensor:
        if isinstance(input, fx.Proxy) and (y := _as_leaf(self, input)) is not None:
            return y
        if is_dynamo_compiling() and _is_for_compiler(input, self):
            return super().forward(input)
        weight, bias = member(self, self._parameters, "weight"), member(self, self._parameters, "bias")
        return _functional.layer_norm(input, self.normalized_shape, weight, bias, self.eps)


class RMSNorm(nn.RMSNorm):
    """As `torch.nn.RMSNorm`."""

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(x, fx.Proxy) and (y := _as_leaf(self, x)) is not None:
            return y
        if is_dynamo_compiling() and _is_for_compiler(x, self):
            return super().forward(x)
        return _functional.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(nn.GroupNorm):
    """As `torch.nn.GroupNorm`. A call may add `activation=`. `silu=True` is `activation="silu"`."""

    def forward(
        self, input: Tensor, *, silu: bool = False, activation: str | None = None, negative_slope: float = 0.01
    ) -> Tensor:
        if (
            isinstance(input, fx.Proxy)
            and (y := _as_leaf(self, input, silu=silu, activation=activation, negative_slope=negative_slope))
            is not None
        ):
            return y
        name = _one_of("group_norm", "silu", activation) if silu else activation
        if is_dynamo_compiling() and name is None and _is_for_compiler(input, self):
            return super().forward(input)
        return _functional.group_norm(
            input, self.num_groups, self.weight, self.bias, self.eps, activation=name, negative_slope=negative_slope
        )


REPLACEMENTS: dict[type[nn.Module], type[nn.Module]] = {
    getattr(torch.nn, ours.__name__): ours
    for ours in (
        *(BatchNorm1d, BatchNorm2d, BatchNorm3d, SyncBatchNorm),
        *(InstanceNorm1d, InstanceNorm2d, InstanceNorm3d),
        *(LayerNorm, RMSNorm, GroupNorm),
    )
}
# What each lazy norm is to become, once it has its shape.
LAZY: dict[type[nn.Module], type[nn.Module]] = {
    getattr(torch.nn, f"Lazy{ours.__name__}"): ours
    for ours in (BatchNorm1d, BatchNorm2d, BatchNorm3d, InstanceNorm1d, InstanceNorm2d, InstanceNorm3d)
}
