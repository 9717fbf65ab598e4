"""weft beside other GPU libraries, each pair in a fresh process."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest


def python(*arguments):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.gpu
@pytest.mark.parametrize("first", ["weft", "other"])
@pytest.mark.parametrize("library", ["torch", "cupy", "pycuda", "taichi", "driver"])
def test_both_work_in_either_order(library, first):
    if library != "driver" and importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    assert "both work" in python(Path(__file__).parent / "neighbours.py", library, first)


@pytest.mark.gpu
@pytest.mark.parametrize("first", ["weft", "other"])
@pytest.mark.parametrize("library", ["taichi", "cupy"])
def test_an_op_from_source_trains_in_either_order(library, first):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    assert "both work" in python(Path(__file__).parent / "neighbours.py", library, first, "own_op")


def test_host_arrays_load_neither_pytorch_nor_the_driver():
    code = "import numpy, weft; x = numpy.ones(3); weft.add(x, x, x); print(x, open('/proc/self/maps').read())"
    printed = python("-c", code)
    assert printed.startswith("[2. 2. 2.]")
    assert "libcuda.so" not in printed
    assert "libtorch" not in printed
