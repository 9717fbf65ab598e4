#include "one_pass.hpp"

#include <cstddef>
#include <vector>

#include "../plan/explain.hpp"
#include "../plan/misses.hpp"
#include "../plan/normalize/box_costs.hpp"
#include "../plan/normalize/options.hpp"
#include "../plan/normalize/plan.hpp"
#include "../support/tuning.hpp"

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

/// The problem as a kernel with vectors of `width` sees it, which leaves wider views to the caches.
class vector_problem {
 public:
  vector_problem(const problem& whole, const normalize_counts& counts, int width) : work_(whole) {
    for (const operand& one : whole.operands) operands_.push_back(one);
    for (operand& one : std::span(operands_).subspan(counts.per_group(), counts.per_element())) {
      if (one.kind == operand_kind::tensor && one.element_size * width > tuning::vector_bytes)
        one.kind = operand_kind::lookup;
    }
    work_.operands = operands_;
  }

  [[nodiscard]] const problem& work() const { return work_; }

 private:
  operand_list operands_;
  problem work_;
};

launch_request request_for(const void* kernel, const team_launch& of) {
  launch_request request{kernel, of.config, of.shared_bytes};
  if (of.team > 1) request.cluster_size = static_cast<unsigned>(of.team);
  return request;
}

cluster_counter counter_for(const problem& work, const void* kernel) {
  return [op = work.op, kernel](const team_launch& of) { return clusters_at_once(op, request_for(kernel, of)); };
}

/// `kernels` with the facts of the one that is loaded.
template <class Kernels>
Kernels as_loaded(Kernels kernels, const gpu& on, const char* op, const void* kernel) {
  const kernel_facts& loaded = facts_for(kernel, op);
  kernels.architecture = options_of(on).independent_blocks ? 0 : loaded.architecture;
  kernels.registers = loaded.registers;
  return kernels;
}

schedule in_rows(const problem& work, const one_pass_code& code, const void* kernel, const planned_rows& planned,
                 std::string* explanation) {
  if (explanation != nullptr) *explanation = explain(work, planned);
  schedule result;
  launch_packer(result, work, request_for(kernel, planned.launch))
      .add(planned.plan, {offsetof(rows_plan, cells)})
      .add_operands<row_operand>(planned.operands, 0, {offsetof(row_operand, base)});
  if (planned.merging) add_merging(result, work, code, *planned.merging, 0, explanation);
  return result;
}

schedule in_slabs(const problem& work, const one_pass_code& code, const planned_slabs& planned,
                  std::string* explanation) {
  const resident_plan& plan = planned.plan;
  if (explanation != nullptr) *explanation = explain(work, plan);
  const void* const across = plan.in_attic > 0 ? code.with_attic : code.crosswise;
  launch_request request{plan.crosswise ? across : code.lengthwise, plan.launch, plan.shared_bytes};
  if (plan.joined_by == teamwork::cluster) request.cluster_size = static_cast<unsigned>(plan.team.value);
  schedule result;
  if (plan.joined_by == teamwork::grid) {
    launch_packer(result, work, {code.seats, {dim3(1), dim3(tuning::seats_block)}})
        .add(seats_arguments{.bytes = static_cast<unsigned>(plan.mailboxes)}, {offsetof(seats_arguments, seats)});
  }
  launch_packer(result, work, request)
      .add(plan, {offsetof(resident_plan, seats), offsetof(resident_plan, mailboxes), offsetof(resident_plan, cells)})
      .add_operands<resident_operand>(planned.operands, 0, {offsetof(resident_operand, base)});
  result.scratch_bytes = plan.scratch_bytes;
  if (planned.merging) add_merging(result, work, code, *planned.merging, plan.cells, explanation);
  return result;
}

schedule in_boxes(const problem& work, const normalize_counts& counts, const one_pass_code& code,
                  const planned_boxes& planned, std::string* explanation) {
  if (explanation != nullptr) *explanation = explain(work, planned) + misses_of(work, counts, code);
  schedule result;
  launch_packer(result, work, request_for(code.boxes, planned.launch))
      .add(planned.plan, {offsetof(boxes_plan, cells.base)})
      .add_operands<box_operand>(planned.operands, 0, {offsetof(box_operand, base)});
  if (planned.merging) add_merging(result, work, code, *planned.merging, 0, explanation);
  return result;
}

}  // namespace

shared_schedule schedule_rows(const gpu& on, const problem& work, const normalize_counts& counts,
                              const one_pass_code& code, std::string* explanation) {
  return remembered(on, work, code.rows, explanation != nullptr, [&](const device_facts& device) {
    const vector_problem seen(work, counts, code.row_kernels.width);
    for (const auto& [kernel, kernels] :
         {std::pair{code.rows, code.row_kernels}, {code.ragged_rows, code.ragged_kernels}}) {
      if (kernel == nullptr || !has_rows(seen.work(), counts, kernels)) continue;
      const std::optional<planned_rows> planned =
          plan_rows(seen.work(), counts, as_loaded(kernels, on, work.op, kernel), device, counter_for(work, kernel));
      return planned ? in_rows(work, code, kernel, *planned, explanation) : schedule{};
    }
    return schedule{};
  });
}

shared_schedule schedule_resident(const gpu& on, const problem& work, const normalize_counts& counts,
                                  const one_pass_code& code, std::string* explanation) {
  const bool is_forced = plan_override::current() != nullptr;
  const void* const first = code.lengthwise != nullptr ? code.lengthwise : code.boxes;
  return remembered(on, work, first, explanation != nullptr || is_forced || box_override::current() != nullptr,
                    [&](const device_facts& device) {
                      std::optional<planned_slabs> slabs;
                      if (code.lengthwise != nullptr) {
                        resident_kernels kernels = code.kernels;
                        kernels.architecture = facts_for(code.lengthwise, work.op).architecture;
                        slabs = plan_slabs(vector_problem(work, counts, kernels.width).work(), counts, kernels, device,
                                           options_of(on).independent_blocks);
                      }
                      if (code.boxes != nullptr && !is_forced && (!slabs || slabs->may_lose_to_boxes())) {
                        const std::optional<planned_boxes> boxes =
                            plan_boxes(work, counts, as_loaded(code.boxed, on, work.op, code.boxes), device,
                                       counter_for(work, code.boxes), slabs ? slabs->time : 0);
                        if (boxes) return in_boxes(work, counts, code, *boxes, explanation);
                      }
                      return slabs ? in_slabs(work, code, *slabs, explanation) : schedule{};
                    });
}

}  // namespace weft::detail
