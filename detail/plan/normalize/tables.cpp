// Plans a normalize that reads memory once: which tables its elements can form, and each operand's way through one.
#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <vector>

#include "../table.hpp"
#include "options.hpp"
#include "plan.hpp"
#include "team_layout.hpp"

namespace weft::detail {
namespace {

const operand& lead_of(const problem& work, const normalize_counts& counts) {
  return largest_of(work, work.operands.subspan(counts.per_group() + counts.outputs, counts.summed));
}

short_space short_space_of(const axis_list& axes) {
  const index_space space = space_of(axes);
  return {static_cast<int>(space.size), short_divisor(space.periods[0]), short_divisor(space.periods[1])};
}

struct candidate {
  table shape;
  table_sizes sizes;
};

class planner {
 public:
  planner(const problem& work, const normalize_counts& counts, const resident_kernels& kernels)
      : work_(work),
        counts_(counts),
        width_(kernels.width),
        lead_(lead_of(work, counts)),
        unfolded_(table_of(work, lead_)) {}

  [[nodiscard]] std::optional<candidate> as_it_is() const { return measured(unfolded_, 1, 1); }

  /// Three channels become whole vectors if a few rows count as one. Short runs become columns.
  [[nodiscard]] std::optional<candidate> with_fold() const {
    if (unfolded_.columns.empty() || unfolded_.steps.empty()) return {};
    const std::int64_t run = unfolded_.steps[0].extent;
    const std::int64_t first = unfolded_.columns[0].extent;
    const std::int64_t fold = unfolded_.crosswise ? width_ / std::gcd(width_, first) : run;
    if (fold == 1 || run % fold != 0 || fold > tuning::heavy_resident_threads * width_) return {};
    if (!unfolded_.crosswise && run % width_ == 0 && run >= tuning::warp * width_) return {};
    return measured(folded(unfolded_, fold, !unfolded_.crosswise), fold, unfolded_.crosswise ? first : 1);
  }

  void describe(const candidate& chosen, resident_plan& plan, std::span<resident_operand> operands) const {
    const table& shape = chosen.shape;
    const std::int64_t run = shape.steps.empty() ? 1 : shape.steps[0].extent;
    const std::int64_t body = run - chosen.sizes.row_fringe;
    plan.groups = short_space_of(unfolded_.columns);
    plan.columns = short_space_of(shape.columns);
    plan.count = unfolded_.steps.elements();
    plan.period = short_divisor(divisor_of(shape.crosswise ? run : body / width_));
    if (!shape.crosswise && !has_whole_vectors(shape)) {
      plan.phase_mask = static_cast<unsigned>(width_ - 1);
      plan.row_phase = shape.steps.size() > 1 ? static_cast<unsigned>(-shape.steps[1].stride(lead_)) : 0;
      plan.body = static_cast<unsigned>(body);
      plan.row_fringe = static_cast<unsigned>(chosen.sizes.row_fringe);
      plan.fringe = static_cast<int>(shape.steps.elements() / run * chosen.sizes.row_fringe);
      plan.fringe_period = short_divisor(divisor_of(std::max<std::int64_t>(chosen.sizes.row_fringe, 1)));
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const operand& one = work_.operands[i];
      const stride_map across = map_of(i < counts_.per_group() ? unfolded_.columns : shape.columns, one);
      operands[i] = {.base = address_of(one), .across = {across.step, across.jumps[0], across.jumps[1]}};
      if (i < counts_.per_group()) continue;
      const stride_map steps = map_of(shape.steps, one);
      operands[i].step = steps.step;
      operands[i].jump = steps.jumps[0] + static_cast<std::uint64_t>(chosen.sizes.row_fringe) * steps.step;
      if (plan.phase_mask == 0) operands[i].mode = access_in(shape, one, static_cast<int>(width_), operands[i].base);
    }
  }

 private:
  [[nodiscard]] std::span<const operand> elements() const { return work_.operands.subspan(counts_.per_group()); }
  [[nodiscard]] bool every_view(const auto& holds) const {
    return std::ranges::all_of(elements(),
                               [&](const operand& one) { return one.kind != operand_kind::tensor || holds(one); });
  }

  [[nodiscard]] bool has_whole_vectors(const table& shape) const {
    return (shape.crosswise ? shape.columns.elements() : shape.steps[0].extent) % width_ == 0 &&
           every_view([&](const operand& one) {
             return access_in(shape, one, static_cast<int>(width_), address_of(one)) == access::vector;
           });
  }

