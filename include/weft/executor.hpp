// Where an op runs: on a CUDA stream, or on the calling thread.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <type_traits>
#include <weft/engine/values/gpu_options.hpp>
#include <weft/launch.hpp>

namespace weft {

/// Runs ops on the calling thread, with the same checks and functors as on the GPU. It never initializes CUDA.
struct host {};

/// Enqueues ops on a stream of the current device, and never synchronizes. It is cheap to copy and owns nothing.
class gpu {
 public:
  /// Stream 0 means what it means in the file that constructs the executor: the legacy or the per-thread stream.
  template <bool PerThread = WEFT_DETAIL_PER_THREAD_STREAM>
  gpu() : gpu(detail::gpu_options{resolve(nullptr, PerThread)}) {}

  template <bool PerThread = WEFT_DETAIL_PER_THREAD_STREAM>
  explicit gpu(cudaStream_t stream) : gpu(detail::gpu_options{resolve(stream, PerThread)}) {}

  explicit gpu(const detail::gpu_options& options) : options_(options) {}

  [[nodiscard]] cudaStream_t stream() const { return options_.stream; }

  /// An executor that allocates nothing, and uses this device memory instead, whatever it holds and however it is
  /// aligned. Ops that may run at the same time need separate scratch memory.
  [[nodiscard]] gpu with_scratch(void* memory, std::size_t bytes) const {
    gpu result = *this;
    result.options_.has_scratch = true;
    result.options_.scratch = memory;
    result.options_.scratch_bytes = bytes;
    return result;
  }

  /// An executor whose grids stay within `limits`. Results change by rounding at most.
  [[nodiscard]] gpu with_limits(const grid_limits& limits) const {
    gpu result = *this;
    result.options_.limits = limits;
    return result;
  }

  /// An executor that launches no teams of blocks, so that no block waits for another, and one free SM is enough.
  [[nodiscard]] gpu with_independent_blocks() const {
    gpu result = *this;
    result.options_.independent_blocks = true;
    return result;
  }

 private:
  friend const detail::gpu_options& detail::options_of(const gpu& on);

  static cudaStream_t resolve(cudaStream_t stream, bool per_thread) {
    if (stream != nullptr) return stream;
    return per_thread ? cudaStreamPerThread : cudaStreamLegacy;
  }

  detail::gpu_options options_;
};

/// Whether this process can use a GPU. It initializes the CUDA driver, but creates no context.
bool gpu_available() noexcept;

namespace detail {

inline const gpu_options& options_of(const gpu& on) { return on.options_; }

template <class On>
concept executor = std::is_same_v<On, gpu> || std::is_same_v<On, host>;

}  // namespace detail
}  // namespace weft
