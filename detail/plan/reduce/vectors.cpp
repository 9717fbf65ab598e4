// Plans a reduction: which axes are columns and which steps, the kernel, the tiles, and the split across blocks.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <optional>

#include "../../support/tuning.hpp"
#include "../table.hpp"
#include "splits.hpp"

namespace weft::detail {
namespace {

int width_for(const table& shape, const reduce_kernels& kernels) {
  return shape.crosswise ? kernels.column_width : kernels.row_width;
}

/// Whether the lead would be read in whole vectors, if its address were aligned.
bool has_vectors(const table& shape, const operand& lead, const reduce_kernels& kernels) {
  const int width = width_for(shape, kernels);
  const bool whole = shape.crosswise ? shape.columns.elements() % width == 0 : shape.steps.elements() >= width;
  return width > 1 && whole && (lead.in_memory() || lead.kind == operand_kind::taken) &&
         access_in(shape, lead, width, 0) == access::vector;
}

/// Three channels become whole vectors if a few rows count as one. Planes of 7 x 7 do if a row is all the planes.
std::optional<table> better_by_folding(const table& shape, const operand& lead, const reduce_kernels& kernels) {
  if (shape.columns.empty() || shape.steps.empty() || shape.steps[0].extent == 0) return {};
  const std::int64_t run = shape.steps[0].extent;
  const bool short_rows = !shape.crosswise && run < tuning::line_bytes / lead.element_size;
  if (has_vectors(shape, lead, kernels) && !short_rows) return {};
  const std::int64_t width = kernels.column_width;
  const std::int64_t count = shape.crosswise ? width / std::gcd(width, shape.columns[0].extent) : run;
  if (count == 1 || run % count != 0) return {};
  const table candidate = folded(shape, count, !shape.crosswise);
  const std::int64_t least_steps =
      ceil_div(tuning::min_bytes_per_folded_state * kernels.state_bytes, lead.element_size);
  if (candidate.steps.elements() < least_steps || !has_vectors(candidate, lead, kernels)) return {};
  return candidate;
}

/// Whether the positions of a batch rise evenly and stay within 32 bits of its first, as an `ordinal` source needs.
bool positions_rise(const reduce_plan& plan, const operand_plan& position) {
  const auto advance = static_cast<std::int64_t>(position.advance);
  if (plan.folded > 1 || advance > std::numeric_limits<std::int32_t>::max() / plan.depth) return false;
  if (plan.strategy == reduce_strategy::columns) return true;
  const bool whole_vectors =
      position.map.first == position.map.last || run_length(plan.steps, position.map) % plan.width == 0;
  return whole_vectors && advance / plan.width >= static_cast<std::int64_t>(position.map.step);
}

/// Whether the vector kernel is right, and no slower than tiles would be. It goes by shapes and strides alone.
bool vectors_suit(const problem& work, const table& unfolded, const table& shape, const reduce_plan& plan,
                  std::span<const reduce_input> inputs) {
  const operand& lead = lead_of(work);
  axis_list visited = shape.crosswise ? shape.columns : shape.steps;
  for (const loop_axis& axis : shape.crosswise ? shape.steps : shape.columns) {
    if (visited.size() < max_rank) visited.push_back(axis);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const operand& one = input_operands(work)[i];
    if (one.written && access_in(shape, one, plan.width, 0) != access::vector) return false;
    if (one.kind == operand_kind::ordinal && !positions_rise(plan, inputs[i].steps)) return false;
    if (&one != &lead && is_scattered(work, visited, one)) return false;
  }
  const std::int64_t count = unfolded.steps.elements();
  if (count >= tuning::min_column_bytes / lead.element_size) return true;
  return !shape.crosswise && count * lead.element_size >= tuning::min_row_bytes &&
         !is_scattered(work, unfolded.columns, work.operands[0]);
}

void tile_rows(reduce_plan& plan, std::int64_t resident) {
  const bool few = plan.columns.size < resident * tuning::reduce_block / tuning::warp;
  const int lanes = lanes_for(plan.steps.size / plan.width, plan.depth, few);
  plan.lanes = small_divisor_of(lanes);
  plan.slots = small_divisor_of(tuning::reduce_block / lanes);
  plan.column_tiles = divisor_of(std::max<std::int64_t>(ceil_div(plan.columns.size, plan.slots.value), 1));
}

/// Lanes cost a merge for each column, and splits cost partial states. So tiles are wide where the columns alone fill
/// the GPU, and otherwise as narrow as memory allows, unless that leaves the lanes too few steps.
void tile_columns(reduce_plan& plan, int state_bytes, std::int64_t resident) {
  const std::int64_t threads = std::min(tuning::reduce_block, tuning::shared_bytes / (plan.width * state_bytes));
  const std::int64_t vectors = std::max<std::int64_t>(plan.columns.size / plan.width, 1);
  const std::int64_t batches = std::max<std::int64_t>(ceil_div(plan.steps.size, plan.depth), 1);
  const std::int64_t per_lane =
      std::clamp<std::int64_t>(vectors * batches / (resident * threads), 1, tuning::batches_per_lane);
  const std::int64_t useful_lanes = ceil_div(batches, per_lane);
  const auto to_fill = std::bit_floor(static_cast<std::uint64_t>(vectors / (resident * tuning::enough_waves)));
  const auto for_lanes = std::bit_ceil(static_cast<std::uint64_t>(threads / useful_lanes));
  const std::int64_t widest =
      std::min(threads, std::max(static_cast<std::int64_t>(std::max(to_fill, for_lanes)), tuning::min_column_slots));
  // A few tiles share the columns evenly.
  const std::int64_t even = ceil_div(vectors, ceil_div(vectors, widest));
  const std::int64_t slots = vectors < widest * tuning::warp ? even : widest;
  const std::int64_t lanes = std::min(threads / slots, batches);
  plan.slots = small_divisor_of(slots);
  plan.lanes = small_divisor_of(lanes);
  plan.column_tiles = divisor_of(ceil_div(vectors, slots));
  plan.shared_bytes = static_cast<std::size_t>(slots * lanes * plan.width * state_bytes);
}

void split_steps(reduce_plan& plan, std::int64_t resident) {
  const std::int64_t batches = ceil_div(plan.bands.batches, plan.lanes.value);
  const std::int64_t splits =
      std::max(splits_to_fill(plan.column_tiles.value, resident, batches / tuning::min_batches_per_split),
               ceil_div(batches, tuning::max_batches_per_split));
  plan.splits = std::max<std::int64_t>(ceil_div(batches, std::max<std::int64_t>(ceil_div(batches, splits), 1)), 1);
}

/// From a column to its place among the partial states.
stride_map partial_map_of(const problem& work, const axis_list& columns, std::int64_t partials) {
  std::array<std::uint64_t, max_rank> strides{};
  std::int64_t group_stride = partials;
  for (std::size_t d = 0; d < columns.size(); ++d) {
    const bool is_folded = work.reduces(columns[d].source);
    strides[d] = static_cast<std::uint64_t>(is_folded ? 1 : group_stride);
    if (!is_folded) group_stride *= columns[d].extent;
  }
  return map_of(columns, strides);
}

/// The index spaces, and each operand's addresses in them.
reduce_plan lay_out(const problem& work, const table& unfolded, const table& shape, group_plan& totals,
                    std::span<operand_plan> outputs, std::span<reduce_input> inputs) {
  reduce_plan plan;
  totals.groups = space_of(unfolded.columns);
  plan.columns = space_of(shape.columns);
  plan.steps = space_of(shape.steps);
  totals.count = unfolded.steps.elements();
  plan.folded = totals.count == 0 ? 1 : totals.count / plan.steps.size;
  plan.strategy = shape.crosswise ? reduce_strategy::columns : reduce_strategy::rows;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = {.base = address_of(work.operands[i]), .map = map_of(unfolded.columns, work.operands[i])};
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const operand& input = input_operands(work)[i];
    inputs[i] = {{.base = address_of(input), .map = map_of(shape.steps, input)}, map_of(shape.columns, input)};
  }
  return plan;
}

}  // namespace

