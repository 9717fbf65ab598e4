"""Importing this module loads the operators in C++, and builds them first if it must.

It is an import because Python then does it once for all threads, and `torch.compile` runs it instead of tracing it.
"""

import warnings
from pathlib import Path
from types import ModuleType

import torch

from weft._native import _kernel_table
from weft.torch import _build


def _started() -> ModuleType | None:
    try:
        module = _build.load(Path(__file__).parents[1])
    except Exception as failure:
        warnings.warn(
            "weft.torch runs PyTorch's own norms, since it could not build or load its operators. Building needs g++,"
            f" ninja, setuptools and Python's headers. The cause: {failure}",
            RuntimeWarning,
            stacklevel=1,
        )
        return None
    module.start(module, _kernel_table(torch.Tensor))
    return module


module = _started()
