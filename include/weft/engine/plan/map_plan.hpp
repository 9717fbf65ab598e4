// How a map is laid over threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/indexing.hpp>
#include <weft/engine/plan/tiling.hpp>
#include <weft/launch.hpp>

namespace weft::detail {

/// Elements are numbered in the memory order of the first output. Each thread takes one batch, and the first few of a
/// block also one of the elements that are left over.
///
/// Where the output's rows begin or end within a vector they are *ragged*. Then each gives the same number of aligned
/// vectors, which `bands` counts, and its fringe is left over. Otherwise the whole counts as one row.
struct map_plan {
  index_space space;
  banding bands;
  int width = 1;
  int depth = 1;
  launch_config launch;
  bool backwards = false;
  bool needs_tiles = false;  ///< then the rest is not filled in, and `plan_tiled_map` takes over

  bool has_only_vectors = false;   ///< every view that is read has the mode `vector`
  bool has_only_adjacent = false;  ///< or else `shifted`

  bool ragged = false;
  unsigned element_shift = 0;  ///< the logarithm of the bytes of the first output's elements
  int block_leftovers = 0;
  std::int64_t leftovers = 0;
  std::int64_t blocks = 0;
  std::int64_t pitch = 0;  ///< of a batch, with the fringes
  divisor row_body;
  divisor row_fringe;

  /// `lead` is the first output.
  [[nodiscard]] WEFT_HOST_DEVICE batch batch_at(std::int64_t number, int own_width, const operand_plan& lead) const {
    batch result = bands.batch_at(number, own_width, depth);
    if (own_width > 1 && ragged) {
      const std::int64_t row = row_body.quotient(result.first);
      result.first += row * row_fringe.value;
      result.first += space.rank > 2 ? head_at(result.first, lead)
                                     : head_after(lead.base + static_cast<std::uint64_t>(result.first) * lead.map.step +
                                                  static_cast<std::uint64_t>(row) * lead.map.jumps[0]);
      result.pitch = pitch;
    }
    return result;
  }

  /// Returns -1 if the thread has none.
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t leftover_of(std::int64_t thread, const operand_plan& lead) const {
    const auto within = static_cast<int>(thread & (tuning::map_block - 1));
    if (within >= block_leftovers) return -1;
    const auto block = static_cast<std::int64_t>(static_cast<std::uint64_t>(thread) / tuning::map_block);
    const std::int64_t number = block * block_leftovers + within;
    if (number >= leftovers) return -1;
    const std::int64_t row = row_fringe.quotient(number);
    const std::int64_t start = row * (row_body.value + row_fringe.value);
    const std::int64_t place = number - row * row_fringe.value;
    return start + place + (ragged && place < head_at(start, lead) ? 0 : row_body.value);
  }

 private:
  /// The elements from there to the next aligned vector.
  [[nodiscard]] WEFT_HOST_DEVICE int head_after(std::uint64_t address) const {
    return static_cast<int>(-(static_cast<unsigned>(address) >> element_shift) & static_cast<unsigned>(width - 1));
  }
  [[nodiscard]] WEFT_HOST_DEVICE int head_at(std::int64_t index, const operand_plan& lead) const {
    return head_after(locate(space, lead.map, lead.base, index));
  }
};

/// For operands that disagree on the fastest axis, or lack whole vectors. Each block takes a tile.
struct tiled_map_plan {
  tile_grid grid;
  std::int64_t tiles = 0;
  walk elements;
  launch_config launch;
  std::size_t shared_bytes = 0;
};

/// A kernel's second parameter: a plan, and a plan for each operand, the outputs first.
template <int Operands>
struct map_arguments {
  map_plan plan;
  operand_plan operands[Operands];
};

template <int Operands>
struct tiled_map_arguments {
  tiled_map_plan plan;
  tile_operand operands[Operands];
};

/// For the kernel that runs a per-group step by itself.
template <int Operands>
struct lone_step_arguments {
  index_space groups;
  operand_plan operands[Operands];
};

}  // namespace weft::detail
