// Grid sizing and thread indexing for any number of items, for the library's kernels and the user's own.
#pragma once

#include <vector_types.h>

#include <cstdint>
#include <weft/error.hpp>

namespace weft {

/// The most blocks along each grid axis. The defaults are CUDA's own limits, which larger values do not raise.
struct grid_limits {
  std::int64_t x = 2'147'483'647;
  std::int64_t y = 65'535;
  std::int64_t z = 65'535;
};

struct launch_config {
  dim3 grid;
  dim3 block;
};

/// A valid launch with a thread for each of `n` >= 0 items, as far as the limits allow. The grid is flat while it fits
/// the x limit, and then folds into y and z. Use it with `grid_stride`, which loops over what is left. Needs no GPU.
launch_config grid_for(std::int64_t n, std::int64_t block_size, const grid_limits& limits);

/// The same within the limits of the current device.
launch_config grid_for(std::int64_t n, std::int64_t block_size = 256);

#ifdef __CUDACC__
namespace detail {

/// The range first, first + stride, ... below n. It does not overflow, however near n is to 2^63.
class strided_range {
 public:
  struct sentinel {};

  __device__ strided_range(std::uint64_t first, std::uint64_t stride, std::int64_t n)
      : position_(first), stride_(stride), end_(n < 0 ? 0 : static_cast<std::uint64_t>(n)) {}

  [[nodiscard]] __device__ strided_range begin() const { return *this; }
  [[nodiscard]] __device__ static sentinel end() { return {}; }
  __device__ bool operator!=(sentinel /*unused*/) const { return position_ < end_; }
  __device__ std::int64_t operator*() const { return static_cast<std::int64_t>(position_); }
  __device__ void operator++() { position_ = stride_ < end_ ? position_ + stride_ : end_; }

 private:
  std::uint64_t position_;
  std::uint64_t stride_;
  std::uint64_t end_;
};

__device__ inline std::uint64_t flat_block() {
  return std::uint64_t{blockIdx.z * gridDim.y + blockIdx.y} * gridDim.x + blockIdx.x;
}

__device__ inline std::uint64_t block_count() { return std::uint64_t{gridDim.x} * gridDim.y * gridDim.z; }

/// The items of [0, n) that fall to this block.
__device__ inline strided_range block_stride(std::int64_t n) { return {flat_block(), block_count(), n}; }

}  // namespace detail

/// The items of [0, n) that fall to this thread, in a grid and block of any shape:
///
///     for (std::int64_t i : weft::grid_stride(n)) out[i] = ...;
__device__ inline detail::strided_range grid_stride(std::int64_t n) {
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return {detail::flat_block() * threads + thread, detail::block_count() * threads, n};
}
#endif

}  // namespace weft
