"""Extensions that are built from `extension_kwargs`."""

import runpy
from pathlib import Path

import pytest
import torch
from support import assert_near
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils import cpp_extension

import weft.torch

SOURCE = """
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include <weft/norms.hpp>
#include <weft/torch.hpp>

at::Tensor standardized(const at::Tensor& x) {
  at::Tensor y = at::empty_like(x);
  weft::layer_norm(weft::host{}, {.input = weft::from_torch(x), .output = weft::from_torch(y)});
  return y;
}

// It returns the refusal. Autograd comes before the dispatcher's fallbacks, so this sees the tensor as it is.
std::string refusal(const at::Tensor& x) {
  try {
    (void)weft::from_torch(x);
  } catch (const weft::error& failure) {
    return failure.what();
  }
  return "";
}

TORCH_LIBRARY(weft_test, library) { library.def("standardized", standardized).def("refusal", refusal); }
"""


def test_plain_cpp_finds_the_headers_and_the_library(tmp_path):
    (tmp_path / "op.cpp").write_text(SOURCE)
    keywords = {"build_directory": str(tmp_path), "is_python_module": False, **weft.torch.extension_kwargs()}
    cpp_extension.load("weft_test", [str(tmp_path / "op.cpp")], **keywords)
    x = torch.randn(3, 5)
    assert_near(torch.ops.weft_test.standardized(x), torch.nn.functional.layer_norm(x, [5]))
    assert "a zero with no memory" in torch.ops.weft_test.refusal(torch._efficientzerotensor(3)[1:])
    assert "no memory of its own" in torch.ops.weft_test.refusal(TwoTensor(x, x)[1:])


def test_setuptools_takes_its_form():
    extension = cpp_extension.CppExtension("mine", ["mine.cpp"], **weft.torch.extension_kwargs(setuptools=True))
    assert (Path(extension.include_dirs[0]) / "weft" / "map.cuh").exists()
    assert Path(extension.extra_link_args[0]).exists()


@pytest.mark.gpu
def test_the_example_makes_a_functor_an_op(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "pytorch_extension" / "swiglu.py"))
    gate, up = torch.randn(300, 2, 70, device="cuda", dtype=torch.bfloat16).unbind(1)
    assert_near(torch.ops.mine.swiglu(gate, up), torch.nn.functional.silu(gate.double()) * up, torch.bfloat16)
