// The side of torch/kernels.hpp that has the kernels.
#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

/// Defines `_kernel_table(tensor_type)`, which returns a capsule. The tensors' type tells the current stream.
void define_kernel_table(nanobind::module_& module);

}  // namespace weft::python
