// An op whose kernels are in libraries that are built when they are first needed.
#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

/// Defines `_built_op`, `_run_built_op`, and `_cuda_major`, the version of CUDA that such a library must be built with.
void define_built_op(nanobind::module_& module);

}  // namespace weft::python
