"""What the ranks of a synchronized batch norm exchange. The operators in C++ call these between their kernels."""

from typing import Any

import torch
from torch import Tensor, distributed

_library = torch.library.Library("weft", "FRAGMENT")


def _group_named(name: Any) -> Any:
    """An operator, and so a compiled graph, can hold only a group's name."""
    return distributed.distributed_c10d._resolve_process_group(name)  # type: ignore[attr-defined, unused-ignore]


def all_gather(local: Tensor, name: str) -> Tensor:
    group = _group_named(name)
    gathered = local.new_empty((group.size(), *local.shape))
    distributed.all_gather_into_tensor(gathered.flatten(0, 1), local, group)
    return gathered


def all_sum(local: Tensor, name: str) -> Tensor:
    totals = local.clone()
    distributed.all_reduce(totals, group=_group_named(name))
    return totals


for _collective in (all_gather, all_sum):
    _library.define(f"_{_collective.__name__}(Tensor local, str group) -> Tensor")
    _library.impl(f"_{_collective.__name__}", _collective, "CompositeExplicitAutograd")
