// Plans a reduction: which axes are columns and which steps, the kernel, the tiles, and the split across blocks.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <weft/engine/reduce_plan.hpp>
#include <weft/engine/tuning.hpp>

#include "axes.hpp"

namespace weft::detail {
namespace {

struct table {
  axis_list columns;
  axis_list steps;
  bool crosswise = false;
};

std::span<const operand> inputs_of(const problem& work) {
  return work.operands.subspan(static_cast<std::size_t>(work.outputs));
}

/// The input with the most bytes to read, whose layout decides the plan.
const operand& lead_of(const problem& work) {
  const auto bytes = [&](const operand& one) {
    double count = one.in_memory() ? static_cast<double>(one.element_size) : 0;
    for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
      if (one.strides[axis] != 0) count *= static_cast<double>(work.shape[axis]);
    }
    return count;
  };
  return *std::ranges::max_element(inputs_of(work), {}, bytes);
}

table table_of(const problem& work, const operand& lead) {
  table result{merged(work, axes_in_memory_order(work, false, lead)),
               merged(work, axes_in_memory_order(work, true, lead))};
  if (result.columns.empty() || result.steps.empty()) {
    result.crosswise = result.steps.empty();
  } else {
    const std::int64_t across = std::abs(result.columns[0].stride(lead));
    const std::int64_t along = std::abs(result.steps[0].stride(lead));
    result.crosswise = across != 0 && (along == 0 || across < along);
  }
  return result;
}

int width_for(const table& shape, const reduce_kernels& kernels) {
  return shape.crosswise ? kernels.column_width : kernels.row_width;
}

access access_in(const table& shape, const operand& of, int width, std::uint64_t address) {
  const axis_list& vectors = shape.crosswise ? shape.columns : shape.steps;
  const axis_list& others = shape.crosswise ? shape.steps : shape.columns;
  return access_for(of, width, space_of(vectors), map_of(vectors, of), address | offset_bits(map_of(others, of)));
}

/// Whether the lead would be read in whole vectors, if its address were aligned.
bool has_vectors(const table& shape, const operand& lead, const reduce_kernels& kernels) {
  const int width = width_for(shape, kernels);
  const bool whole = shape.crosswise ? shape.columns.elements() % width == 0 : shape.steps.elements() >= width;
  return width > 1 && whole && lead.in_memory() && access_in(shape, lead, width, 0) == access::vector;
}

/// Moves the first `count` steps of the innermost reduced axis into the columns, inside or just outside the first.
table folded(const table& shape, std::int64_t count, bool innermost) {
  table result{.columns = {}, .steps = {}, .crosswise = true};
  const loop_axis part{count, shape.steps[0].source};
  for (std::size_t d = 0; d < shape.columns.size(); ++d) {
    if (d == 0 && innermost) result.columns.push_back(part);
    result.columns.push_back(shape.columns[d]);
    if (d == 0 && !innermost) result.columns.push_back(part);
  }
  if (shape.steps[0].extent > count) result.steps.push_back({shape.steps[0].extent / count, part.source, count});
  for (std::size_t d = 1; d < shape.steps.size(); ++d) result.steps.push_back(shape.steps[d]);
  return result;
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

/// A team of up to a warp, with a thread for each `per_thread` items; or the block, if that too would be kept busy and
/// there are too few teams to fill the GPU.
int team_for(std::int64_t items, std::int64_t per_thread, bool few_teams) {
  const std::int64_t wanted = std::max<std::int64_t>(ceil_div(items, per_thread), 1);
  if (wanted >= tuning::reduce_block / 2 && few_teams) return tuning::reduce_block;
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(wanted, tuning::warp))));
}

void tile_rows(reduce_plan& plan, std::int64_t wanted_blocks) {
  const bool few = plan.columns.size < wanted_blocks * (tuning::reduce_block / tuning::warp);
  plan.lanes = team_for(plan.steps.size / plan.width, plan.depth, few);
  plan.slots = tuning::reduce_block / plan.lanes;
  plan.column_tiles = divisor_of(std::max<std::int64_t>(ceil_div(plan.columns.size, plan.slots), 1));
}

void tile_columns(reduce_plan& plan, int state_bytes) {
  const std::int64_t threads = std::min(tuning::reduce_block, tuning::shared_bytes / (plan.width * state_bytes));
  const std::int64_t vectors = std::max<std::int64_t>(plan.columns.size / plan.width, 1);
  const std::int64_t useful_lanes = std::max<std::int64_t>(ceil_div(plan.steps.size, plan.depth), 1);
  // A warp's width, unless there are too few steps for the other warps. Tiles share the columns evenly.
  const std::int64_t widest = std::min(threads, std::max<std::int64_t>(tuning::warp, threads / useful_lanes));
  const std::int64_t even = ceil_div(vectors, ceil_div(vectors, widest));
  const std::int64_t slots = vectors < widest * tuning::warp ? even : widest;
  plan.slots = static_cast<int>(slots);
  plan.lanes = static_cast<int>(std::min(threads / slots, useful_lanes));
  plan.column_tiles = divisor_of(ceil_div(vectors, slots));
  plan.shared_bytes = static_cast<std::size_t>(slots * plan.lanes * plan.width * state_bytes);
}

