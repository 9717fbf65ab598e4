#include "reducing.hpp"

#include <algorithm>
#include <functional>

#include "../host/loops.hpp"
#include "../plan/explain.hpp"

namespace weft::detail {
namespace {

/// The problem of each pass. Only the last stores the elements, which may replace inputs.
template <class On>
class passes_of {
 public:
  passes_of(const problem& whole, const reducing_code<On>& code)
      : whole_(whole),
        code_(code),
        elements_(whole.operands.first(static_cast<std::size_t>(whole.outputs))),
        totals_(whole.operands.last(views_of(code.totals))),
        inputs_(whole.operands.subspan(elements_.size(), whole.operands.size() - elements_.size() - totals_.size())) {}

  /// Calls `visit(problem, is_map)`. Totals with nothing to reduce come last, since they too may replace inputs.
  template <class Visit>
  void each(const Visit& visit) {
    short_list<unsigned, max_operands> sets;
    for (const operand& one : totals_) {
      if (!one.in_memory()) continue;
      const unsigned reduced = axes_reduced_by(whole_, one);
      if (std::ranges::find(sets, reduced) == sets.end()) sets.insert_by(reduced, std::bit_not{});
    }
    if (sets.empty()) sets.push_back((1U << whole_.shape.size()) - 1);
    for (const unsigned reduced : sets) {
      const bool is_map = reduced == 0 && code_.unreduced != nullptr;
      visit(is_map ? as_map() : as_reduction(reduced, reduced == sets[sets.size() - 1]), is_map);
    }
  }

 private:
  [[nodiscard]] bool reduces_along(const operand& total, unsigned reduced) const {
    return total.in_memory() && axes_reduced_by(whole_, total) == reduced;
  }

  [[nodiscard]] operand absent(operand_role role) const {
    operand result{.role = role};
    for (std::int64_t axis = 0; axis < whole_.shape.size(); ++axis) result.strides.push_back(0);
    return result;
  }

  problem as_reduction(unsigned reduced, bool is_last) {
    problem pass{whole_.op, {}, static_cast<int>(totals_.size()), whole_.shape, reduced};
    operands_.clear();
    for (operand one : totals_) {
      one.role = operand_role::per_group;
      operands_.push_back(reduces_along(one, reduced) ? one : absent(one.role));
    }
    if (code_.takes_position) operands_.push_back(ordinal_in(pass));
    for (operand one : elements_) {
      one.discarded |= !is_last;
      operands_.push_back(one);
    }
    for (const operand& one : inputs_) operands_.push_back(one);
    pass.operands = operands_;
    return pass;
  }

  problem as_map() {
    const operand& stored = *std::ranges::find_if(totals_, [&](const operand& one) { return reduces_along(one, 0); });
    operands_.clear();
    for (const operand& one : elements_) operands_.push_back(one);
    for (operand one : totals_) {
      if (!reduces_along(one, 0)) {  // Laid out like a total that is stored, it does not sway the plan.
        one.discarded = true;
        one.data = nullptr;
        one.own = stored.own;
        one.strides = stored.strides;
      }
      one.role = operand_role::per_element;
      operands_.push_back(one);
    }
    for (std::size_t i = 0; i < totals_.size(); ++i) {
      operand held = code_.totals[i].adds ? totals_[i] : absent({});
      held.written = false;
      held.role = operand_role::per_element;
      operands_.push_back(held);
    }
    for (const operand& one : inputs_) operands_.push_back(one);
    return {whole_.op, operands_, static_cast<int>(elements_.size() + totals_.size()), whole_.shape, 0};
  }

  const problem& whole_;
  const reducing_code<On>& code_;
  operand_span elements_, totals_, inputs_;
  operand_list operands_;
};

std::size_t carry_out_passes(const gpu& on, const request& wanted, const problem& work,
                             const reducing_code<gpu>& code) {
  const reducing_schedule planned(on, work, code, wanted.explanation);
  if (wanted.runs()) planned.enqueue(on, work, scratch(on, work.op, planned.scratch_bytes()).data());
  return planned.scratch_bytes();
}

std::size_t carry_out_passes(const host& /*on*/, const request& wanted, const problem& work,
                             const reducing_code<host>& code) {
  if (wanted.explanation != nullptr)
    passes_of(work, code).each([&](const problem& pass, bool /*is_map*/) {
      *wanted.explanation += explain_host(pass);
    });
  if (wanted.runs()) reducing_map_on_host(work, code);
  return 0;
}

}  // namespace

reducing_schedule::reducing_schedule(const gpu& on, const problem& work, const reducing_code<gpu>& code,
                                     std::string* explanation)
    : code_(code) {
  passes_of(work, code).each([&](const problem& pass, bool is_map) {
    std::string text;
    std::string* const into = explanation == nullptr ? nullptr : &text;
    if (is_map) load_kernels(work.op, {code.unreduced->wide, code.unreduced->narrow, code.unreduced->tiles});
    passes_.push_back(is_map ? schedule_map(on, pass, *code.unreduced, into)
                             : schedule_reduce(on, pass, code.summing, into));
    scratch_bytes_ = std::max(scratch_bytes_, passes_.back()->scratch_bytes);
    if (explanation != nullptr) *explanation += text;
  });
}

void reducing_schedule::enqueue(const gpu& on, const problem& work, const void* scratch) const {
  auto next = passes_.begin();
  passes_of(work, code_).each([&](const problem& pass, bool is_map) {
    (*next++)->enqueue(on, pass, is_map ? code_.unreduced->job : code_.summing.job, scratch);
  });
}

void reducing_map_on_host(const problem& work, const reducing_code<host>& code) {
  passes_of(work, code).each([&](const problem& pass, bool is_map) {
    is_map ? map_on_host(pass, *code.unreduced) : reduce_on_host(pass, code.summing);
  });
}

template <class On>
std::size_t perform_reducing_map(const On& on, const request& wanted, operand_span elements, operand_span inputs,
                                 operand_span totals, const reducing_code<On>& code) {
  const operand_span parts[] = {elements, inputs, totals};
  operand_list operands = concatenated(parts);
  const problem work = bind_reducing_map(wanted.op, operands, elements.size(), code.totals);
  check_for(on, wanted, operands);
  return carry_out_passes(on, wanted, work, code);
}

template <class On>
std::size_t perform_map_reduce(const On& on, const request& wanted, operand_span elements, operand_span inputs,
                               operand_span totals, const axes& reduced, const reducing_code<On>& code) {
  const operand position = computed_operand(operand_kind::ordinal);
  const operand_span parts[] = {totals, {&position, code.takes_position ? 1U : 0U}, elements, inputs};
  operand_list operands = concatenated(parts);
  for (operand& one : std::span(operands).subspan(totals.size() + parts[1].size(), elements.size())) one.written = true;
  return perform_reduce(on, wanted, operands, static_cast<int>(totals.size()), reduced, code.totals[0].needs_elements,
                        code.summing);
}

template std::size_t perform_reducing_map(const gpu&, const request&, operand_span, operand_span, operand_span,
                                          const reducing_code<gpu>&);
template std::size_t perform_reducing_map(const host&, const request&, operand_span, operand_span, operand_span,
                                          const reducing_code<host>&);
template std::size_t perform_map_reduce(const gpu&, const request&, operand_span, operand_span, operand_span,
                                        const axes&, const reducing_code<gpu>&);
template std::size_t perform_map_reduce(const host&, const request&, operand_span, operand_span, operand_span,
                                        const axes&, const reducing_code<host>&);

}  // namespace weft::detail
