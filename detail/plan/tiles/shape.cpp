#include "shape.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <utility>

#include "layout.hpp"

namespace weft::detail {
namespace {

/// An operand's run in global memory, and the axis along which a larger tile would lengthen it.
struct open_run {
  std::int64_t bytes;
  std::size_t axis = max_rank;
};

open_run run_of(const short_list<tile_axis>& axes, const operand& of) {
  std::int64_t bytes = of.element_size;
  for (const std::size_t d : memory_order(axes, of)) {
    const std::int64_t stride = std::abs(axes[d].whole.stride(of)) * of.element_size;
    if (stride >= bytes + tuning::sector_bytes) break;
    bytes += (axes[d].size - 1) * stride;
    if (axes[d].size < axes[d].whole.extent) return {bytes, d};
  }
  return {bytes};
}

/// Whether runs start on sector boundaries, given that the tensor and the tiles do.
bool runs_are_aligned(const short_list<tile_axis>& axes, const operand& of, const open_run& run) {
  if (run.axis == max_rank) return true;
  const std::int64_t inner = std::abs(axes[run.axis].whole.stride(of));
  return std::ranges::all_of(axes, [&](const tile_axis& axis) {
    return std::abs(axis.whole.stride(of)) <= inner || axis.byte_stride(of) % tuning::sector_bytes == 0;
  });
}

/// What a run costs beyond its own bytes.
double run_cost(const short_list<tile_axis>& axes, const operand& of, const open_run& run) {
  if (!is_copied(of)) return tuning::sector_bytes;
  const tuning::run_costs& costs = of.written ? tuning::write_costs : tuning::read_costs;
  const double shortness = std::min(1 + tuning::short_run_bytes / static_cast<double>(run.bytes), 3.0);
  return shortness * (runs_are_aligned(axes, of, run) ? costs.aligned : costs.misaligned);
}

/// The same number of tiles, with less to spare in the last. They start on sector boundaries if they did before.
std::int64_t evened_size(const tile_axis& axis) {
  const std::int64_t extent = axis.whole.extent;
  const auto eighth = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(axis.size / 8)));
  const std::int64_t grain = std::min<std::int64_t>(std::max(extent & -extent, eighth), tuning::sector_bytes);
  return std::min(axis.size, ceil_div(ceil_div(extent, axis.tiles()), grain) * grain);
}

}  // namespace

std::int64_t most_tile_elements(const problem& work, const device_facts& device) {
  constexpr std::int64_t tiles_per_sm = 3;
  return std::clamp(product(work.shape) / (device.multiprocessors * tiles_per_sm), tuning::min_tile_elements,
                    tuning::max_tile_elements);
}

tile_shape::tile_shape(const problem& work, const axis_list& kept, const axis_list& reduced) : work_(work) {
  for (const loop_axis& axis : kept) axes_.push_back({axis, false});
  for (const loop_axis& axis : reduced) axes_.push_back({axis, true});
}

std::int64_t tile_shape::elements(bool reduced) const {
  std::int64_t count = 1;
  for (const tile_axis& axis : axes_) count *= axis.reduced == reduced ? axis.size : 1;
  return count;
}

std::int64_t tile_shape::tiles(bool reduced) const {
  std::int64_t count = 1;
  for (const tile_axis& axis : axes_) count *= axis.reduced == reduced ? axis.tiles() : 1;
  return count;
}

std::int64_t tile_shape::shared_bytes() const {
  std::int64_t bytes = 0;
  for (const operand& one : work_.operands) bytes += is_copied(one) ? tile_layout(axes_, one).bytes() : 0;
  return bytes;
}

bool tile_shape::within(const tile_limits& limits) const {
  const std::int64_t groups = elements(false);
  return groups <= limits.groups && groups * elements(true) <= limits.elements && shared_bytes() <= limits.shared_bytes;
}

bool tile_shape::try_size(tile_axis& axis, std::int64_t size, const tile_limits& limits) {
  const std::int64_t before = axis.size;
  axis.size = std::min(size, axis.whole.extent);
  if (!within(limits)) axis.size = before;
  return axis.size > before;
}

void tile_shape::try_part_of_doubling(tile_axis& axis, const tile_limits& limits) {
  const std::int64_t extent = axis.whole.extent;
  for (const std::int64_t part : {axis.size / 2, axis.size / 4}) {
    // Runs that end on sector boundaries go on doing so.
    const bool keeps_alignment = part % tuning::sector_bytes == 0 || extent % 16 != 0 || axis.size + part >= extent;
    if (keeps_alignment || axis.reduced) try_size(axis, axis.size + part, limits);
  }
}

bool tile_shape::take_whole_groups(const tile_limits& limits) {
  const short_list<tile_axis> before = axes_;
  for (tile_axis& axis : axes_) axis.size = axis.reduced ? axis.whole.extent : axis.size;
  if (within(limits)) return true;
  axes_ = before;
  return false;
}