void split_steps(reduce_plan& plan, std::int64_t wanted_blocks) {
  const std::int64_t batches = ceil_div(plan.bands.batches, plan.lanes);
  const std::int64_t to_fill =
      std::min(wanted_blocks / plan.column_tiles.value, batches / tuning::min_batches_per_split);
  const std::int64_t splits = std::max({to_fill, ceil_div(batches, tuning::max_batches_per_split), std::int64_t{1}});
  plan.chunk = std::max<std::int64_t>(ceil_div(batches, splits), 1) * plan.lanes;
  plan.splits = std::max<std::int64_t>(ceil_div(plan.bands.batches, plan.chunk), 1);
}

void plan_partials(reduce_plan& plan, const problem& work, const table& shape, int state_bytes,
                   const device_facts& device) {
  if (plan.groups.size == 0 || plan.partials() == 1) return;
  std::array<std::uint64_t, max_rank> strides{};
  std::int64_t group_stride = plan.partials();
  for (std::size_t d = 0; d < shape.columns.size(); ++d) {
    const bool is_folded = work.reduces(shape.columns[d].source);
    strides[d] = static_cast<std::uint64_t>(is_folded ? 1 : group_stride);
    if (!is_folded) group_stride *= shape.columns[d].extent;
  }
  plan.partial_map = map_of(shape.columns, strides);
  plan.scratch_bytes = static_cast<std::size_t>(plan.groups.size * plan.partials() * state_bytes);
  const bool few = plan.groups.size < std::int64_t{device.multiprocessors} * tuning::row_blocks_per_sm;
  plan.finish_lanes = team_for(plan.partials(), tuning::partials_per_thread, few);
  plan.finish_tiles = ceil_div(plan.groups.size, tuning::reduce_block / plan.finish_lanes);
  plan.finish_launch = grid_for(plan.finish_tiles * tuning::reduce_block, tuning::reduce_block, device.grid);
}

/// The index spaces, and each operand's addresses in them.
reduce_plan lay_out(const problem& work, const table& unfolded, const table& shape, std::span<operand_plan> outputs,
                    std::span<reduce_input> inputs) {
  reduce_plan plan;
  plan.groups = space_of(unfolded.columns);
  plan.columns = space_of(shape.columns);
  plan.steps = space_of(shape.steps);
  plan.count = unfolded.steps.elements();
  plan.folded = plan.count == 0 ? 1 : plan.count / plan.steps.size;
  plan.crosswise = shape.crosswise;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = {.base = address_of(work.operands[i]), .map = map_of(unfolded.columns, work.operands[i])};
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const operand& input = inputs_of(work)[i];
    inputs[i] = {{.base = address_of(input), .map = map_of(shape.steps, input)}, map_of(shape.columns, input)};
  }
  return plan;
}

}  // namespace

reduce_plan plan_host_reduce(const problem& work, std::span<operand_plan> outputs, std::span<reduce_input> inputs) {
  const table shape = table_of(work, lead_of(work));
  return lay_out(work, shape, shape, outputs, inputs);
}

reduce_plan plan_reduce(const problem& work, const reduce_kernels& kernels, const device_facts& device,
                        std::span<operand_plan> outputs, std::span<reduce_input> inputs) {
  const operand& lead = lead_of(work);
  const table unfolded = table_of(work, lead);
  const table shape = better_by_folding(unfolded, lead, kernels).value_or(unfolded);
  reduce_plan plan = lay_out(work, unfolded, shape, outputs, inputs);

  plan.width = has_vectors(shape, lead, kernels) ? width_for(shape, kernels) : 1;
  plan.depth = tuning::reduce_depth(plan.crosswise, plan.width, kernels.streamed_bytes, kernels.state_bytes);
  const std::int64_t wanted_blocks =
      std::int64_t{device.multiprocessors} *
      (plan.crosswise ? tuning::column_blocks_per_sm(plan.width) : tuning::row_blocks_per_sm);
  if (plan.crosswise) {
    tile_columns(plan, kernels.state_bytes);
  } else {
    tile_rows(plan, wanted_blocks);
  }
  plan.bands = banding_of(shape.steps, plan.crosswise ? 1 : plan.width, plan.depth, plan.lanes);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    operand_plan& steps = inputs[i].steps;
    steps.mode = access_in(shape, inputs_of(work)[i], plan.width, steps.base);
    steps.advance = advance_of(plan.steps, steps.map, plan.bands);
    steps.repeats = offset_bits(steps.map) == 0;
  }

  split_steps(plan, wanted_blocks);
  plan.launch = grid_for(plan.tiles() * tuning::reduce_block, tuning::reduce_block, device.grid);
  plan_partials(plan, work, shape, kernels.state_bytes, device);
  return plan;
}

}  // namespace weft::detail
