"""Builds the operators in C++ against this PyTorch, and finds such a build. Installing runs this file as a script."""

import argparse
import fcntl
import hashlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import torch

_NAME = "weft_operators"
_STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]


def _file_name(source: Path) -> str:
    """It changes with PyTorch, Python and the source."""
    digest = hashlib.sha256(f"{torch.version.git_version} {torch.version.cuda}".encode())
    for path in sorted(source.iterdir()):
        digest.update(path.read_bytes())
    return f"torch-{torch.__version__}-{digest.hexdigest()[:16]}{sysconfig.get_config_var('EXT_SUFFIX')}"


def _cache() -> Path:
    """Beside PyTorch's other extensions."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or caches / "torch_extensions") / _NAME


def _build(source: Path, include: Path, target: Path, more_flags: Sequence[str] = ()) -> None:
    """The target appears whole or not at all, and a build that is killed leaves nothing in the way of the next."""
    from torch.utils import cpp_extension  # Importing it starts CUDA.

    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        cpp_extension.load(
            _NAME,
            [str(source / "module.cpp")],
            extra_cflags=["-std=c++20", "-O2", "-DNDEBUG", "-fvisibility=hidden", *more_flags],
            extra_include_paths=[str(include)],
            build_directory=folder,
        )
        next(Path(folder).glob("*.so")).rename(target)


def _imported(path: Path) -> ModuleType:
    specification = importlib.util.spec_from_file_location(_NAME, path)
    assert specification is not None
    assert specification.loader is not None
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def load(package: Path) -> ModuleType:
    """The build that was installed, or else that in the cache, which the first process to need it makes."""
    source = package / "torch" / "source"
    name = _file_name(source)
    installed, cached = package / "torch" / "built" / name, _cache() / name
    if installed.exists():
        return _imported(installed)
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        with cached.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not cached.exists():
                print(
                    f"weft: building its operators for PyTorch {torch.__version__} in {cached.parent}."
                    " This happens once, and takes about a minute.",
                    file=sys.stderr,
                )
                _build(source, package / "include", cached)
    return _imported(cached)


def _main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("source", "include", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--strict", action="store_true", help="fail on a warning, and if the build fails")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    try:
        _build(given.source, given.include, given.folder / _file_name(given.source), _STRICT if given.strict else ())
    except Exception as failure:
        if given.strict:
            raise
        print(f"weft: the operators for PyTorch are left to their first use: {failure}", file=sys.stderr)


if __name__ == "__main__":
    _main()
