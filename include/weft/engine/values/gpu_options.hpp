// What a `gpu` executor holds.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <weft/launch.hpp>

// It becomes a template argument, so files that disagree on the meaning of stream 0 do not share a symbol.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define WEFT_DETAIL_PER_THREAD_STREAM true
#else
#define WEFT_DETAIL_PER_THREAD_STREAM false
#endif

namespace weft {

class gpu;

namespace detail {

/// Another library's stream-ordered allocator, which an adapter puts in the place of weft's pool.
struct scratch_allocator {
  void* (*allocate)(std::size_t bytes, cudaStream_t stream) = nullptr;
  void (*release)(void* memory) = nullptr;
};

struct gpu_options {
  cudaStream_t stream = nullptr;
  grid_limits limits{};
  bool has_scratch = false;
  void* scratch = nullptr;
  std::size_t scratch_bytes = 0;
  scratch_allocator allocator{};
  bool independent_blocks = false;
};

inline const gpu_options& options_of(const gpu& on);

}  // namespace detail
}  // namespace weft
