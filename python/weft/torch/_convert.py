"""Swaps a model's norms for weft's."""

import logging
from typing import TypeVar

from torch import nn

from weft.torch._fusion import fuse_children, unfuse
from weft.torch._modules import REPLACEMENTS

M = TypeVar("M", bound=nn.Module)


def convert(model: M, fuse: bool = False) -> M:
    """Makes each of PyTorch's norms in `model` weft's, in place, and returns the model.

    Parameters, buffers, hooks and `state_dict` keys stay. With `fuse`, a batch norm also takes in the ReLU, or the add
    and the ReLU, behind it. The logger "weft" names each norm that was left, and why.
    """
    left: list[str] = []
    for name, module in model.named_modules():
        if type(module) in REPLACEMENTS:
            module.__class__ = REPLACEMENTS[type(module)]
        elif isinstance(module, tuple(REPLACEMENTS)) and not isinstance(module, tuple(REPLACEMENTS.values())):
            left.append(f"{name or 'the model'} is not swapped: {type(module).__name__} is a subclass")
    if fuse:
        for name, module in model.named_modules():
            prefix = f"{name}." if name else ""
            left += [f"{prefix}{child} is not fused: {reason}" for child, reason in fuse_children(module).items()]
    if left:
        logging.getLogger("weft").warning("weft.torch.convert:\n  %s", "\n  ".join(left))
    return model


def revert(model: M) -> M:
    """Undoes `convert` in place, and returns the model. Tools that match exact classes need it."""
    originals = {ours: theirs for theirs, ours in REPLACEMENTS.items()}
    for module in model.modules():
        unfuse(module)
        if type(module) in originals:
            module.__class__ = originals[type(module)]
    return model
