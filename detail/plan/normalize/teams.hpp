// Shares out a one-pass normalize's table among blocks: the width of its slabs and the size of its teams.
#pragma once

#include <cstdint>
#include <functional>
#include <weft/engine/plan/calls.hpp>
#include <weft/engine/plan/normalize_plan.hpp>

#include "../../cuda/runtime.hpp"

namespace weft::detail {

/// All that the choice of teams needs to know of a table.
struct table_sizes {
  bool crosswise = false;
  std::int64_t columns = 0;
  std::int64_t steps = 0;  ///< lengthwise, in vectors
  std::int64_t fold = 1;
  std::int64_t cycle = 1;
  std::int64_t element_bytes = 0;
  std::int64_t moved_bytes = 0;  ///< by a vector of all the views
  std::int64_t run = 0;          ///< elements in a row; crosswise, from one row to the next
  std::int64_t row_fringe = 0;
  bool rows_adjoin = false;  ///< lengthwise, each column begins where the last ends
  bool varies = false;
  std::int64_t pinned_rows = 0;  ///< of a column, if each thread keeps to one

  /// The parts of a column that threads keep to.
  [[nodiscard]] std::int64_t stretches() const { return pinned_rows == 0 ? 1 : pinned_rows; }
};

/// The same of the kernels and the device.
struct team_limits {
  resident_kernels kernels;
  int multiprocessors = 0;
  int shared_bytes_per_sm = 0;
  int shared_bytes_per_block = 0;
  int l2_bytes = 0;
  double bytes_per_ns = 0;
  std::int64_t blocks = 0;  ///< in a grid
  bool has_clusters = false;
  bool has_grids = false;
};

team_limits team_limits_of(const resident_kernels& kernels, const device_facts& device, bool independent_blocks);

struct arrangement {
  teamwork joined_by = teamwork::block;
  int threads = 0;
  int slots = 0;
  int lanes = 0;
  int slab_groups = 0;
  int slabs = 0;
  int team = 1;
  int teams = 0;
  int blocks_per_sm = 0;
  int vectors = 0;  ///< these four as in a `resident_plan`
  int batches = 0;
  int kept = 0;
  int in_attic = 0;
};

/// For a grid, it returns whether to go on to the same slabs and blocks in larger teams.
using arrangement_taker = std::function<bool(const arrangement&)>;

/// Offers each that the kernels and the device can run.
/// Each shape of block and slab is first shown to `promises`, which may rule out all its teams.
void offer_arrangements(const table_sizes& sizes, const team_limits& limits, const arrangement_taker& promises,
                        const arrangement_taker& take);

}  // namespace weft::detail
