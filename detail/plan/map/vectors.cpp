// Plans a map: the order of the elements, the kernel, and how each operand is read.
#include <algorithm>

#include "../../support/tuning.hpp"
#include "../axes.hpp"
#include "plan.hpp"

namespace weft::detail {
namespace {

/// Orders the elements so that the first output is written upwards in memory, and gives each operand its addresses.
axis_list lay_out(const problem& work, std::span<operand_plan> plans) {
  const operand& lead = work.operands[0];
  axis_list axes = axes_in_memory_order(work, false, lead);
  for (std::size_t i = 0; i < plans.size(); ++i) plans[i].base = address_of(work.operands[i]);
  for (loop_axis& axis : axes) {
    if (axis.stride(lead) >= 0) continue;
    for (std::size_t i = 0; i < plans.size(); ++i) {
      const operand& one = work.operands[i];
      plans[i].base += static_cast<std::uint64_t>((axis.extent - 1) * axis.stride(one) * one.element_size);
    }
    axis.scale = -1;
  }
  axes = merged(work, axes);
  for (std::size_t i = 0; i < plans.size(); ++i) plans[i].map = map_of(axes, work.operands[i]);
  return axes;
}

/// Tiles serve a view that the output's order would scatter, and an output whose runs are not whole vectors.
bool gains_from_tiles(const problem& work, const axis_list& axes, bool lacks_vectors) {
  if (axes.elements() < tuning::min_tiled_map_elements) return false;
  if (lacks_vectors && axes[0].stride(work.operands[0]) == 1) return true;
  return std::ranges::any_of(work.operands, [&](const operand& one) { return is_scattered(work, axes, one); });
}

}  // namespace

index_space plan_in_order(const problem& work, std::span<operand_plan> operands) {
  return space_of(lay_out(work, operands));
}

map_plan plan_map(const problem& work, const map_kernels& kernels, const device_facts& device,
                  std::span<operand_plan> operands) {
  const axis_list axes = lay_out(work, operands);
  map_plan plan;
  plan.space = space_of(axes);
  const auto access_at = [&](std::size_t i, int width) {
    return access_for(work.operands[i], width, plan.space, operands[i].map, operands[i].base);
  };

  // Scattered vectors would write parts of sectors, so an output without whole vectors takes the narrow kernel.
  // The wide one also needs a thread for each element that is left over.
  bool wide = kernels.width > 1 && plan.space.size >= std::int64_t{kernels.width} * kernels.width;
  for (std::size_t i = 0; wide && i < static_cast<std::size_t>(work.outputs); ++i) {
    wide = access_at(i, kernels.width) == access::vector;
  }
  plan.needs_tiles = kernels.tiled && gains_from_tiles(work, axes, !wide && kernels.width > 1);
  if (plan.needs_tiles) return plan;

  plan.backwards = work.follows_a_sweep;
  plan.width = wide ? kernels.width : 1;
  plan.depth = wide ? kernels.wide_depth : kernels.narrow_depth;
  plan.bands = banding_of(axes, plan.width, plan.depth, tuning::map_block, tuning::warp);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    operands[i].mode = work.operands[i].discarded ? access::none : access_at(i, plan.width);
    operands[i].advance = advance_of(plan.space, operands[i].map, plan.bands);
    operands[i].repeats = operands[i].advance == 0;
  }
  plan.launch = grid_for(plan.bands.batches, tuning::map_block, device.grid);
  return plan;
}

}  // namespace weft::detail