std::array<double, max_rank> tile_shape::traffic_at_stake() const {
  std::array<double, max_rank> stakes{};
  for (const operand& one : work_.operands) {
    if (one.kind != operand_kind::tensor) continue;
    // A view's element serves the tile along the axes that it repeats on, and a group's result serves the whole group.
    auto bytes = static_cast<double>(one.element_size);
    for (const tile_axis& axis : axes_) {
      if (axis.whole.stride(one) == 0) bytes /= static_cast<double>(is_copied(one) ? axis.size : axis.whole.extent);
    }
    const open_run run = run_of(axes_, one);
    const double waste = bytes * run_cost(axes_, one, run) / static_cast<double>(run.bytes);
    if (run.axis != max_rank) stakes[run.axis] += waste;
    for (std::size_t d = 0; is_copied(one) && d < axes_.size(); ++d) {
      if (axes_[d].whole.stride(one) == 0 && axes_[d].tiles() > 1) stakes[d] += bytes + waste;
    }
  }
  return stakes;
}

void tile_shape::cut_traffic(const tile_limits& limits, double tolerable) {
  double compulsory = 0;
  for (const operand& one : work_.operands)
    compulsory += bytes_of(work_, one) / static_cast<double>(product(work_.shape));
  unsigned stuck = 0;
  while (true) {
    std::array<double, max_rank> stakes = traffic_at_stake();
    for (std::size_t d = 0; d < axes_.size(); ++d) stakes[d] = ((stuck >> d) & 1U) != 0 ? 0 : stakes[d];
    const auto best = static_cast<std::size_t>(std::ranges::max_element(stakes) - stakes.begin());
    if (stakes[best] <= tolerable * compulsory) return;
    tile_axis& axis = axes_[best];
    if (try_size(axis, 2 * axis.size, limits)) continue;
    try_part_of_doubling(axis, limits);
    stuck |= 1U << best;
  }
}

void tile_shape::fill(const tile_limits& limits, bool reduced) {
  for (tile_axis& axis : axes_) {
    if (axis.reduced != reduced) continue;
    while (try_size(axis, 2 * axis.size, limits)) {
    }
    try_part_of_doubling(axis, limits);
  }
}

tile_grid tile_shape::settle() {
  for (tile_axis& axis : axes_) axis.size = evened_size(axis);
  // Tiles that share sectors or elements should run close in time, so an axis is the faster, the more is at stake on it
  // and the fewer its tiles. A sector that is written in two parts far apart must even be read back.
  std::array<double, max_rank> urgency = traffic_at_stake();
  for (const operand& one : work_.operands) {
    const open_run run = run_of(axes_, one);
    if (one.written && is_copied(one) && !runs_are_aligned(axes_, one, run))
      urgency[run.axis] *= tuning::split_sector_urgency;
  }
  const auto place = [&](std::size_t d) {
    return std::pair{axes_[d].reduced, axes_[d].reduced ? 0 : -urgency[d] / static_cast<double>(axes_[d].tiles())};
  };
  axis_order order;
  for (std::size_t d = 0; d < axes_.size(); ++d) {
    if (axes_[d].tiles() > 1) order.insert_by(d, place);
  }
  tile_grid grid;
  grid.small = tiles(false) * tiles(true) <= std::numeric_limits<std::int32_t>::max();
  for (const std::size_t d : order) {
    axes_[d].edge_bit = 1U << grid.rank;
    grid.counts[grid.rank++] = divisor_of(axes_[d].tiles());
  }
  return grid;
}

walk_axes tile_shape::walk_order(bool reduced, const operand& lead) const {
  const auto place = [&](const walk_axis& axis) {
    return static_cast<std::uint64_t>(std::abs(axes_[axis.id].whole.stride(lead))) - 1;
  };
  walk_axes order;
  for (std::size_t d = 0; d < axes_.size(); ++d) {
    if (axes_[d].reduced == reduced) order.insert_by({axes_[d].amount(), d}, place);
  }
  return order;
}

tile_operand tile_shape::describe_direct(const planned_walk& kept, const planned_walk& reduced,
                                         const std::array<std::uint64_t, max_rank>& strides) const {
  tile_operand plan;
  for (std::size_t d = 0; d < axes_.size(); ++d) {
    if (axes_[d].edge_bit == 0) continue;
    plan.tile_strides[std::countr_zero(axes_[d].edge_bit)] = strides[d] * static_cast<std::uint64_t>(axes_[d].size);
  }
  const auto stride_of = [&](std::size_t d) { return strides[d]; };
  plan.kept = kept.strides<std::uint64_t>(stride_of);
  plan.reduced = reduced.strides<std::uint64_t>(stride_of);
  return plan;
}

void tile_shape::describe(const planned_walk& kept, const planned_walk& reduced, int threads,
                          std::span<tile_operand> plans) const {
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const operand& one = work_.operands[i];
    std::array<std::uint64_t, max_rank> strides{};
    for (std::size_t d = 0; d < axes_.size(); ++d) strides[d] = axes_[d].byte_stride(one);
    plans[i] = describe_direct(kept, reduced, strides);
    plans[i].base = address_of(one);
    if (!is_copied(one)) continue;
    const tile_layout layout(axes_, one);
    const auto stride_of = [&](std::size_t d) { return layout.strides()[d]; };
    plans[i].kept = kept.strides<std::uint64_t>(stride_of);
    plans[i].reduced = reduced.strides<std::uint64_t>(stride_of);
    plans[i].copy = layout.copy_at(offset, threads);
    offset += layout.bytes();
  }
}

}  // namespace weft::detail
