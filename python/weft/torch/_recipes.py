"""What another library's norm computes, and how weft computes the same from that module's own attributes."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from torch import Tensor

from weft.torch import _rule
from weft.torch._activations import Activation
from weft.torch._modules import batch_norm_of, member

Kind = Literal["layer", "rms", "group", "batch", "frozen"]
NO_ACTIVATION: Activation = ("none", 0.0)
STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


@cache
def _channels_to_the_end(rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The orders there and back. `movedim` would work them out at each call."""
    return (0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))


@dataclass(frozen=True)
class Recipe:
    """The strings name the module's attributes, which are read at each call."""

    kind: Kind
    weight: str | None
    bias: str | None
    eps: str | float
    size: tuple[int, ...]  # the channels, or the extents that a layer or RMS norm reduces
    axis: int = 1  # of those, or -1 for the last
    offset: float = 0.0  # that is added to the weight
    keeps_order: bool = False  # a layer or RMS norm's result has its input's order in memory, and is not row-major

    @property
    def is_by_rows(self) -> bool:
        return self.kind in ("layer", "rms")

    def suits(self, shape: tuple[int, ...]) -> bool:
        if len(self.size) == 1:  # Slicing a shape takes longer.
            return len(shape) > 1 and shape[self.axis] == self.size[0]
        return shape[-len(self.size) :] == self.size

    def shape_of_rank(self, rank: int) -> list[int]:
        """Of a small input."""
        others = [3, 4, 2, 5][: rank - len(self.size)]
        return [others[0], *self.size, *others[1:]] if self.axis == 1 else [*others, *self.size]

    def uses(self, tensor: str) -> bool:
        return tensor in (self.weight, self.bias) or (self.kind in ("batch", "frozen") and tensor in STATISTICS)

    def run(
        self, module: Any, x: Tensor, last: Activation = NO_ACTIVATION, residual: Tensor | None = None
    ) -> Tensor | None:
        """Only a batch norm takes a residual, and no norm by rows an activation. None leaves x to the module."""
        if self.kind == "batch":
            return batch_norm_of(module, x, residual, last, "", True)
        weight = None if self.weight is None else member(module, module._parameters, self.weight)
        bias = None if self.bias is None else member(module, module._parameters, self.bias)
        eps = getattr(module, self.eps) if isinstance(self.eps, str) else self.eps
        if self.kind == "frozen":
            statistics = module.running_mean, module.running_var
            return _rule.batch_norm(x, weight, bias, residual, *statistics, False, 0.0, eps, *last, keeps_output=True)
        if self.kind == "group":
            return _rule.run("group_norm", (x, module.num_groups, weight, bias, eps, *last), eps)
        if self.axis == -1 and not self.keeps_order:
            return self._by_rows(x, weight, bias, eps)
        if self.axis == -1:
            return self._in_order(x, weight, bias, eps)
        there, back = _channels_to_the_end(x.dim())
        y = self._in_order(x.permute(there), weight, bias, eps)
        return None if y is None else y.permute(back)

    def _in_order(self, x: Tensor, *rest: Any) -> Tensor | None:
        if not self.keeps_order or x.is_contiguous():
            return self._by_rows(x, *rest)
        if x.stride(-1) != 1 or len(self.size) > 1 or 0 in x.stride():
            return None
        order = [*sorted(range(x.dim() - 1), key=x.stride, reverse=True), x.dim() - 1]
        return self._by_rows(x.permute(order), *rest).permute([order.index(axis) for axis in range(x.dim())])

    def _by_rows(self, x: Tensor, weight: Any, bias: Any, eps: float) -> Tensor:
        if self.kind == "layer":
            return _rule.run("layer_norm", (x, self.size, weight, bias, eps, self.offset), eps)
        return _rule.run("rms_norm", (x, self.size, weight, eps, self.offset), eps)
