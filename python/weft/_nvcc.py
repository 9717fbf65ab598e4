"""Finds nvcc, and runs it on a program against the headers and the core library in this package."""

import hashlib
import os
import platform
import shutil
import subprocess
from pathlib import Path

# What any file that includes weft's kernels needs.
REQUIRED_FLAGS = ("-std=c++20", "--extended-lambda", "--diag-error=20011,20013,20014,20015")

_FLAGS = (
    *REQUIRED_FLAGS,
    "--diag-error=549,940",  # a variable that is read before it is set, and a missing return
    "--expt-relaxed-constexpr",  # for std::min, std::numeric_limits, and <cmath> on mixed types
    "-O3",
    "-shared",
    "-Xcompiler=-fPIC,-fvisibility=hidden,-fdiagnostics-color=never",
    # Each library keeps its own core and CUDA runtime, since a runtime knows only the kernels that it was linked with.
    "-Xlinker=--exclude-libs=ALL,--no-undefined,--strip-all",
)
_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")

PACKAGE = Path(__file__).parent


class CompileError(Exception):
    """Its text is all that the compiler printed."""


def _find() -> Path:
    if home := os.environ.get("CUDA_HOME"):
        found, where = shutil.which(Path(home, "bin", "nvcc")), f"in {Path(home, 'bin')}, by CUDA_HOME"
    else:
        found = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
        where = "on PATH or in /usr/local/cuda/bin"
    if found is None:
        raise RuntimeError(
            f"weft::elementwise: building an op needs nvcc, and there is none {where}."
            " Install the CUDA toolkit, or set CUDA_HOME to where it is"
        )
    return Path(found).absolute()


def _version_of(compiler: str | Path | None) -> bytes:
    return subprocess.run([compiler, "--version"], capture_output=True, check=False).stdout if compiler else b""


class Build:
    """`architecture` is a number such as 90, or 0 for a program that runs on the host."""

    def __init__(self, program: str, architecture: int) -> None:
        self._program, self._nvcc = program, _find()
        # nvcc wants a GPU's architecture even where there is no kernel.
        target = f"compute_{architecture},code=sm_{architecture}" if architecture else "compute_75,code=compute_75"
        self._flags = (*_FLAGS, f"-gencode=arch={target}")
        self._includes, self._core = (PACKAGE / "include", PACKAGE / "source"), PACKAGE / "lib" / "libweft_core.a"

    def key(self) -> str:
        """It changes with whatever goes into the library, but not with where the package or the compilers are."""
        settings = (self._flags, [os.environ.get(name) for name in _VARIABLES], platform.machine(), platform.libc_ver())
        headers = sorted(path for folder in self._includes for path in folder.rglob("*.*"))
        digest = hashlib.sha256()
        for part in (
            self._program.encode(),
            repr(settings).encode(),
            _version_of(self._nvcc),
            _version_of(shutil.which(os.environ.get("NVCC_CCBIN") or "gcc")),
            *(path.read_bytes() for path in (*headers, self._core)),
        ):
            digest.update(len(part).to_bytes(8, "little") + part)
        return digest.hexdigest()[:32]

    def run(self, folder: Path) -> Path:
        """Builds in that empty folder, and returns the library."""
        (folder / "program.cu").write_text(self._program, encoding="utf-8")
        includes = [f"-I{one}" for one in self._includes]
        result = subprocess.run(
            [self._nvcc, *self._flags, *includes, "program.cu", self._core, "-o", "program.so"],
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        if result.returncode != 0:
            raise CompileError(result.stdout.decode(errors="replace") or f"nvcc ended with status {result.returncode}")
        return folder / "program.so"
