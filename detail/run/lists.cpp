// Runs a map or a reduction on lists. A plan holds every member's addresses, so it is made anew for each call.
#include "../host/lists.hpp"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "../checks/list_memory.hpp"
#include "../plan/lists/plan.hpp"
#include "parts.hpp"

namespace weft::detail {
namespace {

launch_request request_for(const list_launch& one, const list_code& code) {
  return {one.is_short() ? code.with_short_directory : code.with_long_directory, one.launch};
}

/// Ends the plan of the last launch with `list_arguments` for the operands from number `first` on.
void add_list_arguments(schedule& into, const list_problem& work, std::size_t first, const list_launch& one) {
  std::vector<std::uint64_t>& words = into.launches.back().words;
  for (std::size_t i = first; i < work.lists.size(); ++i) words.push_back(operand_word(work, i));
  words.insert(words.end(), one.directory.begin(), one.directory.end());
}

}  // namespace

void perform_list_map(const gpu& on, const request& wanted, const list_call& call, const list_code& code) {
  const list_problem work = bind_list_map(wanted.op, call);
  if (wanted.checks_memory()) check_list_memory(on, work);
  load_kernels(wanted.op, {code.with_short_directory, code.with_long_directory});
  if (wanted.aim == purpose::measure) return;
  const std::vector<list_launch> launches = plan_list_map(work, code.kernels, facts_for(on, wanted.op));
  if (wanted.explanation != nullptr) *wanted.explanation = explain(work, code.kernels, launches, nullptr);
  if (!wanted.runs()) return;
  schedule planned;
  for (const list_launch& one : launches) {
    launch_packer(planned, work.whole, request_for(one, code)).add(one.plan);
    add_list_arguments(planned, work, 0, one);
  }
  planned.enqueue(on, work.whole, code.job, nullptr);
}

void perform_list_map(const host& on, const request& wanted, const list_call& call, const map_code<host>& code) {
  const list_problem work = bind_list_map(wanted.op, call);
  if (wanted.checks_memory()) check_list_memory(on, work);
  if (wanted.explanation != nullptr) *wanted.explanation = explain_host(work);
  if (wanted.runs()) map_lists_on_host(work, code);
}

std::size_t perform_list_reduce(const gpu& on, const request& wanted, const list_call& call, const axes& reduced,
                                bool needs_elements, const list_code& code) {
  const list_problem work = bind_list_reduce(wanted.op, call, reduced, needs_elements);
  if (wanted.checks_memory()) check_list_memory(on, work);
  load_kernels(wanted.op, {code.partials});
  list_kernels kernels = code.kernels;
  kernels.registers = std::max(facts_for(code.with_short_directory, wanted.op).registers,
                               facts_for(code.with_long_directory, wanted.op).registers);
  group_plan totals;
  const std::vector<list_launch> launches = plan_list_reduce(work, kernels, facts_for(on, wanted.op), totals);
  if (wanted.explanation != nullptr) *wanted.explanation = explain(work, kernels, launches, &totals);
  if (!wanted.runs()) return totals.scratch_bytes;

  std::vector<operand_plan> outputs(static_cast<std::size_t>(call.outputs));
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].base = address_of(call.operands[i]);
  schedule planned;
  const auto begin = [&](const launch_request& request) {
    return launch_packer(planned, work.whole, request)
        .add(totals, {offsetof(group_plan, partial_states)})
        .add_operands<operand_plan>(outputs, 0, {offsetof(operand_plan, base)});
  };
  for (const list_launch& one : launches) {
    begin(request_for(one, code)).add(one.splits).add(one.plan);
    add_list_arguments(planned, work, outputs.size(), one);
  }
  if (totals.partials > 1) begin({code.partials, totals.launch});
  planned.enqueue(on, work.whole, code.job, scratch(on, wanted.op, totals.scratch_bytes).data());
  return totals.scratch_bytes;
}

std::size_t perform_list_reduce(const host& on, const request& wanted, const list_call& call, const axes& reduced,
                                bool needs_elements, const reduce_code<host>& code) {
  const list_problem work = bind_list_reduce(wanted.op, call, reduced, needs_elements);
  if (wanted.checks_memory()) check_list_memory(on, work);
  if (wanted.explanation != nullptr) *wanted.explanation = explain_host(work);
  if (wanted.runs()) reduce_lists_on_host(work, code);
  return 0;
}

}  // namespace weft::detail
