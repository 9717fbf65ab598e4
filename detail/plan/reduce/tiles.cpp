// Plans a reduction whose tiles pass through shared memory.
#include <algorithm>
#include <cstdlib>

#include "../tiles/shape.hpp"
#include "splits.hpp"

namespace weft::detail {
namespace {

/// Small groups lie whole in a tile, and a thread finishes several. Otherwise a thread keeps one group through all the
/// tiles that it spans, so a tile has no more groups than the block has threads.
void grow(tile_shape& shape, const problem& work, std::int64_t group_bytes, const device_facts& device) {
  const std::int64_t elements = most_tile_elements(work, device);
  const std::int64_t bytes = shared_bytes_for(tuning::reduce_tiles_per_sm, device);
  const bool whole = group_bytes <= bytes / tuning::tile_block && shape.take_whole_groups({bytes, elements, 1});
  const tile_limits limits{bytes, elements, whole ? elements : tuning::tile_block};
  shape.cut_traffic(limits, tuning::tolerable_reduce_cost);
  shape.fill(limits, true);
  shape.fill(limits, false);
}

bool starts_with_reduced_axis(const tile_shape& shape, const operand& lead) {
  const auto place = [&](const tile_axis& axis) {
    return static_cast<std::uint64_t>(std::abs(axis.whole.stride(lead))) - 1;
  };
  return !shape.axes().empty() && std::ranges::min_element(shape.axes(), {}, place)->reduced;
}

}  // namespace

tiled_reduce_plan plan_tiled_reduce(const problem& work, const reduce_kernels& kernels, const device_facts& device,
                                    group_plan& totals, std::span<tile_operand> operands) {
  const operand& lead = lead_of(work);
  tile_shape shape(work, merged(work, axes_in_memory_order(work, false, lead)),
                   merged(work, axes_in_memory_order(work, true, lead)));
  grow(shape, work, std::min(totals.count, tuning::max_tile_elements) * kernels.streamed_bytes, device);

  tiled_reduce_plan plan;
  plan.grid = shape.settle();
  plan.kept_rank = static_cast<int>(
      std::ranges::count_if(shape.axes(), [](const tile_axis& axis) { return !axis.reduced && axis.tiles() > 1; }));
  plan.kept_tiles = divisor_of(shape.tiles(false));
  plan.reduced_tiles = shape.tiles(true);

  // Many groups go in the order of the output, so that their results are stored side by side.
  const planned_walk groups = shape.elements(false) > tuning::tile_block
                                  ? plan_walk(shape.walk_order(false, work.operands[0]),
                                              {.threads = tuning::tile_block, .adjacent = tuning::warp})
                                  : plan_walk_without_loop(shape.walk_order(false, lead));
  const int slots = std::min(groups.shape.items, tuning::tile_block);
  const int spare = shape.elements(false) > tuning::tile_block ? 1 : tuning::tile_block / slots;
  const planned_walk elements = plan_walk(shape.walk_order(true, lead), {.threads = spare});
  const int lanes = std::min(spare, elements.shape.items);
  plan.groups = groups.shape;
  plan.elements = elements.shape;
  plan.slots = small_divisor_of(slots);
  plan.lanes = small_divisor_of(lanes);
  plan.lanes_adjacent = starts_with_reduced_axis(shape, lead);
  shape.describe(groups, elements, tuning::tile_block, operands);
  const std::int64_t table_bytes = lanes > 1 ? slots * lanes * kernels.state_bytes : 0;
  const std::int64_t tile_bytes = shape.shared_bytes();
  plan.second_half = plan.reduced_tiles > 1 ? static_cast<unsigned>(tile_bytes) : 0;
  plan.shared_bytes = static_cast<std::size_t>(std::max(tile_bytes + plan.second_half, table_bytes));

  const std::int64_t resident = resident_blocks(device, tuning::tile_block,
                                                registers_for(kernels, reduce_strategy::tiles), plan.shared_bytes, 16);
  const std::int64_t splits = std::max(splits_to_fill(plan.kept_tiles.value, resident, plan.reduced_tiles),
                                       ceil_div(plan.reduced_tiles, tuning::max_tiles_per_split));
  plan.chunk = ceil_div(plan.reduced_tiles, splits);
  plan.splits = ceil_div(plan.reduced_tiles, plan.chunk);
  plan.launch = grid_for(plan.tiles() * tuning::tile_block, tuning::tile_block, device.grid);
  plan_partials(totals, plan.splits, kernels.state_bytes, device);
  if (plan.splits > 1) {
    std::array<std::uint64_t, max_rank> strides{};
    auto stride = static_cast<std::uint64_t>(plan.splits);
    for (std::size_t d = 0; d < shape.axes().size() && !shape.axes()[d].reduced; ++d) {
      strides[d] = stride;
      stride *= static_cast<std::uint64_t>(shape.axes()[d].whole.extent);
    }
    operands[0] = shape.describe_direct(groups, elements, strides);
  }
  return plan;
}

}  // namespace weft::detail
