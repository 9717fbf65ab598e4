// Runs a normalize: in one pass if it can, and else as a reduction and a map.
#include <algorithm>
#include <cstddef>

#include "../host/loops.hpp"
#include "../plan/explain.hpp"
#include "../plan/misses.hpp"
#include "../plan/normalize/options.hpp"
#include "../plan/normalize/plan.hpp"
#include "one_pass.hpp"
#include "reducing.hpp"

namespace weft::detail {
namespace {

/// What the first pass takes of a call. For totals alone that is no element, and of any number of empty groups one.
problem summed_part(problem whole, const normalize_counts& counts) {
  if (!counts.totals_alone) return whole;
  const bool is_empty = product(whole.shape) == 0;
  for (std::int64_t axis = 0; axis < whole.shape.size(); ++axis) {
    if (is_empty) whole.shape[axis] = std::min<std::int64_t>(whole.shape[axis], 1);
    if (whole.reduces(axis)) whole.shape[axis] = 0;
  }
  return whole;
}

/// The problems of the two passes, which share an array of coefficients. Each lasts until the next is asked for.
class two_passes {
 public:
  template <class On>
  two_passes(const problem& whole, const normalize_counts& counts, const normalize_code<On>& code)
      : whole_(whole),
        counts_(counts),
        summed_(summed_part(whole, counts)),
        array_(group_array(summed_, counts_, code.coefficient_bytes, code.coefficient_alignment)) {}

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
    return {whole_.op, operands_, 1 + whole_.outputs, summed_.shape, whole_.reduced};
  }

