// Runs a normalize: in one pass if it can, and else as a reduction and a map.
#include <algorithm>
#include <cstddef>
#include <vector>

#include "../host/loops.hpp"
#include "../plan/explain.hpp"
#include "../plan/normalize/options.hpp"
#include "../plan/normalize/plan.hpp"
#include "parts.hpp"

namespace weft::detail {
namespace {

using operand_list = short_list<operand, max_operands + 1>;

/// The problems of the two passes, which share an array of coefficients. Each lasts until the next is asked for.
class two_passes {
 public:
  template <class On>
  two_passes(const problem& whole, const normalize_code<On>& code)
      : whole_(whole),
        counts_(code.counts),
        array_(group_array(whole, counts_, code.coefficient_bytes, code.coefficient_alignment)) {}

  [[nodiscard]] std::size_t array_bytes() const {
    return aligned_scratch(static_cast<std::size_t>(array_.own.shape[0]) *
                           static_cast<std::size_t>(array_.element_size));
  }
  void place_array(const void* at) { array_.data = at; }

  problem first() {
    operands_.clear();
    operands_.push_back(array_);
    for (const operand& one : whole_.operands.first(counts_.per_group())) operands_.push_back(one);
    for (const operand& one : elements().subspan(counts_.outputs, counts_.summed)) operands_.push_back(one);
    return {whole_.op, operands_, 1 + whole_.outputs, whole_.shape, whole_.reduced};
  }

  problem second() {
    operands_.clear();
    for (const operand& one : elements().first(counts_.outputs)) operands_.push_back(one);
    operands_.push_back(array_);
    for (const operand& one : elements().subspan(counts_.outputs)) {
      if (one.role != operand_role::per_group && one.kind != operand_kind::ordinal) operands_.push_back(one);
    }
    return {whole_.op, operands_, static_cast<int>(counts_.outputs), whole_.shape, 0, true};
  }

 private:
  [[nodiscard]] std::span<const operand> elements() const { return whole_.operands.subspan(counts_.per_group()); }

  const problem& whole_;
  const normalize_counts& counts_;
  operand array_;
  operand_list operands_;
};

/// It has no launch if two passes are needed, or are likely to be faster.
shared_schedule schedule_one_pass(const gpu& on, const problem& work, const normalize_code<gpu>& whole,
                                  std::string* explanation) {
  const resident_code& code = whole.one_pass;
  const bool anew = explanation != nullptr || plan_override::current() != nullptr;
  return remembered(on, work, code.lengthwise, anew, [&](const device_facts& device) {
    resident_kernels kernels = code.kernels;
    kernels.architecture = facts_for(code.lengthwise, work.op).architecture;
    std::vector<resident_operand> operands(work.operands.size());
    const std::optional<resident_plan> plan =
        plan_resident(work, whole.counts, kernels, device, options_of(on).independent_blocks, operands);
    schedule result;
    if (!plan) return result;
    if (explanation != nullptr) *explanation = explain(work, *plan);
    const void* const lengthwise = plan->short_rows ? code.short_rows : code.lengthwise;
    launch_request request{plan->crosswise ? code.crosswise : lengthwise, plan->launch, plan->shared_bytes};
    if (plan->joined_by == teamwork::cluster) request.cluster_size = static_cast<unsigned>(plan->team.value);
    if (plan->joined_by == teamwork::grid) request.cluster_size = 0U;
    launch_packer(result, work, request)
        .add(*plan, {offsetof(resident_plan, mailboxes)})
        .add_operands<resident_operand>(operands, 0, {offsetof(resident_operand, base)});
    result.scratch_bytes = plan->scratch_bytes;
    return result;
  });
}

bool run_one_pass(const gpu& on, const problem& work, const schedule& planned, job_bytes job) {
  // Addresses can lead to another plan than the one that was measured. Two passes were measured too.
  const gpu_options& options = options_of(on);
  const bool fits = !options.has_scratch || options.scratch_bytes >= scratch_to_provide(planned.scratch_bytes);
  return !planned.launches.empty() && fits &&
         planned.enqueue(on, work, job, scratch(on, work.op, planned.scratch_bytes).data());
}

std::size_t in_two_passes(const gpu& on, const request& wanted, const problem& work, const normalize_code<gpu>& code) {
  const map_code<gpu>& applying = code.second_pass;
  two_passes passes(work, code);
  const shared_schedule summing = schedule_reduce(on, passes.first(), code.first_pass);
  // The first pass stores the groups' outputs, so the second must not fail to load after it.
  load_kernels(work.op, {applying.wide, applying.narrow, applying.tiles});
  const std::size_t bytes = passes.array_bytes() + summing->scratch_bytes;
  if (!wanted.runs()) return bytes;

  const scratch memory(on, work.op, bytes);
  passes.place_array(memory.data());
  summing->enqueue(on, passes.first(), code.first_pass.job, memory.data() + passes.array_bytes());
  if (code.counts.outputs == 0) return bytes;
  const problem second = passes.second();
  schedule_map(on, second, applying)->enqueue(on, second, applying.job, nullptr);
  return bytes;
}

/// The scratch bytes cover both strategies, since addresses may rule out the first.
std::size_t carry_out(const gpu& on, const request& wanted, const problem& work, const normalize_code<gpu>& code) {
  const resident_code& one_pass = code.one_pass;
  std::size_t bytes = 0;
  if (one_pass.lengthwise != nullptr) {
    if (wanted.aim == purpose::measure) load_kernels(work.op, {one_pass.crosswise, one_pass.short_rows});
    const shared_schedule planned = schedule_one_pass(on, work, code, wanted.explanation);
    if (wanted.runs() && run_one_pass(on, work, *planned, one_pass.job)) return 0;
    bytes = planned->scratch_bytes;
  }
  return wanted.aim == purpose::check ? 0 : std::max(bytes, in_two_passes(on, wanted, work, code));
}

std::size_t carry_out(const host& on, const request& wanted, const problem& work, const normalize_code<host>& code) {
  if (!wanted.runs()) return 0;
  two_passes passes(work, code);
  const scratch memory(on, work.op, passes.array_bytes());
  passes.place_array(memory.data());
  reduce_on_host(passes.first(), code.first_pass);
  if (code.counts.outputs > 0) map_on_host(passes.second(), code.second_pass);
  return 0;
}

}  // namespace

template <class On>
std::size_t perform_normalize(const On& on, const request& wanted, std::span<const std::span<const operand>> parts,
                              const axes& reduced, const normalize_code<On>& code) {
  operand_list operands;
  for (const std::span<const operand> part : parts) {
    for (const operand& one : part) operands.push_back(one);
  }
  const problem work = bind_normalize(wanted.op, operands, code.counts, reduced, code.needs_elements);
  check_for(on, wanted, operands);
  if (wanted.explanation != nullptr) *wanted.explanation = explain_two_passes(work);
  return carry_out(on, wanted, work, code);
}

template std::size_t perform_normalize(const gpu&, const request&, std::span<const std::span<const operand>>,
                                       const axes&, const normalize_code<gpu>&);
template std::size_t perform_normalize(const host&, const request&, std::span<const std::span<const operand>>,
                                       const axes&, const normalize_code<host>&);

}  // namespace weft::detail
