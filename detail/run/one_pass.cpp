#include "one_pass.hpp"

#include <cstddef>
#include <vector>

#include "../plan/explain.hpp"
#include "../plan/normalize/options.hpp"
#include "../plan/normalize/plan.hpp"

namespace weft::detail {
namespace {

/// Adds the kernel that merges cells, which start at `offset` in the scratch memory.
void add_merging(schedule& into, const problem& work, const one_pass_code& code, const cell_merging& merging,
                 std::size_t offset, std::string* explanation) {
  load_kernels(work.op, {code.cells});
  cells_plan plan = merging.plan;
  plan.cells = offset;
  launch_packer(into, work, {code.cells, merging.launch})
      .add(plan, {offsetof(cells_plan, cells)})
      .add_operands<operand_plan>(merging.outputs, work.operands.size() - merging.outputs.size(),
                                  {offsetof(operand_plan, base)});
  into.scratch_bytes = offset + merging.bytes;
  if (explanation != nullptr) *explanation += explain(merging);
}

}  // namespace

shared_schedule schedule_rows(const gpu& on, const problem& work, const normalize_counts& counts,
                              const one_pass_code& code, std::string* explanation) {
  return remembered(on, work, code.rows, explanation != nullptr, [&](const device_facts& device) {
    rows_kernels kernels = code.row_kernels;
    const kernel_facts& loaded = facts_for(code.rows, work.op);
    kernels.architecture = options_of(on).independent_blocks ? 0 : loaded.architecture;
    kernels.registers = loaded.registers;
    const auto request_for = [&](const rows_launch& of) {
      launch_request request{code.rows, of.config, of.shared_bytes};
      if (of.team > 1) request.cluster_size = static_cast<unsigned>(of.team);
      return request;
    };
    const std::optional<planned_rows> planned = plan_rows(work, counts, kernels, device, [&](const rows_launch& of) {
      return clusters_at_once(work.op, request_for(of));
    });
    schedule result;
    if (!planned) return result;
    if (explanation != nullptr) *explanation = explain(work, planned->plan, planned->launch.config);
    launch_packer(result, work, request_for(planned->launch))
        .add(planned->plan, {offsetof(rows_plan, cells)})
        .add_operands<row_operand>(planned->operands, 0, {offsetof(row_operand, base)});
    if (planned->merging) add_merging(result, work, code, *planned->merging, 0, explanation);
    return result;
  });
}

shared_schedule schedule_slabs(const gpu& on, const problem& work, const normalize_counts& counts,
                               const one_pass_code& code, std::string* explanation) {
  const bool anew = explanation != nullptr || plan_override::current() != nullptr;
  return remembered(on, work, code.lengthwise, anew, [&](const device_facts& device) {
    resident_kernels kernels = code.kernels;
    kernels.architecture = facts_for(code.lengthwise, work.op).architecture;
    const std::optional<planned_slabs> planned =
        plan_slabs(work, counts, kernels, device, options_of(on).independent_blocks);
    schedule result;
    if (!planned) return result;
    const resident_plan& plan = planned->plan;
    if (explanation != nullptr) *explanation = explain(work, plan);
    const void* const across = plan.in_attic > 0 ? code.with_attic : code.crosswise;
    launch_request request{plan.crosswise ? across : code.lengthwise, plan.launch, plan.shared_bytes};
    if (plan.joined_by == teamwork::cluster) request.cluster_size = static_cast<unsigned>(plan.team.value);
    if (plan.joined_by == teamwork::grid) {
      launch_packer(result, work, {code.seats, {dim3(1), dim3(tuning::seats_block)}})
          .add(seats_arguments{.bytes = static_cast<unsigned>(plan.mailboxes)}, {offsetof(seats_arguments, seats)});
    }
    launch_packer(result, work, request)
        .add(plan, {offsetof(resident_plan, seats), offsetof(resident_plan, mailboxes), offsetof(resident_plan, cells)})
        .add_operands<resident_operand>(planned->operands, 0, {offsetof(resident_operand, base)});
    result.scratch_bytes = plan.scratch_bytes;
    if (planned->merging) add_merging(result, work, code, *planned->merging, plan.cells, explanation);
    return result;
  });
}

}  // namespace weft::detail
