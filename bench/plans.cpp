// The C functions through which measure_plans.py times each plan of a normalize, and fit_plans.py runs the planner's
// models. The first argument of each says whether it is about boxes or about slabs.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "../detail/plan/normalize/box_costs.hpp"
#include "../detail/plan/normalize/options.hpp"

namespace {

using namespace weft::detail;

#define VISIT(part, member) visit(#member, (part).member)

// `for_each_member` calls `visit(name, member)` in the order of a row of the table of times.

struct slab_model {
  using option = plan_option;
  using costs = normalize_costs;

  static void for_each_member(auto& one, const auto& visit) {
    auto& [sizes, limits, teams, table] = one;
    VISIT(sizes, crosswise), VISIT(sizes, columns), VISIT(sizes, steps), VISIT(sizes, fold), VISIT(sizes, cycle);
    VISIT(sizes, element_bytes), VISIT(sizes, moved_bytes), VISIT(sizes, run), VISIT(sizes, row_fringe);
    VISIT(sizes, rows_adjoin), VISIT(sizes, varies);
    VISIT(limits.kernels, width), VISIT(limits.kernels, views), VISIT(limits.kernels, cell_bytes),
        VISIT(limits.kernels, choices);
    VISIT(limits, multiprocessors), VISIT(limits, l2_bytes), VISIT(limits, bytes_per_ns), VISIT(limits, blocks);
    VISIT(teams, joined_by), VISIT(teams, threads), VISIT(teams, slots), VISIT(teams, lanes);
    VISIT(teams, slab_groups), VISIT(teams, slabs), VISIT(teams, team), VISIT(teams, teams);
    VISIT(teams, blocks_per_sm), VISIT(teams, vectors), VISIT(teams, batches), VISIT(teams, kept);
    VISIT(teams, in_attic);
  }
  static double with(const option& one, const costs& by) {
    return estimated_time(one.sizes, one.limits, one.teams, by).whole;
  }
  static double without(const option& one, const costs& by) {
    return estimated_two_pass_time(one.sizes, one.limits, by);
  }
};

struct box_model {
  using option = box_option;
  using costs = box_costs;

  static void for_each_member(auto& one, const auto& visit) {
    auto& call = one.call;
    VISIT(call, size), VISIT(call, views), VISIT(call, bytes), VISIT(call, summed_bytes), VISIT(call, has_totals);
    VISIT(call, layouts_agree), VISIT(call, has_vectors), VISIT(call, slab_time), VISIT(call, multiprocessors);
    VISIT(call, bytes_per_ns), VISIT(one, team), VISIT(one, threads), VISIT(one, blocks), VISIT(one, resident);
    VISIT(one, elements), VISIT(one, written_runs), VISIT(one, split_runs), VISIT(one, single_loads);
  }
  static double with(const option& one, const costs& by) { return estimated_time(one, by); }
  static double without(const option& one, const costs& by) { return estimated_time_without_boxes(one.call, by); }
};

#undef VISIT

template <class Visit>
void with_model(bool boxes, const Visit& visit) {
  boxes ? visit(box_model{}) : visit(slab_model{});
}

template <class Model>
std::optional<option_override<typename Model::option>> forced;
std::vector<std::int64_t> offered;

}  // namespace

extern "C" {

/// The names of a row's values, with a comma after each.
const char* plan_columns(bool boxes) {
  static std::string names;
  names.clear();
  with_model(boxes, []<class Model>(Model) {
    const typename Model::option any{};
    Model::for_each_member(any, [](const char* name, auto /*value*/) { (names += name) += ','; });
  });
  return names.c_str();
}

/// From now on a normalize takes its option with this number, or does without that kind of plan if it has no such.
void force_plan(bool boxes, std::size_t number) {
  with_model(boxes, [number]<class Model>(Model) {
    forced<Model>.emplace([number](std::span<const typename Model::option> options) {
      offered.clear();
      for (const auto& one : options)
        Model::for_each_member(
            one, [](const char* /*name*/, auto value) { offered.push_back(static_cast<std::int64_t>(value)); });
      return number < options.size() ? &options[number] : nullptr;
    });
  });
}

/// Moves the rows of the last normalize's options to `values`, which has room for `most`, and returns their length.
std::size_t take_offered_plans(std::int64_t* values, std::size_t most) {
  const std::size_t length = std::min(most, offered.size());
  std::copy_n(offered.begin(), length, values);
  offered.clear();
  return length;
}

/// For each of `count` rows, the model's time for that option and for doing without its kind. `constants` are the
/// members of the model's costs, or null for those that were compiled in.
void estimate_plans(bool boxes, const double* constants, const std::int64_t* rows, std::size_t count, double* times) {
  with_model(boxes, [&]<class Model>(Model) {
    typename Model::costs costs;
    if (constants != nullptr) std::memcpy(static_cast<void*>(&costs), constants, sizeof costs);
    for (std::size_t i = 0; i < count; ++i) {
      typename Model::option one{};
      Model::for_each_member(one, [&]<class T>(const char* /*name*/, T& member) { member = static_cast<T>(*rows++); });
      *times++ = Model::with(one, costs);
      *times++ = Model::without(one, costs);
    }
  });
}
}
