"""Prints, as JSON of CMake lists, what it takes to build against this Python's PyTorch."""

import json
from pathlib import Path

import torch
from torch.utils import cpp_extension


def find_library(name: str) -> str:
    candidates = (Path(folder) / f"lib{name}.so" for folder in cpp_extension.library_paths())
    return str(next(path for path in candidates if path.exists()))


if __name__ == "__main__":
    names = ["c10", "torch_cpu"] + (["c10_cuda"] if torch.version.cuda else [])
    facts = {
        "includes": ";".join(path for path in cpp_extension.include_paths() if Path(path).exists()),
        "libraries": ";".join(map(find_library, names)),
        "abi": int(torch.compiled_with_cxx11_abi()),
    }
    print(json.dumps(facts))
