// Plans a normalize.
#pragma once

#include <functional>
#include <optional>
#include <vector>
#include <weft/engine/plan/boxes_plan.hpp>
#include <weft/engine/plan/normalize_plan.hpp>
#include <weft/engine/plan/rows_plan.hpp>

#include "cells.hpp"

namespace weft::detail {

/// The largest of the reducer's inputs, whose layout decides the table.
inline const operand& summed_lead(const problem& work, const normalize_counts& counts) {
  return largest_of(work, work.operands.subspan(counts.per_group() + counts.outputs, counts.summed));
}

struct team_launch {
  launch_config config;
  std::size_t shared_bytes;
  int team;
};

/// The operands are all but the totals' views.
struct planned_rows {
  rows_plan plan;
  team_launch launch;
  std::vector<row_operand> operands;
  std::optional<cell_merging> merging;
  bool ragged = false;
};

/// How many clusters of such a launch the GPU runs at once. That depends on how its SMs are grouped.
using cluster_counter = std::function<int(const team_launch&)>;

/// Whether each group is one row, laid out as these kernels need.
bool has_rows(const problem& work, const normalize_counts& counts, const rows_kernels& kernels);

/// Returns nothing unless that is so, and a team's registers hold a row.
std::optional<planned_rows> plan_rows(const problem& work, const normalize_counts& counts, const rows_kernels& kernels,
                                      const device_facts& device, const cluster_counter& clusters_at_once);

/// The same, where a per-group operand has only `base` and `across`, which runs over the groups.
struct planned_slabs {
  resident_plan plan;
  std::vector<resident_operand> operands;
  std::optional<cell_merging> merging;
  double time = 0;  ///< that it is likely to take, in nanoseconds

  /// Boxes never beat slabs of whole vectors.
  [[nodiscard]] bool may_lose_to_boxes() const { return plan.fringe > 0 || plan.fold.value > 1; }
};

/// Returns nothing if the layouts or the device need two passes.
std::optional<planned_slabs> plan_slabs(const problem& work, const normalize_counts& counts,
                                        const resident_kernels& kernels, const device_facts& device,
                                        bool independent_blocks);

struct planned_boxes {
  boxes_plan plan;
  team_launch launch{};
  std::vector<box_operand> operands;
  std::optional<cell_merging> merging;
};

/// Returns nothing unless a team's shared memory holds a group, and that is likely to be faster than the other way:
/// slabs that take `slab_time`, or with 0 two passes.
std::optional<planned_boxes> plan_boxes(const problem& work, const normalize_counts& counts, const box_kernels& kernels,
                                        const device_facts& device, const cluster_counter& clusters_at_once,
                                        double slab_time);

/// For two passes: an array with an element for each group, at address 0, in the order in which the groups lie in
/// memory.
operand group_array(const problem& work, const normalize_counts& counts, std::int64_t element_size,
                    std::int64_t alignment);

}  // namespace weft::detail
