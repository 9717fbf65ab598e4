// The reduction loop of the host executor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/engine/host_reader.hpp>
#include <weft/engine/reduce_plan.hpp>
#include <weft/engine/reducer_traits.hpp>
#include <weft/engine/tuning.hpp>

namespace weft::detail {

/// Takes steps in short batches, and merges the batches pairwise, as a binary counter carries.
template <class Reducer>
class cascade {
 public:
  explicit cascade(const Reducer& reducer) : reducer_(reducer), current_(reducer.identity()) {}

  template <class... Values>
  void step(const Values&... values) {
    current_ = reducer_.step(current_, values...);
    if (++steps_ % tuning::host_batch != 0) return;
    for (std::int64_t batches = steps_ / tuning::host_batch; batches % 2 == 0; batches /= 2) merge_last();
    pending_.push_back({current_});
    current_ = reducer_.identity();
  }

  /// Returns the state of all the steps, and starts again.
  state_of<Reducer> take() {
    while (!pending_.empty()) merge_last();
    const state_of<Reducer> total = current_;
    current_ = reducer_.identity();
    steps_ = 0;
    return total;
  }

 private:
  struct entry {  // A vector of bool would not hold states.
    state_of<Reducer> state;
  };

  void merge_last() {
    current_ = reducer_.merge(pending_.back().state, current_);
    pending_.pop_back();
  }

  const Reducer& reducer_;
  state_of<Reducer> current_;
  std::int64_t steps_ = 0;
  std::vector<entry> pending_;
};

template <int Outputs, class Reducer, class... Inputs>
planned_reduce<Outputs, sizeof...(Inputs)> prepare_reduce(const host& /*on*/, const problem& work,
                                                          const Reducer& /*reducer*/, const Inputs&... /*inputs*/) {
  planned_reduce<Outputs, sizeof...(Inputs)> result{work.op};
  result.plan = plan_host_reduce(work, result.outputs, result.inputs.plans);
  return result;
}

template <int Outputs, class Sink, class Reducer, class... Inputs>
void run_reduce(const host& /*on*/, const planned_reduce<Outputs, sizeof...(Inputs)>& planned, std::byte* /*scratch*/,
                const Sink& sink, const Reducer& reducer, const Inputs&... inputs) {
  const reduce_plan& plan = planned.plan;
  const reduce_input* const in = planned.inputs.plans;
  const std::int64_t row = plan.steps.row_length();
  cascade<Reducer> total(reducer);
  for (std::int64_t group = 0; group < plan.groups.size; ++group) {
    const std::uint64_t origins[] = {
        locate(plan.columns, in[Inputs::index].columns, in[Inputs::index].steps.base, group)...};
    for (std::int64_t first = 0; first < plan.steps.size; first += row) {
      std::uint64_t at[] = {locate(plan.steps, in[Inputs::index].steps.map, origins[Inputs::index], first)...};
      for (std::int64_t j = 0; j < row; ++j) {
        total.step(detail::read(inputs.source, at[Inputs::index])...);
        ((at[Inputs::index] += in[Inputs::index].steps.map.step), ...);
      }
    }
    std::uint64_t addresses[Outputs];
    for (int i = 0; i < Outputs; ++i) {
      addresses[i] = locate(plan.groups, planned.outputs[i].map, planned.outputs[i].base, group);
    }
    if constexpr (has_finish<Reducer>) {
      sink(reducer.finish(total.take(), plan.count), addresses);
    } else {
      sink(total.take(), addresses);
    }
  }
}

}  // namespace weft::detail
