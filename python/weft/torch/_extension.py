"""What it takes to build a PyTorch extension against the headers and the library in this package."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch

import weft
from weft._nvcc import REQUIRED_FLAGS


def _toolkit() -> Path:
    nvcc = shutil.which("nvcc")
    home = Path(os.environ.get("CUDA_HOME") or (Path(nvcc).resolve().parent.parent if nvcc else "/usr/local/cuda"))
    for root in (home, *home.glob("targets/*")):
        if (root / "include" / "cuda_runtime_api.h").exists():
            return root
    raise RuntimeError(f"weft.torch.extension_kwargs: there is no CUDA toolkit in {home}; set CUDA_HOME")


def extension_kwargs(*, setuptools: bool = False) -> dict[str, Any]:
    """Keywords for `load` and `load_inline` of `torch.utils.cpp_extension`, or with `setuptools` for `CUDAExtension`.

    They name the CUDA toolkit too, which weft needs even where PyTorch or the extension has no CUDA source.
    """
    package, toolkit = Path(weft.__file__).parent, _toolkit()
    includes = [str(package / "include"), str(toolkit / "include")]
    runtime = ["-lcudart"] if torch.version.cuda else ["-lcudart_static", "-ldl", "-lrt"]
    links = [str(package / "lib" / "libweft.a"), f"-L{toolkit / 'lib64'}", f"-L{toolkit / 'lib'}", *runtime]
    if setuptools:
        flags = {"cxx": ["-std=c++20"], "nvcc": list(REQUIRED_FLAGS)}
        return {"include_dirs": includes, "extra_compile_args": flags, "extra_link_args": links}
    return {
        "extra_include_paths": includes,
        "extra_cflags": ["-std=c++20"],
        "extra_cuda_cflags": list(REQUIRED_FLAGS),
        "extra_ldflags": links,
    }
