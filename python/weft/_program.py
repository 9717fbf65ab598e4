"""Writes the CUDA program that runs a user's function, or its gradient, for one executor and one set of dtypes."""

from collections.abc import Sequence
from typing import NamedTuple

from weft._definition import Definition
from weft._native import _cuda_major

SOURCE_FILE = "source"  # what the compiler calls the user's lines
CALLING_FILE = "program"  # and those after them
NUMBERS = ("float", "int")  # the kinds of argument that are not arrays. The others are these dtypes.
ELEMENTS = {
    "float64": "double",
    "float32": "float",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float8_e4m3": "__nv_fp8_e4m3",
    "float8_e5m2": "__nv_fp8_e5m2",
    **{name: f"std::{name}_t" for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
    "boolean": "bool",
}

_PROGRAM = """\
#include <cuda_runtime_api.h>
#if CUDART_VERSION / 1000 != {cuda}
#error "weft was built with CUDA {cuda}, and this nvcc is of another version. Set CUDA_HOME to a toolkit of CUDA {cuda}"
#endif

{includes}

namespace weft_source {{
using namespace weft::python::with_integers;
#pragma GCC diagnostic push
{pragma}
#line 1 "{source_file}"
{source}

#line 1 "{calling_file}"
#pragma GCC diagnostic pop
}}

namespace weft::python {{

using T = {computed};

// The return type lets `gradient` find out which parameters take dual numbers.
struct function {{
  template <class... Values>
  WEFT_HOST_DEVICE auto operator()(Values... values) const -> decltype(weft_source::{name}(values...)) {{
    return weft_source::{name}(values...);
  }}
}};

{host_call}

void run([[maybe_unused]] const gpu* on, std::span<const argument> arguments) {{
  const auto f = {functor};
  weft::map({executor}, weft::outs({outputs}), converting<decltype(f), {types}>{{f}}, {inputs});
}}

}}

void weft_entry(const weft::gpu* on, std::span<const weft::python::argument> arguments) {{
  weft::python::run(on, arguments);
}}
"""


class Gradient(NamedTuple):
    """An output of a backward pass."""

    input: int
    reduces: bool


def is_real(dtype: str) -> bool:
    return "float" in dtype


def _for_both_executors(definition: Definition) -> str:
    """The source, with its functions and constants marked. Each of the user's words keeps its line and its column."""
    text = definition.source
    marks = dict.fromkeys(definition.functions, "WEFT_HOST_DEVICE") | dict.fromkeys(
        definition.constants, "WEFT_CONSTANT"
    )
    for offset in sorted(marks, reverse=True):
        line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset) - 1
        text = f"{text[:offset]}\n{marks[offset]}\n#line {line}\n{' ' * column}{text[offset:]}"
    return text


def write(
    definition: Definition, on_gpu: bool, computed: str, kinds: Sequence[str], gradients: Sequence[Gradient] = ()
) -> str:
    """`computed` is the dtype of the function's arguments, and `kinds` are those of the inputs and then the outputs.

    With `gradients` those are the outputs, and the result's gradient comes before the function's inputs.
    """
    types = ["T"] * bool(gradients) + [fixed or "T" for fixed in definition.fixed_types]
    inputs = len(types)
    operands = [
        f"number_in<{types[place]}>(arguments, {place})"
        if kind in NUMBERS
        else f"array_in<{'const ' if place < inputs else ''}{ELEMENTS[kind]}>(arguments[{place}])"
        for place, kind in enumerate(kinds)
    ]
    includes, functor = ['"program.cuh"'], "function{}"
    if gradients:
        includes.append("<weft/gradient.hpp>")
        functor = f"weft::gradient<{', '.join(str(one.input) for one in gradients)}>({functor})"
    if any(one.reduces for one in gradients):
        includes.append("<weft/reduce.cuh>")
    for place, one in enumerate(gradients, inputs):
        if one.reduces:
            operands[place] = f"weft::reduce_into({operands[place]})"
    pragma = host_call = ""
    if not is_real(computed):
        # A formula that was meant for floats would be truncated in silence. Only the host's compiler can tell, and it
        # checks only what the host calls.
        pragma = '#pragma GCC diagnostic error "-Wfloat-conversion"'
        host_call = f"auto host_call = &converting<function, {', '.join(types)}>::operator()<{', '.join(types)}>;"
    return _PROGRAM.format(
        cuda=_cuda_major,
        includes="\n".join(f"#include {one}" for one in includes),
        pragma=pragma,
        host_call=host_call,
        calling_file=CALLING_FILE,
        source_file=SOURCE_FILE,
        source=_for_both_executors(definition),
        computed=ELEMENTS[computed],
        name=definition.name,
        types=", ".join(types),
        functor=functor,
        executor="*on" if on_gpu else "host{}",
        outputs=", ".join(operands[inputs:]),
        inputs=", ".join(operands[:inputs]),
    )