  problem second() {
    operands_.clear();
    for (operand one : elements().first(counts_.outputs)) {
      one.discarded = counts_.totals_alone;
      operands_.push_back(one);
    }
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
  problem summed_;
  operand array_;
  operand_list operands_;
};

/// Returns whether it has run the call, and if not raises `bytes` to what it would need.
bool try_one_pass(const gpu& on, const request& wanted, const problem& work, const schedule& planned, job_bytes job,
                  std::size_t& bytes) {
  bytes = std::max(bytes, planned.scratch_bytes);
  // Addresses can lead to another plan than the one that was measured. Two passes were measured too.
  const gpu_options& options = options_of(on);
  const bool fits = !options.has_scratch || options.scratch_bytes >= scratch_to_provide(planned.scratch_bytes);
  if (planned.launches.empty() || wanted.aim == purpose::measure) return false;
  return !wanted.runs() || (fits && planned.enqueue(on, work, job, scratch(on, work.op, planned.scratch_bytes).data()));
}

bool try_rows(const gpu& on, const request& wanted, const problem& work, const normalize_counts& counts,
              const one_pass_code& code, std::size_t& bytes) {
  if (code.rows == nullptr || plan_override::current() != nullptr) return false;
  if (wanted.aim == purpose::measure) load_kernels(work.op, {code.rows, code.ragged_rows, code.cells});
  return try_one_pass(on, wanted, work, *schedule_rows(on, work, counts, code, wanted.explanation), code.job, bytes);
}

bool try_resident(const gpu& on, const request& wanted, const problem& work, const normalize_counts& counts,
                  const one_pass_code& code, std::size_t& bytes) {
  if (code.lengthwise == nullptr && code.boxes == nullptr) return false;
  if (wanted.aim == purpose::measure)
    load_kernels(work.op, {code.crosswise, code.with_attic, code.seats, code.boxes, code.cells});
  return try_one_pass(on, wanted, work, *schedule_resident(on, work, counts, code, wanted.explanation), code.job,
                      bytes);
}

std::size_t in_two_passes(const gpu& on, const request& wanted, const problem& work, const normalize_counts& counts,
                          const normalize_code<gpu>& code) {
  const map_code<gpu>& applying = code.second_pass;
  two_passes passes(work, counts, code);
  const shared_schedule summing = schedule_reduce(on, passes.first(), code.first_pass);
  // The first pass stores the groups' outputs, so the second must not fail to load after it.
  load_kernels(work.op, {applying.wide, applying.narrow, applying.tiles});
  std::optional<reducing_schedule> reducing;
  if (counts.totals > 0) reducing.emplace(on, passes.second(), code.reducing_pass);
  const std::size_t bytes =
      passes.array_bytes() + std::max(summing->scratch_bytes, reducing ? reducing->scratch_bytes() : 0);
  if (!wanted.runs()) return bytes;

  const scratch memory(on, work.op, bytes);
  passes.place_array(memory.data());
  const void* const rest = memory.data() + passes.array_bytes();
  summing->enqueue(on, passes.first(), code.first_pass.job, rest);
  if (!counts.has_last_step()) return bytes;
  const problem second = passes.second();
  if (reducing) {
    reducing->enqueue(on, second, rest);
  } else {
    schedule_map(on, second, applying)->enqueue(on, second, applying.job, nullptr);
  }
  return bytes;
}

/// The scratch bytes cover every strategy, since addresses may rule out all but the last.
std::size_t carry_out(const gpu& on, const request& wanted, const problem& work, const normalize_counts& counts,
                      const normalize_code<gpu>& code) {
  if (counts.totals_alone) return wanted.aim == purpose::check ? 0 : in_two_passes(on, wanted, work, counts, code);
  std::size_t bytes = 0;
  if (wanted.explanation != nullptr) *wanted.explanation += misses_of(work, counts, code.one_pass);
  if (try_rows(on, wanted, work, counts, code.one_pass, bytes) ||
      try_resident(on, wanted, work, counts, code.one_pass, bytes) || wanted.aim == purpose::check)
    return 0;
  return std::max(bytes, in_two_passes(on, wanted, work, counts, code));
}

std::size_t carry_out(const host& on, const request& wanted, const problem& work, const normalize_counts& counts,
                      const normalize_code<host>& code) {
  if (!wanted.runs()) return 0;
  two_passes passes(work, counts, code);
  const scratch memory(on, work.op, passes.array_bytes());
  passes.place_array(memory.data());
  reduce_on_host(passes.first(), code.first_pass);
  if (counts.totals > 0) {
    reducing_map_on_host(passes.second(), code.reducing_pass);
  } else if (counts.outputs > 0) {
    map_on_host(passes.second(), code.second_pass);
  }
  return 0;
}

}  // namespace

template <class On>
std::size_t perform_normalize(const On& on, const request& wanted, std::span<const operand_span> parts,
                              const normalize_form& form, const normalize_code<On>& code) {
  operand_list operands = concatenated(parts);
  const problem work = bind_normalize(wanted.op, operands, form);
  check_for(on, wanted, operands);
  if (wanted.explanation != nullptr) *wanted.explanation = explain_two_passes(work);
  // There may be any number of empty groups, and their coefficients would be of no use.
  const auto is_written = [](const operand& one) { return one.written && has_bytes(one); };
  if (product(work.shape) == 0 && std::ranges::none_of(operands, is_written)) return 0;
  return carry_out(on, wanted, work, form.counts, code);
}

std::optional<std::size_t> perform_on_rows(const gpu& on, const request& wanted, std::span<const operand_span> parts,
                                           const normalize_form& form, const one_pass_code& code) {
  operand_list operands = concatenated(parts);
  const problem work = bind_normalize(wanted.op, operands, form);
  check_for(on, wanted, operands);
  std::size_t bytes = 0;
  if (try_rows(on, wanted, work, form.counts, code, bytes) || wanted.aim == purpose::measure) return bytes;
  return {};
}

template std::size_t perform_normalize(const gpu&, const request&, std::span<const operand_span>, const normalize_form&,
                                       const normalize_code<gpu>&);
template std::size_t perform_normalize(const host&, const request&, std::span<const operand_span>,
                                       const normalize_form&, const normalize_code<host>&);

}  // namespace weft::detail
