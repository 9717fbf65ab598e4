#include "explain.hpp"

#include "../support/message.hpp"
#include "tiles/layout.hpp"

namespace weft::detail {
namespace {

std::string heading(const problem& work) {
  dims reduced;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (work.reduces(axis)) reduced.push_back(axis);
  }
  return text(work.op, " of shape ", work.shape, reduced.size() == 0 ? "" : text(" over axes ", reduced), "\n");
}

std::string describe(const launch_config& launch) {
  return text("grid ", dims{launch.grid.x, launch.grid.y, launch.grid.z}, " of ", launch.block.x, " threads");
}

std::string describe(const operand& one, const operand_plan& plan, int width) {
  if (one.kind == operand_kind::scalar) return text("  ", one, ": a scalar\n");
  if (one.kind == operand_kind::taken) return text("  ", one, ": looked up in its table\n");
  if (!one.in_memory()) return text("  ", one, ": computed\n");
  if (one.discarded) return text("  ", one, ": left to another pass\n");
  std::string how = text(std::min<std::int64_t>(width * one.element_size, tuning::vector_bytes), "-byte accesses");
  if (plan.mode == access::splat) how = "one element for each vector";
  if (is_paired(plan.mode) || plan.mode == access::none)
    how = text(std::min<std::int64_t>(2 * one.element_size * width, tuning::vector_bytes),
               "-byte accesses, shared with the view that it interleaves with");
  if (plan.mode == access::shifted) how = "loaded element by element, since it is not aligned as the output is";
  if (plan.mode == access::gather) how = "gathered element by element";
  return text("  ", one, ": ", how, plan.repeats ? ", the same throughout a thread\n" : "\n");
}

std::string describe_tiles(const problem& work, std::span<const tile_operand> operands) {
  std::string result;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const operand& one = work.operands[i];
    if (is_copied(one) && !one.discarded) {
      result += text("  ", one, ": through shared memory, 16-byte accesses in runs of ",
                     operands[i].copy.run_bytes.usual, " bytes\n");
    } else {
      result += describe(one, {.mode = access::vector}, 1);
    }
  }
  return result;
}

std::string describe(const group_plan& totals) {
  if (totals.partials == 1) return "";
  return text("  a second kernel merges ", totals.partials, " partial states for each group, from ",
              totals.scratch_bytes, " bytes of scratch\n");
}

}  // namespace

std::string explain_host(const problem& work) { return heading(work) + "  one loop on the calling thread\n"; }

std::string explain(const problem& work, const map_plan& plan, std::span<const operand_plan> operands) {
  std::string result = text(
      heading(work), "  ", describe(plan.launch), ", each with ", plan.depth, " vectors of ", plan.width, ", ",
      plan.pitch, " elements apart\n",
      plan.ragged ? text("  ", plan.row_fringe.value, " elements at the ends of each row are taken one by one\n") : "");
  for (std::size_t i = 0; i < operands.size(); ++i) result += describe(work.operands[i], operands[i], plan.width);
  return result;
}

std::string explain(const problem& work, const group_plan& totals, const reduce_plan& plan,
                    std::span<const reduce_input> inputs) {
  std::string result = text(heading(work), "  ", plan.columns.size,
                            plan.strategy == reduce_strategy::columns ? " columns of " : " rows of ", plan.steps.size,
                            " elements, ", plan.lanes.value, " threads on each, ", plan.depth, " vectors of ",
                            plan.width, " at a time\n  ", describe(plan.launch), "\n");
  result += describe(totals);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    result += describe(work.operands[static_cast<std::size_t>(work.outputs) + i], inputs[i].steps, plan.width);
  }
  return result;
}

std::string explain(const problem& work, const tiled_map_plan& plan, std::span<const tile_operand> operands) {
  return text(heading(work), "  ", plan.tiles, " tiles in ", plan.shared_bytes, " bytes of shared memory, ",
              describe(plan.launch), "\n", describe_tiles(work, operands));
}

std::string explain(const problem& work, const group_plan& totals, const tiled_reduce_plan& plan,
                    std::span<const tile_operand> operands) {
  return text(heading(work), "  ", plan.kept_tiles.value, " by ", plan.reduced_tiles, " tiles in ", plan.shared_bytes,
              " bytes of shared memory, ", plan.lanes.value, " threads on each group\n  ", describe(plan.launch), "\n",
              describe(totals), describe_tiles(work, operands));
}

std::string explain(const problem& work, const resident_plan& plan) {
  std::string team = plan.crosswise || plan.slots.value == 1 ? "a block" : "part of a block";
  if (plan.joined_by == teamwork::cluster) team = text("a cluster of ", plan.team.value, " blocks");
  if (plan.joined_by == teamwork::grid)
    team = text(plan.team.value, " blocks of the grid that meet ", plan.finishes_all() ? "once" : "twice");
  const char* const rows =
      plan.pinned_rows > 0 ? "rows with threads of their own" : (plan.fringe > 0 ? "rows with a fringe" : "rows");
  return text(heading(work), "  one kernel, ", describe(plan.launch), "\n  ", plan.slabs, " slabs of ",
              plan.slab_groups, " groups in ", plan.crosswise ? "columns" : rows, ", ", team, " for each\n  ",
              plan.kept + plan.in_attic == plan.batches
                  ? "memory is read once\n"
                  : text(plan.batches - plan.kept - plan.in_attic, " of ", plan.batches, " batches are read again\n"));
}

std::string explain(const problem& work, const planned_rows& rows) {
  const rows_plan& plan = rows.plan;
  return text(heading(work), "  one kernel, ", describe(rows.launch.config), "\n  ", plan.rows.size,
              rows.ragged ? " ragged" : "", " rows in registers, ", plan.lanes.value << plan.team_bits,
              " threads on each", plan.team_bits > 0 ? text(", in a cluster of ", 1 << plan.team_bits, " blocks") : "",
              plan.stages > 0 ? text(", which go through segments of ", plan.segment, " rows") : "",
              "\n  memory is read once\n");
}

std::string explain(const problem& work, const planned_boxes& boxes) {
  const boxes_plan& plan = boxes.plan;
  return text(heading(work), "  one kernel, ", describe(boxes.launch.config), "\n  ", plan.boxes.size, " boxes of ",
              plan.groups.usual, " groups in ", boxes.launch.shared_bytes, " bytes of shared memory, ",
              plan.team > 1 ? text("a cluster of ", plan.team, " blocks") : "a block",
              " for each\n  memory is read once\n");
}

std::string explain(const cell_merging& merging) {
  return text("  a second kernel merges ", merging.plan.partials.size,
              " partial states for each element of the totals, from ", merging.bytes, " bytes of scratch\n");
}

std::string explain_two_passes(const problem& work) {
  return heading(work) + "  two passes: a reduction, and then a map\n";
}

}  // namespace weft::detail
