// The outer loop of a reduction on the host.
#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "../plan/reduce/plan.hpp"
#include "loops.hpp"
#include "strip_buffers.hpp"

namespace weft::detail {
namespace {

/// A few states side by side, one for each lane. Each takes its steps in short batches. The batches' states form a
/// stack, and merge pairwise as a binary counter carries, so that the rounding error grows only with log n.
class cascade {
 public:
  cascade(const reduce_code<host>& code, int most_lanes, std::int64_t most_steps) : code_(code) {
    const std::size_t levels = std::bit_width(static_cast<std::uint64_t>(most_steps / tuning::host_batch)) + 1;
    const std::size_t bytes = levels * static_cast<std::size_t>(most_lanes) * code.state_bytes;
    memory_.resize(bytes + code.state_alignment);
    void* first = memory_.data();
    std::size_t space = memory_.size();
    states_ = static_cast<std::byte*>(std::align(code.state_alignment, bytes, first, space));
  }

  void start(int lanes) {
    lanes_ = lanes;
    steps_ = 0;
    newest_ = 0;
    code_.reset(code_.reducer, states_, lanes);
  }

  /// One step for each of the first `count` lanes.
  void step(int count, const strip* values) {
    code_.step(code_.reducer, state(newest_), count, code_.inputs, values);
    if (++steps_ % tuning::host_batch != 0) return;
    for (std::int64_t batches = steps_ / tuning::host_batch; batches % 2 == 0; batches /= 2) merge_newest();
    newest_ += lanes_;
    code_.reset(code_.reducer, state(newest_), lanes_);
  }

  /// Leaves one state for each lane.
  void merge_steps() {
    while (newest_ > 0) merge_newest();
  }

  /// Then leaves the state of all the lanes in the first.
  void merge_lanes() const {
    for (int left = lanes_; left > 1; left = (left + 1) / 2)
      code_.merge(code_.reducer, states_, left / 2, state((left + 1) / 2));
  }

  [[nodiscard]] std::byte* state(int place) const {
    return states_ + static_cast<std::size_t>(place) * code_.state_bytes;
  }

 private:
  void merge_newest() {
    newest_ -= lanes_;
    code_.merge(code_.reducer, state(newest_), lanes_, state(newest_ + lanes_));
  }

  const reduce_code<host>& code_;
  std::vector<std::byte> memory_;
  std::byte* states_ = nullptr;
  int lanes_ = 0;
  int newest_ = 0;  ///< the place of the first state on top of the stack
  std::int64_t steps_ = 0;
};

}  // namespace

/// The lanes are adjacent groups if those are adjacent in memory, and otherwise adjacent elements of one group.
void reduce_on_host(const problem& work, const reduce_code<host>& code) {
  std::vector<operand_plan> outputs(static_cast<std::size_t>(work.outputs));
  std::vector<reduce_input> inputs(work.operands.size() - outputs.size());
  group_plan groups;
  const reduce_plan plan = plan_host_reduce(work, groups, outputs, inputs);
  const bool is_large = code.state_bytes > tuning::max_batched_state_bytes;
  strip_buffers buffers(work.operands.subspan(outputs.size()), code.formats, is_large ? 1 : tuning::host_reduce_strip);
  const auto at_most_a_strip = [&](std::int64_t count) {
    return static_cast<int>(std::min<std::int64_t>(count, buffers.length()));
  };
  const bool across = plan.strategy == reduce_strategy::columns;
  const std::int64_t row = plan.steps.row_length();
  const std::int64_t steps_per_strip = across ? 1 : buffers.length();
  cascade totals(code, buffers.length(), plan.steps.size);

  for (std::int64_t group = 0; group < plan.columns.size;) {
    const int count = across ? at_most_a_strip(plan.columns.row_length() - group % plan.columns.row_length()) : 1;
    totals.start(across || row == 0 ? count : at_most_a_strip(row));
    for (std::int64_t first = 0; first < plan.steps.size; first += row) {
      strip_list strips;
      for (const reduce_input& one : inputs) {
        const std::uint64_t origin = locate(plan.columns, one.columns, one.steps.base, group);
        strips.push_back(
            {locate(plan.steps, one.steps.map, origin, first), (across ? one.columns : one.steps.map).step});
      }
      for (std::int64_t left = row; left > 0; left -= steps_per_strip) {
        const int length = across ? count : at_most_a_strip(left);
        totals.step(length, buffers.open(strips, length));
        buffers.close(strips, length);
        for (std::size_t i = 0; i < inputs.size(); ++i)
          strips[i].first += static_cast<std::uint64_t>(steps_per_strip) * inputs[i].steps.map.step;
      }
    }
    totals.merge_steps();
    if (!across) totals.merge_lanes();
    for (int j = 0; j < count; ++j, ++group) {
      short_list<std::uint64_t, max_operands + 1> addresses;
      for (const operand_plan& one : outputs) addresses.push_back(locate(groups.groups, one.map, one.base, group));
      code.finish(code.reducer, totals.state(j), groups.count, code.sink, addresses.begin());
    }
  }
}

}  // namespace weft::detail
