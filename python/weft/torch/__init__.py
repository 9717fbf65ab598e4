"""Drop-in norms, and ops of your own, for PyTorch 2.10 and later."""

import torch

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"weft.torch needs PyTorch 2.10 or later, not {torch.__version__}")

from weft.torch import _collectives, _stored_operators  # noqa: F401 (they register operators)
from weft.torch._convert import convert, revert
from weft.torch._elementwise import elementwise
from weft.torch._extension import extension_kwargs
from weft.torch._functional import (
    add_layer_norm,
    add_rms_norm,
    batch_norm,
    batch_norm_add_relu,
    batch_norm_relu,
    group_norm,
    group_norm_silu,
    instance_norm,
    layer_norm,
    rms_norm,
)
from weft.torch._modules import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    GroupNorm,
    InstanceNorm1d,
    InstanceNorm2d,
    InstanceNorm3d,
    LayerNorm,
    RMSNorm,
    SyncBatchNorm,
)
from weft.torch._operators import disable, enable
from weft.torch._swapping import register_norm

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "RMSNorm",
    "SyncBatchNorm",
    "add_layer_norm",
    "add_rms_norm",
    "batch_norm",
    "batch_norm_add_relu",
    "batch_norm_relu",
    "convert",
    "disable",
    "elementwise",
    "enable",
    "extension_kwargs",
    "group_norm",
    "group_norm_silu",
    "instance_norm",
    "layer_norm",
    "register_norm",
    "revert",
    "rms_norm",
]
