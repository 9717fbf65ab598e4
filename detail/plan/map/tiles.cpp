// Plans a map whose tiles pass through shared memory.

#include "../tiles/layout.hpp"
#include "plan.hpp"

namespace weft::detail {
namespace {

/// Threads follow the first output, unless that crowds the banks and another view's order does better.
planned_walk walk_of(const problem& work, const tile_shape& shape, int threads) {
  short_list<shared_strides> views;
  for (const operand& one : work.operands) {
    if (is_copied(one) && views.size() < max_rank) views.push_back(tile_layout(shape.axes(), one).strides());
  }
  planned_walk best = plan_walk(shape.walk_order(false, work.operands[0]), {.threads = threads, .pieces_first = true});
  if (bank_turns(best, views) <= static_cast<int>(2 * views.size())) return best;
  for (const operand& one : work.operands) {
    if (!is_copied(one)) continue;
    const planned_walk other =
        plan_walk(shape.walk_order(false, one), {.threads = threads, .pieces_first = true, .banks = views});
    if (&one == work.operands.data() || other.cost < best.cost) best = other;
  }
  return best;
}

}  // namespace

tiled_map_plan plan_tiled_map(const problem& work, const device_facts& device, std::span<tile_operand> operands) {
  const operand& lead = work.operands[0];
  tile_shape shape(work, merged(work, axes_in_memory_order(work, false, lead)), {});
  const std::int64_t elements = most_tile_elements(work, device);
  const tile_limits small{shared_bytes_for(tuning::small_tiles_per_sm, device), elements, elements};
  shape.cut_traffic({shared_bytes_for(tuning::large_tiles_per_sm, device), elements, elements},
                    tuning::tolerable_map_cost);
  shape.cut_traffic(small, 0);
  shape.fill(small, false);

  tiled_map_plan plan;
  plan.grid = shape.settle();
  plan.tiles = shape.tiles(false);
  plan.shared_bytes = static_cast<std::size_t>(shape.shared_bytes());
  const int threads = (2 * shape.shared_bytes() > 3 * small.shared_bytes ? 2 : 1) * tuning::tile_block;
  const planned_walk walk = walk_of(work, shape, threads);
  plan.elements = walk.shape;
  shape.describe(walk, {}, threads, operands);
  plan.launch = grid_for(plan.tiles * threads, threads, device.grid);
  return plan;
}

}  // namespace weft::detail
