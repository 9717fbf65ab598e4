// Turns a failed CUDA call into a weft::error.
#pragma once

#include <cuda_runtime_api.h>

#include "../support/message.hpp"

namespace weft::detail {

/// It looks only at `status`, so an error that someone else left pending does not fail a call that succeeded.
inline void check_cuda(cudaError_t status, const char* op, const char* doing, const char* advice = "") {
  if (status == cudaSuccess) return;
  (void)cudaGetLastError();  // The exception reports this failure, so the next caller must not find it.
  fail(error_code::cuda_failure, op, doing, " failed with ", cudaGetErrorName(status), ": ", cudaGetErrorString(status),
       advice);
}

}  // namespace weft::detail
