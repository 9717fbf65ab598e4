// The tuning constants that shape the kernels, each with its reason. None depends on a shape.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <weft/config.hpp>

namespace weft::detail::tuning {

/// The widest access that a thread has.
inline constexpr int vector_bytes = 16;

/// The least that memory moves.
inline constexpr int sector_bytes = 32;

/// The registers, in bytes, that a vector of a small array may take.
inline constexpr int max_cached_vector_bytes = 256;

/// The most bytes in a vector of a view.
inline constexpr int max_view_vector_bytes = 64;

/// Elements in a vector, given the bytes of an element of each output, of each input that is a view, and of each input
/// in memory. The widest of the outputs and the first view gets 16 bytes, so that a warp's stores are one unbroken run.
/// Later views are often broadcast, so a wider one takes several loads and leaves the others theirs. A view whose
/// elements' size is no power of two, or over 16 bytes, rules vectors out.
constexpr int vector_width(std::initializer_list<int> output_bytes, std::initializer_list<int> view_bytes,
                           std::initializer_list<int> element_bytes) {
  int leading = 0;
  int widest = 0;
  for (const int bytes : view_bytes) {
    if (bytes > vector_bytes || (bytes & (bytes - 1)) != 0) return 1;
    leading = leading == 0 ? bytes : leading;
    widest = bytes > widest ? bytes : widest;
  }
  if (leading == 1 && widest > 1) leading = 2;  // It may be a mask.
  for (const int bytes : output_bytes) {
    if (bytes > vector_bytes || (bytes & (bytes - 1)) != 0) return 1;
    leading = bytes > leading ? bytes : leading;
  }
  int width = leading == 0 ? 1 : vector_bytes / leading;
  while (width * widest > max_view_vector_bytes) width /= 2;
  for (const int bytes : element_bytes) {
    while (width > 1 && width * bytes > max_cached_vector_bytes) width /= 2;
  }
  return width;
}

/// The alignment that a vector of this many bytes needs, which is also the size of each access to it.
WEFT_HOST_DEVICE constexpr std::size_t vector_alignment(std::size_t bytes) {
  return bytes % vector_bytes == 0 ? vector_bytes : bytes & (~bytes + 1);
}

/// Vectors that a thread loads before it computes: as many as fit `budget` bytes of registers, from 1 to `most`.
constexpr int depth_within(int budget, int most, int bytes_per_vector) {
  int depth = most;
  while (depth > 1 && depth * bytes_per_vector > budget) depth /= 2;
  return depth;
}

// --- tiles

/// A small block leaves each thread enough of a tile to pay for decoding its place. A large tile gets twice as many.
inline constexpr int tile_block = 128;

/// Steps whose values a thread reads from shared memory before it uses one. Bulky inputs keep it busy enough, and each
/// step of a `choose` is compiled for every case.
WEFT_HOST_DEVICE constexpr int tile_steps_together(bool has_cases, bool bulky_inputs) {
  return has_cases ? 1 : (bulky_inputs ? 2 : 8);
}

/// Larger elements fill whole sectors by themselves, and may be aligned more strictly than a tile is.
constexpr bool can_tile(std::initializer_list<int> view_bytes) {
  for (const int bytes : view_bytes) {
    if (bytes >= sector_bytes) return false;
  }
  return true;
}

// --- map

/// Small blocks spread a small tensor over more SMs, and free their registers sooner.
inline constexpr int map_block = 128;

/// Hopper needs 32 to 48 KiB of loads in flight on each SM, and four vectors share the cost of a broadcast operand.
/// Single elements need a deeper batch for the same bytes.
constexpr int map_depth(int width, int bytes_per_element) {
  return width > 1 ? depth_within(192, 4, width * bytes_per_element) : depth_within(64, 8, bytes_per_element);
}

/// The depth of a map that is compiled for small tensors alone.
inline constexpr int small_map_depth = 4;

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

/// Steps between merges in a tile.
inline constexpr int tile_batch = 64;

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

/// Partial states that a thread of the finishing kernel merges before it is given help.
inline constexpr int partials_per_thread = 8;

// --- normalize

/// Threads on an SM. A kernel that has one small state and little else to hold needs half the registers of the others.
/// Spills cost more than fewer threads do, since the rings leave little of the first-level cache.
inline constexpr int heavy_resident_threads = 512;
WEFT_HOST_DEVICE constexpr int resident_threads(bool crosswise, int state_bytes, bool holds_more) {
  return crosswise || state_bytes > 16 || holds_more ? heavy_resident_threads : 2 * heavy_resident_threads;
}

/// Vectors of each view in a batch. A batch is the unit in which shared memory is filled and freed.
WEFT_HOST_DEVICE constexpr int resident_depth(int views) { return views > 2 ? 1 : 4 / views; }

/// With half as many threads each has twice the registers, and its *attic* keeps this many more batches there.
inline constexpr int attic_threads = heavy_resident_threads / 2;
WEFT_HOST_DEVICE constexpr int attic_batches(int views) { return 28 / (resident_depth(views) * views); }

/// The one block that frees a grid's seats.
inline constexpr int seats_block = 64;

/// Batches between merges, and the most merges in a chain, which bound the rounding error.
inline constexpr int resident_batches_per_merge = 8;
inline constexpr int max_resident_merges = 512;

/// A thread's states and coefficients must stay in registers. Crosswise it has them for each column of a vector.
constexpr bool fits_registers(int columns, int state_bytes, int coefficient_bytes) {
  return state_bytes <= max_batched_state_bytes && coefficient_bytes <= 96 && columns * state_bytes <= 128 &&
         columns * coefficient_bytes <= 192;
}

/// Batches that a thread loads ahead of the one that it sums. More only lengthen memory's queues.
inline constexpr int resident_ahead = 2;

/// Batches of its next slab that a team asks the L2 for, while it exchanges states and memory would idle.
inline constexpr int batches_between_rounds = 4;

/// The kernels for rows: the most threads in a block, and the most rows on their way through a ring.
inline constexpr int max_row_threads = 512;
inline constexpr int max_row_warps = max_row_threads / warp;
inline constexpr int max_stages = 4;

/// The vectors that a thread has of a row. More share the cost of merging, and fewer leave registers for more threads.
constexpr int row_vectors(int width, int summed_views, int cell_bytes) {
  if (cell_bytes > 0) return depth_within(128, 2, width * cell_bytes);
  return depth_within(128, width > 8 ? 4 : 8, summed_views * vector_bytes);
}

/// The same for ragged rows, where a thread has its weights in registers too.
constexpr int ragged_vectors(int width, int summed_views, int cell_bytes) {
  const int usual = row_vectors(width, summed_views, cell_bytes);
  return usual < 4 ? usual : 4;
}

/// A thread with more elements of a row widens them anew for the second pass.
inline constexpr int max_widened_elements = 32;

/// The merges of a warp are written out for states up to this size.
inline constexpr int max_unrolled_merge_bytes = 8;

/// Rows between merges of a thread's totals.
inline constexpr int rows_per_merge = 32;

/// The kernel for boxes: the most threads in a block, the single loads that each has in flight, and the steps whose
/// values it reads before it uses one.
inline constexpr int max_box_threads = 1024;
inline constexpr int box_loads_together = 4;
WEFT_HOST_DEVICE constexpr int box_steps_together(bool has_cases) { return has_cases ? 1 : 4; }

/// The totals of a vector of columns must stay in registers too.
inline constexpr int max_cell_bytes = 16;

/// The kernel that merges cells: the most threads in a block, and the cells that each has in flight.
inline constexpr int max_cells_block = 1024;
inline constexpr int cells_per_thread = 8;

}  // namespace weft::detail::tuning
