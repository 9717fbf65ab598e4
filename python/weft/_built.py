"""Joins a user's function to the native module, which asks for a library when a call brings new dtypes."""

import ctypes
import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from weft import _cache, _diagnostics, _nvcc, _program
from weft._definition import Definition
from weft._native import _built_op
from weft._program import Gradient

_log = logging.getLogger("weft")


def _entry(
    definition: Definition,
    computed_for: Callable[[Sequence[str]], str],
    gradients: Sequence[Gradient],
    architecture: int,
    kinds: Sequence[str],
) -> int:
    computed = computed_for(kinds)
    build = _nvcc.Build(_program.write(definition, architecture != 0, computed, kinds, gradients), architecture)

    def run(folder: Path) -> Path:
        what = f"the gradient of {definition.name}" if gradients else definition.name
        place = f"sm_{architecture}" if architecture else "the host"
        _log.info("building %s for %s and (%s)", what, place, ", ".join(kinds))
        try:
            return build.run(folder)
        except _nvcc.CompileError as failure:
            raise _diagnostics.error_for(str(failure), definition, computed, bool(gradients)) from None

    path = _cache.kept(f"{definition.name[:64]}-{build.key()}.so", run)
    try:
        library = ctypes.CDLL(str(path))  # It is never unloaded.
    except OSError as failure:
        raise RuntimeError(
            f"weft::{definition.name}: a library in the cache cannot be loaded. If it is damaged, delete it: {failure}"
        ) from failure
    return ctypes.c_size_t.from_buffer(library.weft_entry).value


def op_for(
    definition: Definition, computed_for: Callable[[Sequence[str]], str], gradients: Sequence[Gradient] = ()
) -> object:
    """An op for `_run_built_op`, with the arguments that `_program.write` describes.

    `computed_for(kinds)` gives the dtype of the function's arguments.
    """
    inputs = [f"input {place}" for place in range(definition.parameters)]
    outputs = [f"the gradient of input {one.input}" for one in gradients] or ["output"]
    if gradients:
        inputs.insert(0, "the result's gradient")
    return _built_op(
        definition.name, inputs + outputs, len(inputs), partial(_entry, definition, computed_for, gradients)
    )