  /// The most elements that come before the first aligned vector of a row, if all views agree on them in every row.
  [[nodiscard]] std::optional<std::int64_t> longest_head(const table& shape) const {
    const auto phase_of = [&](const operand& one) {
      return static_cast<std::int64_t>(address_of(one)) / one.element_size;
    };
    axis_list between_rows = shape.columns;
    if (shape.steps.size() > 1) between_rows.push_back(shape.steps[1]);
    const bool agree = every_view([&](const operand& one) {
      return shape.steps[0].stride(one) == 1 && static_cast<std::int64_t>(address_of(one)) % one.element_size == 0 &&
             (phase_of(one) - phase_of(lead_)) % width_ == 0 &&
             std::ranges::all_of(between_rows, [&](const loop_axis& axis) {
               return (axis.stride(one) - axis.stride(lead_)) % width_ == 0;
             });
    });
    if (!agree) return {};
    std::int64_t grain = std::gcd(width_, phase_of(lead_));
    for (const loop_axis& axis : between_rows) grain = std::gcd(grain, axis.stride(lead_));
    return width_ - grain;
  }

  /// Returns nothing if the kernels cannot take this table.
  [[nodiscard]] std::optional<candidate> measured(const table& shape, std::int64_t fold, std::int64_t cycle) const {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max() / 16;
    if (shape.steps.size() > 2 || shape.columns.size() > 3 || (shape.crosswise ? shape.columns : shape.steps).empty())
      return {};
    table_sizes sizes{.crosswise = shape.crosswise,
                      .columns = shape.columns.elements(),
                      .steps = shape.steps.elements(),
                      .fold = fold,
                      .cycle = cycle,
                      .element_bytes = lead_.element_size};
    for (const operand& one : elements()) {
      if (one.kind == operand_kind::tensor) sizes.moved_bytes += width_ * one.element_size;
      sizes.varies |= one.kind != operand_kind::tensor && offset_bits(map_of(shape.steps, one)) != 0;
    }
    if (shape.crosswise) {
      if (sizes.varies || !has_whole_vectors(shape)) return {};
      sizes.run = shape.steps.empty() ? 0 : shape.steps[0].stride(lead_);
    } else {
      sizes.run = shape.steps[0].extent;
      const std::optional<std::int64_t> head = has_whole_vectors(shape) ? 0 : longest_head(shape);
      if (!head || sizes.run < *head + width_) return {};
      sizes.row_fringe = *head + (sizes.run - *head) % width_;
      sizes.steps = sizes.steps / sizes.run * ((sizes.run - sizes.row_fringe) / width_);
      sizes.rows_adjoin =
          shape.steps.size() == 1 && (shape.columns.empty() || shape.columns[0].stride(lead_) == sizes.run);
      sizes.plain_rows = shape.steps.size() == 1 && has_whole_vectors(shape) &&
                         std::ranges::all_of(elements(), [&](const operand& one) {
                           const access mode = access_in(shape, one, static_cast<int>(width_), address_of(one));
                           return mode == access::splat || (mode == access::vector && one.in_memory());
                         });
    }
    if (sizes.steps > most / (sizes.row_fringe == 0 ? 1 : 2) || sizes.columns > most) return {};
    return candidate{shape, sizes};
  }

  const problem& work_;
  const normalize_counts& counts_;
  std::int64_t width_;
  const operand& lead_;
  table unfolded_;
};

}  // namespace

std::optional<resident_plan> plan_resident(const problem& work, const normalize_counts& counts,
                                           const resident_kernels& kernels, const device_facts& device,
                                           bool independent_blocks, std::span<resident_operand> operands) {
  if (product(work.shape) == 0) return {};
  const planner tables(work, counts, kernels);
  const team_limits limits = team_limits_of(kernels, device, independent_blocks);
  std::vector<candidate> candidates;
  for (const std::optional<candidate>& one : {tables.as_it_is(), tables.with_fold()}) {
    if (one) candidates.push_back(*one);
  }
  std::vector<plan_option> options;
  for (const candidate& one : candidates) {
    for (const arrangement& teams : arrangements_of(one.sizes, limits)) options.push_back({one.sizes, limits, teams});
  }
  const plan_override::chooser* const choose = plan_override::current();
  const plan_option* const chosen = choose != nullptr ? (*choose)(options) : best_option(options, {});
  if (chosen == nullptr) return {};
  resident_plan plan = plan_for(chosen->sizes, limits, chosen->teams);
  tables.describe(chosen->sizes.fold == 1 ? candidates.front() : candidates.back(), plan, operands);
  return plan;
}

operand group_array(const problem& work, const normalize_counts& counts, std::int64_t element_size,
                    std::int64_t alignment) {
  operand result{.kind = operand_kind::lookup,
                 .element_size = element_size,
                 .alignment = alignment,
                 .role = operand_role::per_group};
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) result.strides.push_back(0);
  std::int64_t size = 1;
  for (const loop_axis& axis : axes_in_memory_order(work, false, lead_of(work, counts))) {
    result.strides[axis.source] = size;
    size *= axis.extent;
  }
  result.own = {{size}, {1}};
  return result;
}

}  // namespace weft::detail
