"""Swaps a model's norms for weft's."""

import logging
from typing import TypeVar

from torch import nn

from weft.torch import _swapping
from weft.torch._foreign import foreign_of
from weft.torch._fusion import fuse_children, unfuse
from weft.torch._modules import LAZY, REPLACEMENTS
from weft.torch._recipes import NO_ACTIVATION

M = TypeVar("M", bound=nn.Module)

_logger = logging.getLogger("weft")
_ORIGINALS = {ours: theirs for theirs, ours in REPLACEMENTS.items()}


def _swap(module: nn.Module) -> str | None:
    """Returns the reason if it leaves the norm as it is."""
    if _swapping.is_registered(module):
        return _swapping.swap(module)
    if type(module) in REPLACEMENTS:
        module.__class__ = REPLACEMENTS[type(module)]
    elif type(module) in LAZY:
        vars(module)["cls_to_become"] = LAZY[type(module)]
    else:
        return None if isinstance(module, tuple(_ORIGINALS)) else _swapping.swap(module)
    vars(module)["_weft_converted"] = True
    return None


def _has_fused_its_own(module: nn.Module) -> bool:
    how = foreign_of(module)
    return how is not None and how.taken_in(module)[0] != NO_ACTIVATION


def convert(model: M, fuse: bool = False) -> M:
    """Makes each norm in `model` run on weft, in place, and returns the model.

    It takes PyTorch's norms, other classes that compute the same, and those given to `register_norm`. Parameters,
    buffers, hooks and `state_dict` keys stay. With `fuse`, a batch, group or instance norm also takes in the activation
    behind it, and a batch norm an add. The logger "weft" gives the counts, and at level DEBUG the reasons.
    """
    swapped = left = 0
    for name, module in model.named_modules():
        _swapping.unswap(module)
        if not (type(module) in LAZY or _swapping.may_be_a_norm(module)):
            continue
        if (reason := _swap(module)) is None:
            swapped += 1
        else:
            left += _swapping.is_called_a_norm(module)
            _logger.debug("%s is not swapped: %s", name or "the model", reason)
    fused = set(filter(_has_fused_its_own, model.modules()))
    for name, module in model.named_modules() if fuse else ():
        for child, reason in fuse_children(module).items():
            if reason is None:
                fused.add(module.get_submodule(child))
            elif module.get_submodule(child) not in fused:
                _logger.debug("%s is not fused: %s", f"{name}.{child}" if name else child, reason)
    level = logging.WARNING if left > 0 or swapped == 0 else logging.INFO
    _logger.log(level, "weft.torch.convert: %d norms swapped, %d of them fused, %d left", swapped, len(fused), left)
    return model


def revert(model: M) -> M:
    """Undoes `convert` in place, and returns the model. Tools that match exact classes need it."""
    for module in model.modules():
        unfuse(module)
        _swapping.unswap(module)
        vars(module).pop("_weft_converted", None)
        if vars(module).get("cls_to_become") in _ORIGINALS:
            del vars(module)["cls_to_become"]
        if type(module) in _ORIGINALS:
            module.__class__ = _ORIGINALS[type(module)]
    return model
