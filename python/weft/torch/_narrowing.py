"""Keeps a fused norm in 16 bits, where autocast would widen it only for the next layer to round it again.

The kernels compute in fp32 and round once either way. So the result is the same, for a fifth of the bytes moved.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from weft.torch._activations import is_identity, is_unwatched
from weft.torch._between import count_uses, target_of
from weft.torch._foreign import suits_weft

# Autocast rounds their input.
ROUNDING = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d, nn.Linear)
_DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)


def _passes_on(layer: Any) -> bool:
    is_idle = type(layer) in _DROPOUTS and (layer.p == 0 or not layer.training)
    return is_identity(layer) or (is_idle and is_unwatched(layer))


def can_narrow(norm: nn.Module, x: Tensor, layers: Iterable[Any]) -> bool:
    """The result of the norm and its activation goes through `layers` in turn, and nowhere else."""
    device = "cuda" if x.is_cuda else "cpu"
    if not torch.is_autocast_enabled(device) or x.dtype is not torch.get_autocast_dtype(device):
        return False
    user: Any = next((layer for layer in layers if not _passes_on(layer)), None)
    return type(user) in ROUNDING and is_unwatched(user) and suits_weft(x, norm)


def layers_after(
    node: ast.expr,
    block: list[ast.stmt],
    place: int,
    layer_of: Callable[[ast.expr], str | None],
    is_read_later: Callable[[str, int], bool],
) -> Iterator[str]:
    """The names of the layers through which a node of `block[place]` goes in turn, with nothing else in between.

    `layer_of` gives the name if an expression is one of the module's layers, and `is_read_later` whether the value that
    a variable has before a statement could be read after it.
    """
    while True:
        statement = block[place]
        calls = (one for one in ast.walk(statement) if isinstance(one, ast.Call) and not one.keywords)
        if (call := next((one for one in calls if one.args == [node]), None)) is not None:
            if (layer := layer_of(call.func)) is None:
                return
            yield layer
            node = call
            continue
        name, place = target_of(statement), place + 1
        if name is None or getattr(statement, "value", None) is not node or place == len(block):
            return
        value = block[place].value if isinstance(block[place], ast.Assign | ast.Return) else None  # type: ignore[attr-defined]
        while isinstance(value, ast.Call) and len(value.args) == 1 and layer_of(value.func) is not None:
            value = value.args[0]
        is_only_use = count_uses(name, [block[place]]) == 1 and not is_read_later(name, place)
        if not (isinstance(value, ast.Name) and value.id == name and is_only_use):
            return
        node = value
