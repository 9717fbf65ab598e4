"""Runs another library's norm on weft, at each call for which probing has shown how."""

import copy
from itertools import repeat
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import _has_any_global_hook
from torch.utils._python_dispatch import _disable_current_modes

from weft.torch._activations import Activation, is_identity, next_activation
from weft.torch._checks import full_dtype
from weft.torch._operators import PLAIN, is_for_weft
from weft.torch._probing import Found, own_tensors, stand_in
from weft.torch._recipes import NO_ACTIVATION

_ABSENT = object()
_ABSENCES = repeat(_ABSENT)


class Foreign:
    """For one class, with the settings, tensors and children of the module that was probed."""

    def __init__(self, module: nn.Module, found: Found) -> None:
        self.original, self.recipe, self._ranks = type(module), found.recipe, found.ranks
        self._forward, self._children, self._tensors = self.original.forward, [*module._modules], [*own_tensors(module)]
        followed = {"eps", "momentum"} if self.recipe.kind == "batch" else {self.recipe.eps}  # The recipe reads these.
        self._names = list(found.read - followed)
        self._settings = [copy.copy(vars(module)[name]) if name in vars(module) else _ABSENT for name in self._names]
        self._dtypes: dict[object, torch.dtype | None] = {}

    def result_dtype(self, module: nn.Module, x: Any) -> torch.dtype | None:
        """That of the class's own result, or None if the call is for the class's own code. It is not for compilers."""
        if not is_for_weft(x) or torch._C._is_tracing() or not self.recipe.suits(shape := x.shape):
            return None
        own = module.__dict__
        if [*map(own.get, self._names, _ABSENCES)] != self._settings:
            return None
        if self.original.forward is not self._forward or [*own["_modules"]] != self._children:
            return None
        tensors = (*own["_parameters"].values(), *own["_buffers"].values())
        device = "cuda" if x.is_cuda else "cpu"
        cast = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device)
        types = [one.dtype if type(one) in PLAIN else type(one) for one in tensors]
        key = device, cast, own["training"], len(shape), x.dtype, *types
        try:
            return self._dtypes[key]
        except KeyError:
            pass
        try:
            return self._dtypes.setdefault(key, self._ask_for_dtype(module, x))
        except Exception:  # The class's own code will raise it again, with the real input.
            return None

    def _ask_for_dtype(self, module: nn.Module, x: Tensor) -> torch.dtype | None:
        tensors = own_tensors(module)
        if x.dim() not in self._ranks or not x.is_floating_point() or [*tensors] != self._tensors:
            return None
        if any(type(one) not in PLAIN for one in tensors.values()):
            return None
        with torch.no_grad(), _disable_current_modes():  # A mode that records ops must see the same in each call.
            small = torch.zeros(self.recipe.shape_of_rank(x.dim()), dtype=x.dtype, device=x.device)
            y = self._forward(stand_in(module, self.original, torch.clone, nn.Identity), small)
        wide = y.to(torch.promote_types(x.dtype, y.dtype))
        return y.dtype if suits_weft(wide, module) else None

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
        if (dtype := self.result_dtype(module, x)) is None:
            return self.original.forward(module, x)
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
