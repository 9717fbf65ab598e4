"""How an op's source is read, built and kept, and what a mistake in it looks like."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from sources import MEAN, MIXED, SWIGLU

import weft.torch
from weft import _built, _cache, _definition, _nvcc, _program

JOB = f"""
import logging, numpy, weft
logging.basicConfig(level=logging.INFO)
x = numpy.array([2, 4], numpy.uint8)
weft.elementwise({MEAN!r})(x, 10, x)
maps = open("/proc/self/maps").read()
print(x, "libtorch" in maps, "libcuda.so" in maps)
"""


@pytest.mark.parametrize(
    ("source", "name", "fixed_types"),
    [
        (SWIGLU, "swiglu", (None, None)),
        (MIXED, "mixed", (None, None, "bool", "std::int64_t")),
        ("auto f(auto x, const unsigned long& n, double) { return x; };", "f", (None, "unsigned long", "double")),
        ("template <class T = float> auto f(T x) noexcept -> decltype(x) { return x + '}'; }", "f", (None,)),
        ("template <class T> requires (sizeof(T) > 2) T f(std::conditional_t<1, T, T> x) {}", "f", (None,)),
        ("int f(int longer) {}\n#define G(x) {\nstruct s { int g(int) {} };\nint h(int);", "f", ("int",)),
    ],
)
def test_the_op_is_the_last_function(source, name, fixed_types):
    definition = _definition.read(source)
    assert (definition.name, definition.fixed_types) == (name, fixed_types)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a * b", "must define a function, such as"),
        ("float f() { return 1; }", r"source\(1\): f must take one or more numbers"),
        ("float f(float a, float b = 1) { return a; }", "with no default"),
        ("float f(auto... a) { return 1; }", "with no default, pack"),
        ("\nfloat f(float a) { return (a; }", r"source\(2\): this '}' matches no bracket before it\n  float f"),
        ("float f(float a) {\n  return a;", r"source\(1\): this '{' is never closed"),
        ('#include "mine.h"\nfloat f(float a) { return a; }', r"source\(1\): the source cannot include a file"),
    ],
)
def test_a_source_that_cannot_be_an_op_is_refused_at_once(source, message):
    for elementwise in (weft.elementwise, weft.torch.elementwise):
        with pytest.raises(ValueError, match=message):
            elementwise(source)


def test_a_mistake_gives_the_compilers_lines_about_the_source():
    op = weft.torch.elementwise(
        "template <class T> T first(T a) { return a * bb; }\n\nfloat second(float a) {\n  if (a > 0) return a;\n}"
    )
    with pytest.raises(ValueError) as caught:
        op(torch.ones(2))
    assert str(caught.value).splitlines()[:4] == [
        "weft::second: the source does not compile for T = float:",
        'source(1): error: identifier "bb" is undefined',
        "  template <class T> T first(T a) { return a * bb; }",
        "                                               ^",
    ]
    assert "source(5): error: missing return statement" in str(caught.value)
    assert len(str(caught.value).splitlines()) < 10


def test_a_function_with_no_derivative_names_its_line():
    op = "template <class T> T f(T a) {\n  return std::exp(a);\n}"
    with pytest.raises(
        ValueError, match=r"(?s)for its gradient.*source\(2\): error: .*not std::exp\(x\)\n  return std"
    ):
        torch.ops.weft._elementwise_backward(op, [0], torch.ones(2), "t", [torch.ones(2)], [], [])


def test_a_formula_for_floats_is_not_truncated_to_integers_in_silence():
    with pytest.raises(ValueError, match=r"(?s)source\(3\): error: conversion from .*T is an integer because"):
        weft.torch.elementwise(SWIGLU)(torch.tensor([1, 2]), 3)


def test_a_missing_nvcc_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(RuntimeError, match=f"needs nvcc, and there is none in {tmp_path}/bin, by CUDA_HOME"):
        weft.elementwise("float unbuilt(float x) { return x; }")(np.ones(1), np.ones(1))


def test_a_fault_of_the_toolchain_is_not_blamed_on_the_source(monkeypatch):
    monkeypatch.setattr(_program, "_cuda_major", 3)
    with pytest.raises(
        RuntimeError, match=r"(?s)nvcc failed.*built with CUDA 3, and this nvcc is of another"
    ) as caught:
        weft.elementwise("float unbuilt(float x) { return x; }")(np.ones(1), np.ones(1))
    assert not isinstance(caught.value, ValueError)


def test_the_kernels_for_a_gpu_build_without_one():
    kinds = ["bfloat16", "bfloat16", "float", "boolean", "int", "bfloat16"]
    assert _built._entry(_definition.read(MIXED), lambda _: "float32", [_program.Gradient(0, False)], 75, kinds) != 0


def test_processes_that_start_together_build_once_and_a_later_one_not_at_all(tmp_path):
    def start():
        environment = {**os.environ, "WEFT_CACHE_DIR": str(tmp_path / "a new folder")}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", JOB], env=environment, text=True, **pipes)

    together = [one.communicate(timeout=600) for one in [start() for _ in range(3)]]
    assert [printed for printed, _ in together] == ["[6 7] False False\n"] * 3
    assert sorted(logged.count("building mean for the host") for _, logged in together) == [0, 0, 1]
    assert start().communicate(timeout=600) == ("[6 7] False False\n", "")
    assert [one.suffix for one in (tmp_path / "a new folder").iterdir()] == [".so"]


def test_a_failed_build_leaves_nothing(tmp_path, monkeypatch):
    def fail(folder):
        (folder / "half.so").write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setenv("WEFT_CACHE_DIR", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        _cache.kept("op.so", fail)
    assert not list(tmp_path.iterdir())


def test_a_cache_that_cannot_be_used_says_what_to_do(tmp_path, monkeypatch):
    op, x = weft.elementwise("float unbuilt(float x) { return x; }"), np.ones(1)
    (tmp_path / "file").write_text("no folder, and no library")
    monkeypatch.setenv("WEFT_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.raises(RuntimeError, match=r"cannot be written \(Not a directory\)\. Set WEFT_CACHE_DIR"):
        op(x, x)
    monkeypatch.setattr(_cache, "kept", lambda *_: tmp_path / "file")
    with pytest.raises(RuntimeError, match=f"If it is damaged, delete it: {tmp_path}/file"):
        op(x, x)


def test_the_key_changes_with_all_that_goes_into_a_build(tmp_path, monkeypatch):
    def key(program="text", architecture=90):
        return _nvcc.Build(program, architecture).key()

    keys = [key(), key("other"), key(architecture=80), key(architecture=0)]
    package = tmp_path / "package"
    shutil.copytree(_nvcc.PACKAGE, package, ignore=shutil.ignore_patterns("*.so", "libweft.a", "torch"))
    monkeypatch.setattr(_nvcc, "PACKAGE", package)
    assert key() == keys[0]
    for changed in ("include/weft/engine/map/vectors.cuh", "source/program.cuh", "lib/libweft_core.a"):
        with (package / changed).open("a") as file:
            file.write("\n")
        keys.append(key())
    (tmp_path / "bin").mkdir()
    for name in ("nvcc", "gcc"):
        (tmp_path / "bin" / name).write_text("#!/bin/sh\necho another version")
        (tmp_path / "bin" / name).chmod(0o755)
    for name, value in (("NVCC_APPEND_FLAGS", "--use_fast_math"), ("CUDA_HOME", tmp_path), ("PATH", tmp_path / "bin")):
        monkeypatch.setenv(name, str(value))
        keys.append(key())
    assert len(set(keys)) == len(keys)
