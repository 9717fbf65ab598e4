"""Builds swiglu.cu against the installed weft package, and runs it. It needs a PyTorch with CUDA."""

from pathlib import Path

import torch
from torch.utils import cpp_extension

import weft.torch

source = Path(__file__).with_suffix(".cu")
cpp_extension.load("swiglu", [str(source)], is_python_module=False, **weft.torch.extension_kwargs())

gate, up = torch.randn(4, 2, 3, device="cuda").unbind(1)
print(torch.ops.mine.swiglu(gate, up))
