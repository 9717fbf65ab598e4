// How a reduction is laid over threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/indexing.hpp>
#include <weft/engine/plan/tiling.hpp>
#include <weft/launch.hpp>

namespace weft::detail {

enum class reduce_strategy : std::uint8_t {
  rows,     ///< vectors and adjacent threads lie along the reduced axes
  columns,  ///< they lie across the kept axes
  tiles,    ///< no vectors fit, so tiles pass through shared memory
};

/// How groups are finished. If one has several partial states, they lie side by side in scratch memory, and a second
/// kernel merges them with `lanes` threads.
struct group_plan {
  index_space groups;
  std::int64_t count = 0;  ///< elements in a group
  std::int64_t partials = 1;
  int lanes = 1;
  std::int64_t tiles = 0;
  launch_config launch;
  std::size_t scratch_bytes = 0;
  void* partial_states = nullptr;  ///< each launch fills it in
};

/// An input moves with the step by `steps.map`, and with the column by `columns`.
struct reduce_input {
  operand_plan steps;
  stride_map columns;
};

/// The part of one tile that falls to one thread.
struct reduce_share {
  int slot;
  int lane;
  std::int64_t split;
  std::int64_t tile_column;  ///< the first column of the tile
  std::int64_t column;       ///< the first column of the thread
  bool active;
  std::int64_t first_batch;
};

/// The elements form a table. Each column is summed down its steps into one state. A column is a group, unless short
/// runs of a reduced axis were folded into the columns to make whole vectors; then `folded` columns make up a group.
///
/// A block takes a tile of `slots` columns (or vectors of columns) with `lanes` threads on each. Its splits interleave,
/// so that together they sweep memory from its start to its end.
struct reduce_plan {
  reduce_strategy strategy = reduce_strategy::rows;  ///< for `tiles`, nothing else counts
  index_space columns;
  index_space steps;

  int width = 1;
  int depth = 1;
  small_divisor slots;
  small_divisor lanes;
  banding bands;  ///< of the steps; the last split takes those that are left over
  divisor column_tiles;
  std::int64_t splits = 1;
  launch_config launch;
  std::size_t shared_bytes = 0;

  std::int64_t folded = 1;
  stride_map partial_map;  ///< from a column to its place among the partial states, for split 0

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t tiles() const { return column_tiles.value * splits; }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t between_batches() const { return splits * lanes.value; }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t partial_of(std::int64_t column, std::int64_t split) const {
    return static_cast<std::int64_t>(locate(columns, partial_map, 0, column)) + split * folded;
  }

  [[nodiscard]] WEFT_HOST_DEVICE reduce_share share_of(std::int64_t tile, int thread) const {
    const bool crosswise = strategy == reduce_strategy::columns;
    const small_divisor& adjacent = crosswise ? slots : lanes;
    const int outer = adjacent.quotient(thread);
    const int inner = thread - outer * adjacent.value;
    const int slot = crosswise ? inner : outer;
    const int lane = crosswise ? outer : inner;
    const std::int64_t slot_columns = crosswise ? width : 1;
    const std::int64_t split = column_tiles.quotient(tile);
    const std::int64_t tile_column = (tile - split * column_tiles.value) * slots.value * slot_columns;
    const std::int64_t column = tile_column + slot * slot_columns;
    return {slot,
            lane,
            split,
            tile_column,
            column,
            lane < lanes.value && column < columns.size,
            split * lanes.value + lane};
  }
};

/// A block takes one tile of the kept axes, and `chunk` tiles of the reduced ones in turn. `lanes` threads share each
/// item of the walk over the groups. That walk has a loop only if there is one lane and one tile of the reduced axes.
struct tiled_reduce_plan {
  tile_grid grid;
  int kept_rank = 0;  ///< the grid's first axes are kept, and the rest reduced
  divisor kept_tiles;
  std::int64_t reduced_tiles = 1;
  std::int64_t chunk = 1;
  std::int64_t splits = 1;
  walk groups;
  walk elements;
  small_divisor slots;
  small_divisor lanes;
  bool lanes_adjacent = false;
  unsigned second_half = 0;  ///< where in shared memory every second tile goes
  launch_config launch;
  std::size_t shared_bytes = 0;

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t tiles() const { return kept_tiles.value * splits; }

  [[nodiscard]] WEFT_HOST_DEVICE bool one_group_each() const {
    return groups.loop.usual == 1 && groups.items == slots.value;
  }

  struct role {
    int slot;
    int lane;
    bool active;
  };

  [[nodiscard]] WEFT_HOST_DEVICE role role_of(int thread) const {
    const small_divisor& adjacent = lanes_adjacent ? lanes : slots;
    const int outer = adjacent.quotient(thread);
    const int inner = thread - outer * adjacent.value;
    return {lanes_adjacent ? outer : inner, lanes_adjacent ? inner : outer, thread < slots.value * lanes.value};
  }
};

/// The second parameter of the kernel that merges partial states, and the start of the others'.
template <int Outputs>
struct group_arguments {
  group_plan plan;
  operand_plan outputs[Outputs];
};

template <int Outputs, int Inputs>
struct reduce_arguments {
  group_arguments<Outputs> groups;
  reduce_plan plan;
  reduce_input inputs[Inputs];
};

/// With several splits, the first output's "address" is the place of the group's first partial state.
template <int Outputs, int Inputs>
struct tiled_reduce_arguments {
  group_arguments<Outputs> groups;
  tiled_reduce_plan plan;
  tile_operand operands[Outputs + Inputs];
};

}  // namespace weft::detail
