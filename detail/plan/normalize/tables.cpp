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
        has_columns_(kernels.has_columns),
        lead_(summed_lead(work, counts)),
        unfolded_(table_of(work, lead_)),
        totals_(work, counts, kernels.cell_bytes) {}

  [[nodiscard]] std::optional<candidate> as_it_is() const { return measured(unfolded_, 1, 1); }

  /// As group norm's weights do in NCHW, all else may differ only from one row of a group to the next.
  [[nodiscard]] std::optional<candidate> pinned() const {
    if (unfolded_.crosswise || unfolded_.steps.size() != 2) return {};
    const auto vary_along = [&](const loop_axis& axis) {
      return totals_.vary_along(axis) || std::ranges::any_of(elements(), [&](const operand& one) {
               return !one.streams() && axis.stride(one) != 0;
             });
    };
    if (vary_along(unfolded_.steps[0]) || !vary_along(unfolded_.steps[1])) return {};
    return measured(unfolded_, 1, 1, unfolded_.steps[1].extent);
  }

  [[nodiscard]] const normalize_totals& totals() const { return totals_; }

  /// The axes of the cells that these teams leave.
  [[nodiscard]] static axis_list cells(const candidate& of, const arrangement& teams) {
    axis_list axes;
    if (!of.shape.crosswise) {
      axes.push_back(normalize_totals::parts(stride_of(of.sizes, teams) / lanes_per_cell(of.sizes, teams)));
      if (of.sizes.pinned_rows > 0) axes.push_back(of.shape.steps[1]);
    }
    for (const loop_axis& axis : of.shape.columns) axes.push_back(axis);
    if (of.shape.crosswise) axes.push_back(normalize_totals::parts(teams.team));
    return axes;
  }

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
      if (is_splat(shape, one)) operands[i].mode = access::splat;
    }
  }

 private:
  [[nodiscard]] std::span<const operand> elements() const {
    return work_.operands.subspan(counts_.per_group(), counts_.per_element());
  }
  /// A view that only the last step takes may be the same throughout each vector.
  [[nodiscard]] bool is_splat(const table& shape, const operand& one) const {
    if (one.kind != operand_kind::tensor || &one < elements().data() + counts_.outputs + counts_.summed) return false;
    return shape.crosswise ? access_in(shape, one, static_cast<int>(width_), 0) == access::splat
                           : shape.steps[0].stride(one) == 0;
  }

  [[nodiscard]] bool every_view(const table& shape, const auto& holds) const {
    return std::ranges::all_of(
        elements(), [&](const operand& one) { return !one.streams() || is_splat(shape, one) || holds(one); });
  }

  [[nodiscard]] bool has_whole_vectors(const table& shape) const {
    return (shape.crosswise ? shape.columns.elements() : shape.steps[0].extent) % width_ == 0 &&
           every_view(shape, [&](const operand& one) {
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
    const bool agree = every_view(shape, [&](const operand& one) {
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
  [[nodiscard]] std::optional<candidate> measured(const table& shape, std::int64_t fold, std::int64_t cycle,
                                                  std::int64_t pinned_rows = 0) const {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max() / 16;
    if (shape.steps.size() > 2 || shape.columns.size() > 3 || (shape.crosswise ? shape.columns : shape.steps).empty())
      return {};
    // A thread has one state of the totals for each of its columns.
    if (pinned_rows == 0 &&
        std::ranges::any_of(shape.steps, [&](const loop_axis& axis) { return totals_.vary_along(axis); }))
      return {};
    table_sizes sizes{.crosswise = shape.crosswise,
                      .columns = shape.columns.elements(),
                      .steps = shape.steps.elements(),
                      .fold = fold,
                      .cycle = cycle,
                      .element_bytes = lead_.element_size,
                      .pinned_rows = pinned_rows};
    for (const operand& one : elements()) {
      if (one.kind == operand_kind::tensor && !is_splat(shape, one)) sizes.moved_bytes += width_ * one.element_size;
      sizes.varies |= pinned_rows == 0 && !one.streams() && offset_bits(map_of(shape.steps, one)) != 0;
    }
    if (shape.crosswise) {
      if (!has_columns_ || sizes.varies || !has_whole_vectors(shape)) return {};
      sizes.run = shape.steps.empty() ? 0 : shape.steps[0].stride(lead_);
    } else {
      sizes.run = shape.steps[0].extent;
      const std::optional<std::int64_t> head = has_whole_vectors(shape) ? 0 : longest_head(shape);
      if (!head || sizes.run < *head + width_) return {};
      sizes.row_fringe = *head + (sizes.run - *head) % width_;
      sizes.steps = sizes.steps / sizes.run * ((sizes.run - sizes.row_fringe) / width_);
      const axis_list& outer = shape.steps.size() == 1 ? shape.columns : shape.steps;
      sizes.rows_adjoin = outer.empty() || outer[shape.steps.size() - 1].stride(lead_) == sizes.run;
    }
    if (sizes.steps > most / (sizes.row_fringe == 0 ? 1 : 2) || sizes.columns > most) return {};
    return candidate{shape, sizes};
  }

  const problem& work_;
  const normalize_counts& counts_;
  std::int64_t width_;
  bool has_columns_;
  const operand& lead_;
  table unfolded_;
  normalize_totals totals_;
};

}  // namespace

std::optional<planned_slabs> plan_slabs(const problem& work, const normalize_counts& counts,
                                        const resident_kernels& kernels, const device_facts& device,
                                        bool independent_blocks) {
  if (product(work.shape) == 0) return {};
  const planner tables(work, counts, kernels);
  const normalize_totals& totals = tables.totals();
  if (!totals.agree()) return {};
  const team_limits limits = team_limits_of(kernels, device, independent_blocks);
  short_list<candidate, 3> candidates;
  plan_choice choice(limits);
  for (const std::optional<candidate>& offered : {tables.as_it_is(), tables.pinned(), tables.with_fold()}) {
    if (!offered) continue;
    const candidate& one = *offered;
    choice.consider(candidates.size(), one.sizes, [&](const arrangement& teams) {
      return !totals.exist() || totals.afford(planner::cells(one, teams));
    });
    candidates.push_back(one);
  }
  const std::optional<plan_option> chosen = choice.result();
  if (!chosen) return {};
  const candidate& table = candidates[chosen->table];
  planned_slabs result{plan_for(chosen->sizes, limits, chosen->teams),
                       std::vector<resident_operand>(counts.per_group() + counts.per_element()),
                       {}};
  tables.describe(table, result.plan, result.operands);
  result.time = estimated_time(chosen->sizes, limits, chosen->teams, {}).whole;
  result.plan.keeps_cells = totals.exist();
  if (totals.exist()) result.merging = totals.merging(planner::cells(table, chosen->teams), device);
  return result;
}

operand group_array(const problem& work, const normalize_counts& counts, std::int64_t element_size,
                    std::int64_t alignment) {
  operand result{.kind = operand_kind::lookup,
                 .element_size = element_size,
                 .alignment = alignment,
                 .role = operand_role::per_group};
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) result.strides.push_back(0);
  std::int64_t size = 1;
  for (const loop_axis& axis : axes_in_memory_order(work, false, summed_lead(work, counts))) {
    result.strides[axis.source] = size;
    size *= axis.extent;
  }
  result.own = {{size}, {1}};
  return result;
}

}  // namespace weft::detail
