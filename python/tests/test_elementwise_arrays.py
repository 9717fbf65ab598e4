"""`weft.elementwise`, on the arrays of several libraries."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from sources import MEAN, SWIGLU

import weft
from weft._elementwise import _computed_for

swiglu, mean = weft.elementwise(SWIGLU), weft.elementwise(MEAN)
A, B = np.linspace(-5, 5, 60, dtype=np.float32).reshape(12, 5), np.arange(5, dtype=np.float32)


def exact(a, b):
    return a / (1 + np.exp(-a.astype(np.float64))) * b


def test_inputs_broadcast_to_the_output_which_may_be_one_of_them():
    out = np.zeros((2, 5, 12), np.float32).transpose(0, 2, 1)
    assert swiglu(A[::-1], B, out) is None
    np.testing.assert_allclose(out, [exact(A[::-1], B)] * 2, rtol=1e-6)
    x = A.copy()
    pickle.loads(pickle.dumps(swiglu))(x, np.float32(1.5), x)
    np.testing.assert_allclose(x, exact(A, 1.5), rtol=1e-6)


def test_integers_stay_integers():
    x = np.array([0, 7, 255], np.uint8)
    mean(x, 200, x)
    assert x.tolist() == [100, 103, 227]


@pytest.mark.parametrize(
    ("kinds", "computed"),
    [
        (["float16", "float", "bfloat16"], "float32"),
        (["uint8", "int", "float32"], "float32"),
        (["float64", "float16"], "float64"),
        (["int32", "float", "int32"], "float64"),
        (["int8", "uint8", "int8"], "int64"),
        (["uint64", "uint8"], "uint64"),
        (["boolean", "int", "boolean"], "int64"),
    ],
)
def test_the_function_computes_in_a_type_that_holds_all_the_arguments(kinds, computed):
    assert _computed_for(kinds) == computed


def test_a_tensor_that_is_written_gets_a_new_version_and_may_be_negated():
    a, out = torch.from_numpy(A), torch.zeros(12, 5, dtype=torch.cfloat).conj().imag
    swiglu(a, B, out)
    np.testing.assert_allclose(out.resolve_neg(), exact(A, B), rtol=1e-6)
    assert (a._version, out._version) == (0, 1)


def test_bad_input_is_named_and_nothing_is_written():
    out = np.full((12, 5), 7, np.float32)
    for arguments, kind, message in (
        ((A, out), TypeError, "it takes 3 arguments, the output last, but got 2"),
        ((A, None, out), TypeError, "input 1 is None"),
        ((A, [1.0], out), TypeError, "input 1: list has neither __dlpack__ nor"),
        ((out, A, 2.0), TypeError, "output: float has neither"),
        ((A, B[:4], out), ValueError, r"input 1 with shape \(4\) does not broadcast to the output's shape \(12, 5\)"),
        ((out[::-1], B, out), ValueError, "output .* overlaps input 0"),
        ((A, B, np.broadcast_to(out, out.shape)), ValueError, "output: the array is read-only"),
    ):
        with pytest.raises(kind, match=f"weft::swiglu: {message}"):
            swiglu(*arguments)
    with pytest.raises(ValueError, match="a stream was given, but the array is not on a GPU"):
        swiglu(A, B, out, stream=1)
    assert (out == 7).all()


@pytest.mark.gpu
def test_it_runs_on_cupys_stream_and_libraries_mix():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        a, out = cupy.asarray(A), cupy.empty((12, 5), np.float32)
        swiglu(a, torch.from_numpy(B).cuda(), out)
        np.testing.assert_allclose(out.get(), exact(A, B), rtol=1e-5)
        with pytest.raises(ValueError, match="weft::swiglu: input 1: the tensor is on the CPU"):
            swiglu(a, B, out)


FIRST_CALL = """
import torch, weft
doubled = weft.elementwise("float doubled(float x) { return 2 * x; }")
x, graph = torch.ones(1000, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    doubled(x, x)
for _ in range(3):
    graph.replay()
assert x.tolist() == [8] * 1000
"""


@pytest.mark.gpu
def test_the_first_call_may_be_captured():
    """In a new process nothing of weft has run, and no other test's garbage is freed during the capture."""
    subprocess.run([sys.executable, "-c", FIRST_CALL], check=True)
