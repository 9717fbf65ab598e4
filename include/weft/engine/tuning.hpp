// Every tuning constant, with its reason. None depends on a shape.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace weft::detail::tuning {

/// The widest access that a thread has.
inline constexpr int vector_bytes = 16;

/// A cache line. Runs shorter than this waste DRAM bursts.
inline constexpr int line_bytes = 128;

/// Elements in a vector. The widest tensor gets 16 bytes and the others less, so that every access of a warp is one
/// unbroken run. An element whose size is no power of two, or over 16 bytes, rules vectors out.
constexpr int vector_width(std::initializer_list<int> tensor_bytes, std::initializer_list<int> loaded_bytes) {
  int widest = 0;
  for (const auto sizes : {tensor_bytes, loaded_bytes}) {
    for (const int bytes : sizes) {
      if (bytes > vector_bytes || (bytes & (bytes - 1)) != 0) return 1;
    }
  }
  for (const int bytes : tensor_bytes) widest = bytes > widest ? bytes : widest;
  return widest == 0 ? 1 : vector_bytes / widest;
}

/// Vectors that a thread loads before it computes: as many as fit `budget` bytes of registers, from 1 to `most`.
constexpr int depth_within(int budget, int most, int bytes_per_vector) {
  int depth = most;
  while (depth > 1 && depth * bytes_per_vector > budget) depth /= 2;
  return depth;
}

// --- map

/// Small blocks spread a small tensor over more SMs, and free their registers sooner.
inline constexpr int map_block = 128;

/// Hopper needs 32 to 48 KiB of loads in flight on each SM, and four vectors share the cost of a broadcast operand.
/// Single elements need a deeper batch for the same bytes.
constexpr int map_depth(int width, int bytes_per_element) {
  return width > 1 ? depth_within(128, 4, width * bytes_per_element) : depth_within(64, 8, bytes_per_element);
}

// --- reduce

inline constexpr int reduce_block = 256;
inline constexpr int warp = 32;

/// The shared memory that every GPU gives a block without an opt-in.
inline constexpr int shared_bytes = 48 * 1024;

/// Warps pass a state word by word, so compile time grows quickly with its size.
inline constexpr int max_state_bytes = 1024;

/// A larger state lives in local memory. Unrolling steps over it then gains nothing, and takes long to compile.
inline constexpr int max_unrolled_state_bytes = 256;

/// A state up to this size starts afresh for each batch and is then merged, which shortens the chain of roundings.
/// Merging a larger one, such as a histogram, would cost more than the steps.
inline constexpr int max_batched_state_bytes = 64;

constexpr int row_width(int width, int state_bytes) { return state_bytes > max_unrolled_state_bytes ? 1 : width; }

/// Down columns each element of a vector has its own state, and a block's states meet in shared memory.
constexpr int column_width(int width, int state_bytes) {
  while (width > 1 && width * state_bytes * reduce_block > shared_bytes) width /= 2;
  return width;
}

/// Down columns there is a merge for each element of a vector, so a batch is deeper to share that cost.
constexpr int reduce_depth(bool crosswise, int width, int bytes_per_element, int state_bytes) {
  if (state_bytes > max_unrolled_state_bytes) return 1;
  return depth_within(128, crosswise || width == 1 ? 8 : 4, width * bytes_per_element);
}

/// Blocks of the column kernel that its registers let an SM hold. It runs as one wave, because each block leaves a
/// partial state for each of its columns.
constexpr int column_blocks_per_sm(int width) { return width > 1 ? 2 : 4; }

/// Blocks of the row kernel for each SM. Each leaves few partial states, so several waves can even out the load.
inline constexpr int row_blocks_per_sm = 16;

/// A split pays for the second kernel once it takes this many batches off each thread.
inline constexpr std::int64_t min_batches_per_split = 4;

/// No thread merges more batches than this in a chain, which bounds the rounding error of a sum.
inline constexpr std::int64_t max_batches_per_split = 512;

/// Short runs become columns only if each partial state then stands for this many times its own bytes.
inline constexpr std::int64_t min_bytes_per_folded_state = 8;

/// Partial states that a thread of the finishing kernel merges before it is given help.
inline constexpr int partials_per_thread = 4;

/// Steps between merges on the host. Batches then merge pairwise, so that the error grows with log n.
inline constexpr int host_batch = 16;

// --- scratch

/// Scratch memory that the pool keeps over a synchronization. Giving it back costs about 100 us a call.
inline constexpr std::uint64_t pool_keeps_bytes = std::uint64_t{64} << 20;

}  // namespace weft::detail::tuning
