// A stand-in for the CUDA runtime. It has the limits of an H100, calls any address GPU memory, and runs nothing.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace testing {

struct seen_launch {
  const void* kernel;
  cudaStream_t stream;
  std::array<std::uint64_t, 4> first_words;  ///< of its plan, if `fake_gpu::keeps_words`
};

struct fake_gpu {
  int current_device = 0;
  bool holds_clusters = true;
  std::size_t free_bytes = std::size_t{1} << 30;
  bool keeps_words = false;
  /// If set, all memory is registered host memory, which the GPU has this many bytes further on.
  std::optional<std::int64_t> host_memory_shift{};
  cudaError_t launch_status = cudaSuccess;
  std::array<seen_launch, 16> launches{};
  std::size_t launch_count = 0;
};

extern fake_gpu fake;

}  // namespace testing
