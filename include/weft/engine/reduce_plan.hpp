// How a reduction is laid over threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <weft/engine/indexing.hpp>
#include <weft/engine/problem.hpp>
#include <weft/engine/runtime.hpp>

namespace weft::detail {

/// The kernels that were compiled for a call's types. Each direction also has a kernel of width 1.
struct reduce_kernels {
  int row_width = 1;
  int column_width = 1;
  int streamed_bytes = 0;  ///< of one element of all the views together
  int state_bytes = 0;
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
  std::int64_t first_batch;  ///< it takes every `lanes`-th batch from here
  std::int64_t end_batch;
};

/// The elements form a table. Each column is summed down its steps into one state. A column is a group, unless short
/// runs of a reduced axis were folded into the columns to make whole vectors; then `folded` columns make up a group.
///
/// A block takes a tile of `slots` columns (or vectors of columns) and `chunk` batches, with `lanes` threads on each.
/// If a group has several partial states, they go to scratch memory, and a second kernel merges them.
struct reduce_plan {
  index_space groups;
  index_space columns;
  index_space steps;
  std::int64_t count = 0;  ///< elements in a group

  bool crosswise = false;  ///< vectors and adjacent threads lie across the columns, not along the steps
  int width = 1;
  int depth = 1;
  int slots = 1;
  int lanes = 1;
  banding bands;  ///< of the steps; the last split takes those that are left over
  std::int64_t chunk = 0;
  divisor column_tiles;
  std::int64_t splits = 1;
  launch_config launch;
  std::size_t shared_bytes = 0;

  std::int64_t folded = 1;
  stride_map partial_map;  ///< from a column to its place among the partial states, for split 0
  int finish_lanes = 1;
  std::int64_t finish_tiles = 0;
  launch_config finish_launch;
  std::size_t scratch_bytes = 0;

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t tiles() const { return column_tiles.value * splits; }
  /// Partial states of each group. They are adjacent.
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t partials() const { return splits * folded; }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t partial_of(std::int64_t column, std::int64_t split) const {
    return static_cast<std::int64_t>(locate(columns, partial_map, 0, column)) + split * folded;
  }

  [[nodiscard]] WEFT_HOST_DEVICE reduce_share share_of(std::int64_t tile, int thread) const {
    const int slot = crosswise ? thread % slots : thread / lanes;
    const int lane = crosswise ? thread / slots : thread % lanes;
    const std::int64_t slot_columns = crosswise ? width : 1;
    const std::int64_t split = column_tiles.quotient(tile);
    const std::int64_t tile_column = (tile - split * column_tiles.value) * slots * slot_columns;
    const std::int64_t column = tile_column + slot * slot_columns;
    const std::int64_t begin = split * chunk;
    const std::int64_t end = bands.batches - begin < chunk ? bands.batches : begin + chunk;
    return {slot, lane, split, tile_column, column, lane < lanes && column < columns.size, begin + lane, end};
  }
};

template <int Inputs>
struct reduce_inputs {
  reduce_input plans[Inputs];
};

/// A plan with its operands. Planning is apart from running so that an op can size its scratch memory first.
template <int Outputs, int Inputs>
struct planned_reduce {
  const char* op;
  reduce_plan plan{};
  operand_plan outputs[Outputs]{};
  reduce_inputs<Inputs> inputs{};
};

/// Fills in one plan for each output and input of `work`. The tiling, and so the scratch size, depends on shapes and
/// strides but not on addresses.
reduce_plan plan_reduce(const problem& work, const reduce_kernels& kernels, const device_facts& device,
                        std::span<operand_plan> outputs, std::span<reduce_input> inputs);

/// For the host, which needs only the three index spaces, and never folds.
reduce_plan plan_host_reduce(const problem& work, std::span<operand_plan> outputs, std::span<reduce_input> inputs);

std::string explain(const problem& work, const reduce_plan& plan, std::span<const reduce_input> inputs);

}  // namespace weft::detail
