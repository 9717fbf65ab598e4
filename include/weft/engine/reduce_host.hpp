// The reduction loop of the host executor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/engine/host_strips.hpp>
#include <weft/engine/reduce_plan.hpp>
#include <weft/engine/reducer_traits.hpp>
#include <weft/engine/tuning.hpp>

namespace weft::detail {

/// A few states side by side. Each takes steps in short batches, which merge pairwise, as a binary counter carries.
template <class Reducer>
class cascade {
 public:
  using state = state_of<Reducer>;

  explicit cascade(const Reducer& reducer) : reducer_(reducer) {}

  void start(int lanes) {
    lanes_ = static_cast<std::size_t>(lanes);
    steps_ = 0;
    levels_.assign(lanes_, {reducer_.identity()});
  }

  /// One step for each of the first `count` lanes.
  template <class... Strips>
  void step(int count, const Strips... values) {
    entry* const newest = &levels_[levels_.size() - lanes_];
    WEFT_DETAIL_INDEPENDENT
    for (int j = 0; j < count; ++j) newest[j].value = reducer_.step(newest[j].value, values(j)...);
    if (++steps_ % tuning::host_batch != 0) return;
    for (std::int64_t batches = steps_ / tuning::host_batch; batches % 2 == 0; batches /= 2) merge_newest();
    levels_.resize(levels_.size() + lanes_, {reducer_.identity()});
  }

  /// Leaves one state for each lane.
  void merge_steps() {
    while (levels_.size() > lanes_) merge_newest();
  }

  /// Then leaves the state of all the lanes in the first.
  void merge_lanes() {
    for (std::size_t left = lanes_; left > 1; left = (left + 1) / 2) merge_into(0, (left + 1) / 2, left / 2);
  }

  [[nodiscard]] const state& lane(int j) const { return levels_[static_cast<std::size_t>(j)].value; }

 private:
  struct entry {  // A vector of bool would not hold states.
    state value;
  };

  void merge_into(std::size_t to, std::size_t from, std::size_t count) {
    for (std::size_t j = 0; j < count; ++j) {
      levels_[to + j].value = reducer_.merge(levels_[to + j].value, levels_[from + j].value);
    }
  }

  void merge_newest() {
    const std::size_t newest = levels_.size() - lanes_;
    merge_into(newest - lanes_, newest, lanes_);
    levels_.erase(levels_.begin() + static_cast<std::ptrdiff_t>(newest), levels_.end());
  }

  const Reducer& reducer_;
  std::size_t lanes_ = 0;
  std::int64_t steps_ = 0;
  std::vector<entry> levels_;
};

template <int Outputs, class Sink, class Reducer, class... Inputs>
planned_reduce<Outputs, sizeof...(Inputs)> prepare_reduce(const host& /*on*/, const problem& work,
                                                          const Reducer& /*reducer*/, const Inputs&... /*inputs*/) {
  planned_reduce<Outputs, sizeof...(Inputs)> result{work.op};
  result.plan = plan_host_reduce(work, result.outputs, result.inputs.plans);
  return result;
}

/// The lanes are adjacent groups if those are adjacent in memory, and otherwise adjacent elements of one group.
template <int Outputs, class Sink, class Reducer, class... Inputs>
void run_reduce(const host& /*on*/, const planned_reduce<Outputs, sizeof...(Inputs)>& planned, std::byte* /*scratch*/,
                const Sink& sink, const Reducer& reducer, const Inputs&... inputs) {
  constexpr int length = tuning::host_reduce_strip((loaded_bytes<Inputs> + ...), sizeof(state_of<Reducer>));
  const auto at_most_a_strip = [](std::int64_t count) { return count < length ? static_cast<int>(count) : length; };
  const reduce_plan& plan = planned.plan;
  const reduce_input* const in = planned.inputs.plans;
  const bool across = plan.strategy == reduce_strategy::columns;
  const std::int64_t row = plan.steps.row_length();
  const std::int64_t steps_per_strip = across ? 1 : length;
  const std::uint64_t strides[] = {across ? in[Inputs::index].columns.step : in[Inputs::index].steps.map.step...};
  cascade<Reducer> totals(reducer);
  strips<length, Inputs...> values;

  for (std::int64_t group = 0; group < plan.columns.size;) {
    const int groups = across ? at_most_a_strip(plan.columns.row_length() - group % plan.columns.row_length()) : 1;
    const std::uint64_t origins[] = {
        locate(plan.columns, in[Inputs::index].columns, in[Inputs::index].steps.base, group)...};
    totals.start(across || row == 0 ? groups : at_most_a_strip(row));
    for (std::int64_t first = 0; first < plan.steps.size; first += row) {
      std::uint64_t at[] = {locate(plan.steps, in[Inputs::index].steps.map, origins[Inputs::index], first)...};
      for (std::int64_t left = row; left > 0; left -= steps_per_strip) {
        const int count = across ? groups : at_most_a_strip(left);
        values.visit(at, strides, count, [&](const auto... each) { totals.step(count, each...); }, inputs...);
        ((at[Inputs::index] += static_cast<std::uint64_t>(steps_per_strip) * in[Inputs::index].steps.map.step), ...);
      }
    }
    totals.merge_steps();
    if (!across) totals.merge_lanes();
    for (int j = 0; j < groups; ++j, ++group) {
      std::uint64_t addresses[Outputs];
      for (int i = 0; i < Outputs; ++i) {
        addresses[i] = locate(plan.totals.groups, planned.outputs[i].map, planned.outputs[i].base, group);
      }
      sink(result_of(reducer, totals.lane(j), plan.totals.count), addresses);
    }
  }
}

}  // namespace weft::detail
