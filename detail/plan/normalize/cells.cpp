#include "cells.hpp"

#include <algorithm>

#include "team_layout.hpp"

namespace weft::detail {

normalize_totals::normalize_totals(const problem& work, const normalize_counts& counts, int cell_bytes)
    : work_(work), views_(work.operands.last(counts.totals)), cell_bytes_(cell_bytes) {
  for (const operand& one : views_) {
    if (!one.in_memory()) continue;
    agree_ &= !exist_ || reduced_ == axes_reduced_by(work, one);
    reduced_ = axes_reduced_by(work, one);
    exist_ = true;
  }
  if (!exist_) return;
  const double data = bytes_of(work, largest_of(work, work.operands));
  most_bytes_ = std::clamp(data / 2, tuning::free_cells_bytes, tuning::max_cells_bytes);
}

bool normalize_totals::afford(const axis_list& cells) const {
  auto bytes = static_cast<double>(cell_bytes_);
  double partials = 1;
  for (const loop_axis& axis : cells) {
    bytes *= static_cast<double>(axis.extent);
    if (!vary_along(axis)) partials *= static_cast<double>(axis.extent);
  }
  return bytes <= most_bytes_ && partials <= tuning::max_partial_cells;
}

cell_merging normalize_totals::merging(const axis_list& cells, const device_facts& device) const {
  axis_list kept;
  axis_list reduced;
  std::array<std::uint64_t, max_rank> kept_strides{};
  std::array<std::uint64_t, max_rank> reduced_strides{};
  std::int64_t stride = cell_bytes_;
  for (const loop_axis& axis : cells) {
    if (axis.extent == 1) continue;
    axis_list& own = vary_along(axis) ? kept : reduced;
    (vary_along(axis) ? kept_strides : reduced_strides)[own.size()] = static_cast<std::uint64_t>(stride);
    own.push_back(axis);
    stride *= axis.extent;
  }
  cell_merging result{{.slots = {},
                       .count = product(work_.shape) / kept.elements(),
                       .groups = space_of(kept),
                       .partials = space_of(reduced),
                       .by_group = map_of(kept, kept_strides),
                       .by_partial = map_of(reduced, reduced_strides)},
                      {},
                      {},
                      static_cast<std::size_t>(stride)};
  for (const operand& one : views_) result.outputs.push_back({.base = address_of(one), .map = map_of(kept, one)});

  // Narrow tiles reach more SMs, as long as they take whole sectors. Many partial states need all the lanes.
  cells_plan& plan = result.plan;
  const std::int64_t wanted_lanes = ceil_div(plan.partials.size, tuning::cells_per_thread);
  const auto least =
      std::min<std::int64_t>({tuning::sector_bytes / cell_bytes_, plan.groups.size,
                              std::int64_t{tuning::max_cells_block} * tuning::cells_per_thread / wanted_lanes});
  const std::int64_t most = tuning::max_cells_block / std::min<std::int64_t>(wanted_lanes, tuning::warp);
  const int slots = floor_power(std::max(std::min(plan.groups.size / device.multiprocessors * 3 / 2, most), least));
  plan.slots = small_divisor_of(slots);
  plan.lanes = static_cast<int>(std::min<std::int64_t>(wanted_lanes, tuning::max_cells_block / slots));
  plan.tiles = ceil_div(plan.groups.size, slots);
  const int threads = slots * plan.lanes;
  result.launch = grid_for(plan.tiles * threads, threads, device.grid);
  return result;
}

}  // namespace weft::detail
