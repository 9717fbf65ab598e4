// Scratch memory from the allocator of an array's own library, which counts it and knows about its CUDA graphs.
#pragma once

#include <stdexcept>

#include "dlpack_abi.hpp"

namespace weft::python {

struct out_of_memory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// It serves this thread's next op, which must run on that library's current stream. It needs no interpreter.
detail::scratch_allocator allocator_of(const exchange_table& library, const char* op);

}  // namespace weft::python
