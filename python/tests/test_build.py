"""How the operators are built at first use. A module of a few lines stands in for them, as they take a minute."""

import shutil
import sys

import pytest
import torch
from support import assert_near, weft_nodes
from torch.utils import cpp_extension

import weft.torch
from weft.torch import _build, _operators

SOURCE = """
#include <Python.h>
static PyModuleDef definition{PyModuleDef_HEAD_INIT, "weft_operators", "%s"};
PyMODINIT_FUNC PyInit_weft_operators() { return PyModuleDef_Init(&definition); }
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "cache"))
    (tmp_path / "torch" / "source").mkdir(parents=True)
    return tmp_path


def test_a_build_is_announced_once_and_kept_until_the_source_changes(package, capfd):
    source, cache = package / "torch" / "source" / "module.cpp", package / "cache" / "weft_operators"
    for text, builds in (("first", True), ("first", False), ("second", True)):
        source.write_text(SOURCE % text)
        cpp_extension.JIT_EXTENSION_VERSIONER.entries.clear()  # As in a new process.
        assert _build.load(package).__doc__ == text
        assert capfd.readouterr().err.count("weft: building its operators") == builds
    shutil.move(cache, package / "torch" / "built")
    assert _build.load(package).__doc__ == "second"
    assert not cache.exists()


def test_where_the_build_fails_it_warns_once_and_pytorch_runs_the_norms(package, monkeypatch):
    (package / "torch" / "source" / "module.cpp").write_text("#error no compiler today")
    assert _operators.compiled() is not None  # The real one, which is put back afterwards.
    monkeypatch.setattr(_build, "load", lambda _, load=_build.load: load(package))
    monkeypatch.setattr(_operators, "on_host", True)
    monkeypatch.setattr(_operators, "loaded", None)
    monkeypatch.delattr(weft.torch, "_compiled")
    monkeypatch.delitem(sys.modules, "weft.torch._compiled")
    x = torch.randn(3, 4, requires_grad=True)
    with pytest.warns(RuntimeWarning, match="(?s)runs PyTorch's own norms.*no compiler today") as warned:
        weft.torch.enable()
        results = [weft.torch.layer_norm(x, [4]) for _ in range(2)]
    assert len(warned) == 1
    assert weft_nodes(results[1])[0] == 0
    assert_near(results[1], torch.nn.functional.layer_norm(x, [4]))
    assert not list((package / "cache").glob("*/*.so"))
