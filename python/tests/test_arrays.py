"""The ops on NumPy arrays, and how each protocol is read."""

import ast
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import weft

K = 1 / np.sqrt(1 + 1e-5)


class Legacy:
    """An array from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return (1, 0)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.int64, np.uint8])
def test_arithmetic_broadcasts_over_any_strides(dtype):
    a = np.arange(24, 48).astype(dtype).reshape(4, 6)[::-1, ::2]
    b = np.array([1, 2, 4], dtype)
    divide = np.divide if np.issubdtype(dtype, np.floating) else np.floor_divide
    for ours, theirs in [
        (weft.add, np.add),
        (weft.subtract, np.subtract),
        (weft.multiply, np.multiply),
        (weft.divide, divide),
    ]:
        out = np.empty((3, 4), dtype).T
        ours(a, b, out)
        np.testing.assert_array_equal(out, theirs(a, b))


def test_relu_copy_sum_and_mean():
    x = np.array([[-1, 2, 3], [4, -5, 9]], np.float32)
    narrow, columns, total = np.empty((2, 3), np.float16), np.empty(3, np.float32), np.empty((), np.float32)
    weft.relu(x, x)
    weft.copy(x, narrow)
    weft.mean(x, columns, axes=[0])
    weft.sum(x, total)
    assert narrow.tolist() == [[0, 2, 3], [4, 0, 9]]
    assert columns.tolist() == [2, 1, 6]
    assert total == 18


def test_batch_norm_keeps_the_defaults_of_the_library():
    x = np.array([[1], [2], [3], [4]], np.float32)
    y, mean, var = np.empty_like(x), np.zeros(1, np.float32), np.ones(1, np.float32)
    weft.batch_norm_train(x, y, running_mean=mean, running_var=var)
    np.testing.assert_allclose([*mean, *var], [0.25, 1.066667], rtol=1e-6)
    np.testing.assert_allclose(y, (x - 2.5) / np.sqrt(1.25 + 1e-5), rtol=1e-6)


def test_the_stages_join_an_empty_rank_and_another():
    parts = [np.empty((0, 1), np.float32), np.array([[1], [3]], np.float32)]
    gathered = np.empty((2, 3, 1))
    saved = {"save_mean": np.empty(1, np.float32), "save_invstd": np.empty(1, np.float32)}
    for x, local in zip(parts, gathered, strict=True):
        weft.batch_norm_local_statistics(x, x, local, **saved)
    weft.batch_norm_merge_statistics(parts[1], parts[1], gathered, **saved)
    weft.batch_norm_apply(parts[1], parts[1], **saved)
    np.testing.assert_allclose(parts[1], [[-K], [K]], rtol=1e-6)


def test_libraries_mix_and_no_reference_is_kept():
    a, b, out = np.ones(3, np.float32), torch.arange(3.0), np.empty(3, np.float32)
    counts = [sys.getrefcount(one) for one in (a, b, out)]
    weft.add(Legacy(a), b, out)
    assert out.tolist() == [1, 2, 3]
    assert [sys.getrefcount(one) for one in (a, b, out)] == counts


def test_a_read_only_array_is_an_input_only():
    frozen, out = np.broadcast_to(np.float32(2), (3,)), np.zeros(3, np.float32)
    weft.relu(frozen, out)
    assert out.tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match="weft::relu: output: the array is read-only"):
        weft.relu(out, frozen)


def interface(**entries):
    return type("Described", (), {"__cuda_array_interface__": {"shape": (2, 3), "typestr": "<f4", **entries}})()


@pytest.mark.parametrize(
    ("kind", "words", "call"),
    [
        (TypeError, "weft::add: b: list has neither", lambda x: weft.add(x, [1], x)),
        (TypeError, "weft::add: input 1 is absent", lambda x: weft.add(x, None, x)),
        (TypeError, "float64", lambda x: weft.add(x, np.ones(3), x)),
        (TypeError, "b: there is no dtype", lambda x: weft.add(x, np.ones(3, np.complex64), x)),
        (ValueError, "does not broadcast", lambda x: weft.add(x, np.ones(2, np.float32), x)),
        (ValueError, "overlaps", lambda x: weft.relu(x[::-1], x)),
        (ValueError, "input: rank 9", lambda x: weft.relu(np.ones((1,) * 9, np.float32), x)),
        (ValueError, "weft::relu: input: ", lambda x: weft.relu(torch.ones(2, 3).to_sparse(), x)),
        (ValueError, "weft::relu: input: ", lambda x: weft.relu(torch.ones(2, 3, device="meta"), x)),
        (ValueError, "a stream was given", lambda x: weft.relu(x, x, stream=7)),
        (TypeError, "not a CUDA stream", lambda x: weft.relu(x, x, stream="default")),
        (ValueError, "'tanh'", lambda x: weft.batch_norm_train(x, x, activation="tanh")),
        (
            ValueError,
            "running_mean",
            lambda x: weft.batch_norm_eval(x, x, running_mean=x[0, :1] + 0, running_var=x[0] + 0),
        ),
        (TypeError, "local must be an array of float64", lambda x: weft.batch_norm_local_statistics(x, x, x + 0)),
        (ValueError, "axis 2", lambda x: weft.sum(x, x + 0, axes=[2])),
        (ValueError, "input: the array is masked", lambda x: weft.relu(interface(mask=x), x)),
        (TypeError, "typestr >f4", lambda x: weft.relu(interface(typestr=">f4"), x)),
        (ValueError, "do not suit", lambda x: weft.relu(interface(strides=(12, 2)), x)),
        (ValueError, "no valid 'data'", lambda x: weft.relu(interface(), x)),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(kind, words, call):
    x = np.full((2, 3), -7, np.float32)
    with pytest.raises(kind, match=re.escape(words)):
        call(x)
    assert (x == -7).all()


def test_the_version_is_the_projects():
    project = (Path(__file__).parents[2] / "CMakeLists.txt").read_text()
    assert f"project(weft VERSION {weft.__version__} " in project


def test_the_stub_has_each_function_with_its_parameters():
    def parameters(definition):
        return [[one.arg for one in part] for part in (definition.args.args, definition.args.kwonlyargs)]

    stub = ast.parse((Path(weft.__file__).parent / "_native.pyi").read_text())
    functions = [node for node in stub.body if isinstance(node, ast.FunctionDef)]
    written = {node.name: parameters(node) for node in functions if not node.name.startswith("_")}
    native = [name for name in weft.__all__ if name != "elementwise"]
    signatures = {name: getattr(weft, name).__doc__.splitlines()[0] for name in native}
    assert written == {name: parameters(ast.parse(f"def {text}: ...").body[0]) for name, text in signatures.items()}