reduce_plan plan_host_reduce(const problem& work, group_plan& totals, std::span<operand_plan> outputs,
                             std::span<reduce_input> inputs) {
  const table shape = table_of(work, lead_of(work));
  return lay_out(work, shape, shape, totals, outputs, inputs);
}

reduce_plan plan_reduce(const problem& work, const reduce_kernels& kernels, const device_facts& device,
                        group_plan& totals, std::span<operand_plan> outputs, std::span<reduce_input> inputs) {
  const operand& lead = lead_of(work);
  const table unfolded = table_of(work, lead);
  const table shape = better_by_folding(unfolded, lead, kernels).value_or(unfolded);
  reduce_plan plan = lay_out(work, unfolded, shape, totals, outputs, inputs);

  // Without elements the vector kernels read nothing, and at width 1 they take any layout.
  const bool empty = product(work.shape) == 0;
  if (empty) plan.strategy = reduce_strategy::rows;
  const bool crosswise = plan.strategy == reduce_strategy::columns;
  plan.width = crosswise ? kernels.column_width : kernels.row_width;
  plan.depth = tuning::reduce_depth(crosswise, plan.width, kernels.streamed_bytes, kernels.state_bytes);
  const auto resident = [&] {
    return resident_blocks(device, tuning::reduce_block, registers_for(kernels, plan.strategy), plan.shared_bytes,
                           crosswise ? tuning::column_blocks_per_sm : tuning::row_blocks_per_sm);
  };
  if (crosswise) {
    tile_columns(plan, kernels.state_bytes, resident());
  } else {
    tile_rows(plan, resident());
  }
  plan.bands =
      banding_of(shape.steps, crosswise ? 1 : plan.width, plan.depth, plan.lanes.value, crosswise ? 1 : tuning::warp);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    operand_plan& steps = inputs[i].steps;
    const operand& one = input_operands(work)[i];
    steps.mode = one.discarded ? access::none : access_in(shape, one, plan.width, steps.base);
    steps.advance = advance_of(plan.steps, steps.map, plan.bands);
    steps.repeats = offset_bits(steps.map) == 0;
  }
  if (kernels.tiled && !empty &&
      !(has_vectors(shape, lead, kernels) && vectors_suit(work, unfolded, shape, plan, inputs))) {
    plan.strategy = reduce_strategy::tiles;
    return plan;
  }

  split_steps(plan, resident());
  plan.launch = grid_for(plan.tiles() * tuning::reduce_block, tuning::reduce_block, device.grid);
  plan_partials(totals, plan.splits * plan.folded, kernels.state_bytes, device);
  plan.partial_map = partial_map_of(work, shape.columns, totals.partials);
  return plan;
}

}  // namespace weft::detail
