"""Runs another library's norm on weft, at each call for which probing has shown how."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.module import _has_any_global_hook
from torch.utils._python_dispatch import _disable_current_modes

from weft.torch import _operators
from weft.torch._activations import Activation, is_identity, next_activation
from weft.torch._checks import full_dtype
from weft.torch._operators import compiled, is_for_weft
from weft.torch._probing import Found, own_tensors, stand_in
from weft.torch._recipes import NO_ACTIVATION

_ABSENT = object()


class _Probed(NamedTuple):
    """What the functions of foreign.hpp read, in their order. Those from `axis` on are the recipe's."""

    settings: dict[str, object]  # that the class's own code reads
    absent: object  # stands for a setting that is not the module's own
    axis: int
    size: tuple[int, ...]
    is_layer: bool
    weight: str | None
    bias: str | None
    eps: str | float
    offset: float


class Foreign:
    """For one class, with the settings, tensors and children of the module that was probed."""

    def __init__(self, module: nn.Module, found: Found) -> None:
        recipe, own = found.recipe, vars(module)
        self.original, self.recipe, self._ranks = type(module), recipe, found.ranks
        self._forward, self._children, self._tensors = self.original.forward, [*module._modules], [*own_tensors(module)]
        followed = {"eps", "momentum"} if recipe.kind == "batch" else {recipe.eps}  # The recipe reads these.
        settings = {name: copy.copy(own[name]) if name in own else _ABSENT for name in found.read - followed}
        operands = recipe.weight, recipe.bias, recipe.eps, recipe.offset
        self._probed = _Probed(settings, _ABSENT, recipe.axis, recipe.size, recipe.kind == "layer", *operands)
        self._dtypes: dict[bytes, torch.dtype | None] = {}  # by signature
        self._direct: set[bytes] = set()  # the signatures for which the operator alone gives the result

    def result_dtype(self, module: nn.Module, x: Any) -> torch.dtype | None:
        """That of the class's own result, or None if the call is for the class's own code. It is not for compilers."""
        if (operators := _operators.loaded) is None and (not is_for_weft(x) or (operators := compiled()) is None):
            return None
        own = module.__dict__
        if self.original.forward is not self._forward or [*own["_modules"]] != self._children:
            return None
        if (signature := operators.foreign_signature(x, _operators.on_host, own, self._probed)) is None:
            return None
        try:
            return self._dtypes[signature]
        except KeyError:
            pass
        try:
            return self._dtypes.setdefault(signature, self._find_dtype(module, x, signature))
        except Exception:  # The class's own code will raise it again, with the real input.
            return None

    def _find_dtype(self, module: nn.Module, x: Tensor, signature: bytes) -> torch.dtype | None:
        if x.dim() not in self._ranks or not self.recipe.suits(x.shape) or not x.is_floating_point():
            return None
        if [*own_tensors(module)] != self._tensors:
            return None
        with torch.no_grad(), _disable_current_modes():  # A mode that records ops must see the same in each call.
            small = torch.zeros(self.recipe.shape_of_rank(x.dim()), dtype=x.dtype, device=x.device)
            dtype: torch.dtype = self._forward(stand_in(module, self.original, torch.clone, nn.Identity), small).dtype
            if not suits_weft(small.to(torch.promote_types(x.dtype, dtype)), module):
                return None
            # The operator follows autocast, and so may widen its input just as the class does.
            if self.recipe.is_by_rows and not self.recipe.keeps_order and not self._children:
                y = _operators.loaded.foreign_norm(small, _operators.on_host, vars(module), self._probed, {signature})
                if y is not None and y.dtype is dtype:
                    self._direct.add(signature)
        return dtype

    def can_fuse(self, module: nn.Module, x: Any) -> bool:
        if self.recipe.is_by_rows or not all(map(is_identity, module._modules.values())):
            return False
        return self.result_dtype(module, x) is not None

    def fused(
        self, module: nn.Module, x: Tensor, dtype: torch.dtype, last: Activation, residual: Tensor | None = None
    ) -> Tensor | None:
        """The norm without its children. It computes in the wider of the input's dtype and the result's."""
        if dtype is not x.dtype:  # `float` takes a third of the time of `promote_types` and `to`.
            x = x.double() if torch.float64 in (dtype, x.dtype) else x.float()
        if dtype.itemsize == 2 and self.recipe.kind != "batch":
            with torch._C._DisableAutocast():
                y = self.recipe.run(module, x, last, residual)
        else:
            y = self.recipe.run(module, x, last, residual)
        return y if y is None or y.dtype is dtype else y.to(dtype)

    def taken_in(self, module: nn.Module) -> tuple[Activation, int]:
        """The activation among its children that the norm takes in, and the first child that is left to call."""
        if self.recipe.is_by_rows or _has_any_global_hook():
            return NO_ACTIVATION, 0
        return next_activation(list(module._modules.values()), 0) or (NO_ACTIVATION, 0)

    def forward(self, module: nn.Module, x: Any) -> Any:
        if (known := len(self._direct)) and self.original.forward is self._forward:
            y = _operators.loaded.foreign_norm(x, _operators.on_host, module.__dict__, self._probed, self._direct)
            if y is not None:
                return y
        if (dtype := self.result_dtype(module, x)) is None:
            return self.original.forward(module, x)
        if len(self._direct) > known:  # The first call runs the same ops as the later ones.
            return self.forward(module, x)
        last, start = self.taken_in(module) if self._children else (NO_ACTIVATION, 0)
        if (y := self.fused(module, x, dtype, last)) is None:
            return self._forward(module, x)
        children: Any = module._modules
        for name in self._children[start:]:
            y = children[name](y)
        return y


def suits_weft(x: Tensor, module: nn.Module) -> bool:
    """Whether the dtypes of the module's tensors go with that of x."""
    taken = x.dtype, full_dtype(x)
    tensors = (*module._parameters.values(), *module._buffers.values())
    return all(one is None or one.dtype in taken or not one.is_floating_point() for one in tensors)


def foreign_of(module: object) -> Foreign | None:
    found: Foreign | None = vars(type(module)).get("_weft_foreign")
    return found
