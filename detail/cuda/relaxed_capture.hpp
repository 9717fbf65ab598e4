// Lets this thread make the calls that a graph capture forbids, while it lives.
#pragma once

#include <cuda_runtime_api.h>

namespace weft::detail {

/// Without it, making a pool invalidates this thread's graph capture, and allocating invalidates another's.
class relaxed_capture {
 public:
  relaxed_capture() { (void)cudaThreadExchangeStreamCaptureMode(&other_mode_); }
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() { (void)cudaThreadExchangeStreamCaptureMode(&other_mode_); }

 private:
  cudaStreamCaptureMode other_mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace weft::detail
