// Runs a reduction.
#include <cstddef>
#include <vector>

#include "../host/loops.hpp"
#include "../plan/explain.hpp"
#include "../plan/misses.hpp"
#include "../plan/reduce/plan.hpp"
#include "parts.hpp"

namespace weft::detail {
namespace {

class reduce_scheduler {
 public:
  reduce_scheduler(const problem& work, const reduce_code<gpu>& code, const device_facts& device)
      : work_(work),
        code_(code),
        device_(device),
        kernels_(code.kernels),
        outputs_(static_cast<std::size_t>(work.outputs)),
        inputs_(work.operands.size() - outputs_.size()) {
    load_kernels(work.op, {code.partials});
    for (std::size_t i = 0; i < std::size(code.by_strategy); ++i) {
      if (code.by_strategy[i] != nullptr) kernels_.registers[i] = facts_for(code.by_strategy[i], work.op).registers;
    }
  }

  schedule make(std::string* explanation) && {
    const reduce_plan plan = plan_reduce(work_, kernels_, device_, totals_, outputs_, inputs_);
    const void* const kernel = code_.by_strategy[static_cast<int>(plan.strategy)];
    plan.strategy == reduce_strategy::tiles ? add_tiles(kernel, explanation) : add_vectors(kernel, plan, explanation);
    if (explanation != nullptr) *explanation += misses_of(work_, kernels_, plan);
    if (totals_.groups.size == 0) return {};
    if (totals_.partials > 1) begin({code_.partials, totals_.launch});
    result_.scratch_bytes = totals_.scratch_bytes;
    return std::move(result_);
  }

 private:
  /// Every kernel's plan begins with its `group_arguments`.
  launch_packer begin(const launch_request& request) {
    return launch_packer(result_, work_, request)
        .add(totals_, {offsetof(group_plan, partial_states)})
        .add_operands<operand_plan>(outputs_, 0, {offsetof(operand_plan, base)});
  }

  void add_vectors(const void* kernel, const reduce_plan& plan, std::string* explanation) {
    if (explanation != nullptr) *explanation = explain(work_, totals_, plan, inputs_);
    begin({kernel, plan.launch, plan.shared_bytes})
        .add(plan)
        .add_operands<reduce_input>(inputs_, outputs_.size(), {offsetof(reduce_input, steps.base)});
  }

  void add_tiles(const void* kernel, std::string* explanation) {
    std::vector<tile_operand> operands(work_.operands.size());
    const tiled_reduce_plan plan = plan_tiled_reduce(work_, kernels_, device_, totals_, operands);
    if (explanation != nullptr) *explanation = explain(work_, totals_, plan, operands);
    launch_packer packer = begin({kernel, plan.launch, plan.shared_bytes}).add(plan);
    const std::size_t places = plan.splits > 1 ? 1 : 0;  // Then the first operand numbers the partial states.
    if (places > 0) packer.add(operands[0]);
    packer.add_operands(std::span<const tile_operand>(operands).subspan(places), places, tile_addresses);
  }

  const problem& work_;
  const reduce_code<gpu>& code_;
  const device_facts& device_;
  reduce_kernels kernels_;
  group_plan totals_;
  std::vector<operand_plan> outputs_;
  std::vector<reduce_input> inputs_;
  schedule result_;
};

/// Returns whether the groups are one element each, and a map has taken the call.
bool try_as_map(const gpu& on, const request& wanted, const problem& work, const reduce_code<gpu>& code) {
  if (code.unreduced == nullptr) return false;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (work.reduces(axis) && work.shape[axis] != 1) return false;
  }
  if (wanted.aim == purpose::measure) {  // Addresses may rule the map out.
    load_kernels(work.op, {code.unreduced->wide});
    return false;
  }
  operand_list operands;
  for (operand one : work.operands) {
    one.role = operand_role::per_element;
    operands.push_back(one);
    one.written = false;
    if (code.adds && operands.size() == 1) operands.push_back(one);
  }
  const problem each{work.op, operands, work.outputs, work.shape, 0};
  const shared_schedule planned = schedule_map(on, each, *code.unreduced, wanted.explanation);
  return !planned->launches.empty() && (!wanted.runs() || planned->enqueue(on, each, code.unreduced->job, nullptr));
}

std::size_t carry_out(const gpu& on, const request& wanted, const problem& work, const reduce_code<gpu>& code) {
  if (try_as_map(on, wanted, work, code)) return 0;
  const shared_schedule planned = schedule_reduce(on, work, code, wanted.explanation);
  if (wanted.runs()) planned->enqueue(on, work, code.job, scratch(on, work.op, planned->scratch_bytes).data());
  return planned->scratch_bytes;
}

std::size_t carry_out(const host& /*on*/, const request& wanted, const problem& work, const reduce_code<host>& code) {
  if (wanted.explanation != nullptr) *wanted.explanation = explain_host(work);
  if (wanted.runs()) reduce_on_host(work, code);
  return 0;
}

}  // namespace

shared_schedule schedule_reduce(const gpu& on, const problem& work, const reduce_code<gpu>& code,
                                std::string* explanation) {
  return remembered(on, work, code.by_strategy[0], explanation != nullptr,
                    [&](const device_facts& device) { return reduce_scheduler(work, code, device).make(explanation); });
}

template <class On>
std::size_t perform_reduce(const On& on, const request& wanted, std::span<operand> operands, int outputs,
                           const axes& reduced, bool needs_elements, const reduce_code<On>& code) {
  const problem work = bind_reduce(wanted.op, operands, outputs, reduced, needs_elements);
  check_for(on, wanted, operands);
  return carry_out(on, wanted, work, code);
}

template std::size_t perform_reduce(const gpu&, const request&, std::span<operand>, int, const axes&, bool,
                                    const reduce_code<gpu>&);
template std::size_t perform_reduce(const host&, const request&, std::span<operand>, int, const axes&, bool,
                                    const reduce_code<host>&);

}  // namespace weft::detail
