// The C functions through which measure_plans.py times each plan of a normalize, and fit_plans.py runs the planner's
// model.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "../detail/plan/normalize/options.hpp"

namespace {

using weft::detail::plan_option;

/// Calls `visit(name, member)` for each member, in the order of a row of the table of times.
template <class Option, class Visit>
void for_each_member(Option& one, const Visit& visit) {
#define VISIT(part, member) visit(#member, one.part.member)
  VISIT(sizes, crosswise), VISIT(sizes, columns), VISIT(sizes, steps), VISIT(sizes, fold), VISIT(sizes, cycle);
  VISIT(sizes, element_bytes), VISIT(sizes, moved_bytes), VISIT(sizes, run), VISIT(sizes, row_fringe);
  VISIT(sizes, rows_adjoin), VISIT(sizes, varies);
  VISIT(limits.kernels, width), VISIT(limits.kernels, views), VISIT(limits.kernels, cell_bytes),
      VISIT(limits.kernels, choices);
  VISIT(limits, multiprocessors), VISIT(limits, l2_bytes), VISIT(limits, bytes_per_ns), VISIT(limits, blocks);
  VISIT(teams, joined_by), VISIT(teams, threads), VISIT(teams, slots), VISIT(teams, lanes);
  VISIT(teams, slab_groups), VISIT(teams, slabs), VISIT(teams, team), VISIT(teams, teams), VISIT(teams, blocks_per_sm);
  VISIT(teams, vectors), VISIT(teams, batches), VISIT(teams, kept), VISIT(teams, in_attic);
#undef VISIT
}

std::optional<weft::detail::plan_override> forced;
std::vector<std::int64_t> offered;

}  // namespace

extern "C" {

/// The names of a row's values, with a comma after each.
const char* plan_columns() {
  static std::string names;
  const plan_option any{};
  if (names.empty()) for_each_member(any, [](const char* name, auto /*value*/) { (names += name) += ','; });
  return names.c_str();
}

/// From now on a normalize takes its option with this number, or two passes if it has no such.
void force_plan(std::size_t number) {
  forced.emplace([number](std::span<const plan_option> options) {
    offered.clear();
    for (const plan_option& one : options)
      for_each_member(one,
                      [](const char* /*name*/, auto value) { offered.push_back(static_cast<std::int64_t>(value)); });
    return number < options.size() ? &options[number] : nullptr;
  });
}

/// Moves the rows of the last normalize's options to `values`, which has room for `most`, and returns their length.
std::size_t take_offered_plans(std::int64_t* values, std::size_t most) {
  const std::size_t length = std::min(most, offered.size());
  std::copy_n(offered.begin(), length, values);
  offered.clear();
  return length;
}

/// For each of `count` rows, the model's time for that option and for two passes. `constants` are the members of
/// `normalize_costs`, or null for those that were compiled in.
void estimate_plans(const double* constants, const std::int64_t* rows, std::size_t count, double* times) {
  weft::detail::normalize_costs costs;
  if (constants != nullptr) std::memcpy(static_cast<void*>(&costs), constants, sizeof costs);
  for (std::size_t i = 0; i < count; ++i) {
    plan_option one{};
    for_each_member(one, [&]<class T>(const char* /*name*/, T& member) { member = static_cast<T>(*rows++); });
    *times++ = estimated_time(one.sizes, one.limits, one.teams, costs).whole;
    *times++ = estimated_two_pass_time(one.sizes, one.limits, costs);
  }
}
}
