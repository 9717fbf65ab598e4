// A normalize of imagined fp16 views, for walks of its plans.
#pragma once

#include <optional>
#include <vector>
#include <weft/engine/core/erase.hpp>

#include "../../detail/plan/normalize/plan.hpp"
#include "plans.hpp"
#include "testing.hpp"

namespace testing {

inline constexpr int cell_size = 8;

/// It has one per-group output, one output, one input, and perhaps a total.
struct bound_normalize {
  static constexpr int group = 0, output = 1;

  weft::detail::normalize_counts counts;
  std::vector<weft::detail::operand> operands;
  weft::detail::problem work{};

  bound_normalize(const placement& place, const weft::dims& axes, const std::optional<weft::dims>& total = {},
                  const std::optional<placement>& out = {})
      : counts{1, 0, 1, 1, 0, total ? 1U : 0U} {
    const auto erased =
        erase_all(weft::outs(imagined(row_major(reduced_shape(place.shape, axes))), imagined(out.value_or(place))),
                  imagined(place), imagined(row_major(total.value_or(weft::dims{}))));
    operands.assign(erased.begin(), erased.end() - (total ? 0 : 1));
    const weft::detail::total_facts facts{1, false, false};
    work = bind_normalize("normalize", operands, {counts, axes, false, {&facts, counts.totals}});
  }
};

/// For each cell, the address of the total into which it is merged. Every cell is merged once.
inline addresses totals_of_cells(const weft::detail::cell_merging& merging) {
  const weft::detail::cells_plan& plan = merging.plan;
  addresses totals(merging.bytes / cell_size);
  CHECK(plan.tiles * plan.slots.value >= plan.groups.size);
  CHECK(plan.slots.value * plan.lanes <= weft::detail::tuning::max_cells_block);
  REQUIRE(plan.groups.size * plan.partials.size == std::ssize(totals));
  for (std::int64_t group = 0; group < plan.groups.size; ++group) {
    for (std::int64_t i = 0; i < plan.partials.size; ++i) {
      const std::uint64_t place =
          locate(plan.partials, plan.by_partial, locate(plan.groups, plan.by_group, 0, group), i);
      if (totals.at(place / cell_size) != 0) FAIL("a cell is merged twice");
      totals[place / cell_size] = locate(plan.groups, merging.outputs[0].map, merging.outputs[0].base, group);
    }
  }
  return totals;
}

}  // namespace testing
