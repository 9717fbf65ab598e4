#include "options.hpp"

#include <limits>
#include <utility>

namespace weft::detail {
namespace {

thread_local const plan_override::chooser* overriding = nullptr;

}  // namespace

const plan_option* best_option(std::span<const plan_option> options, const normalize_costs& costs) {
  const plan_option* best = nullptr;
  double least = std::numeric_limits<double>::infinity();
  for (const plan_option& one : options) {
    const double time = estimated_time(one.sizes, one.limits, one.teams, costs);
    if (time >= least) continue;
    best = &one;
    least = time;
  }
  return best != nullptr && least < estimated_two_pass_time(best->sizes, best->limits, costs) ? best : nullptr;
}

plan_override::plan_override(chooser choose) : choose_(std::move(choose)) { overriding = &choose_; }

plan_override::~plan_override() { overriding = nullptr; }

const plan_override::chooser* plan_override::current() { return overriding; }

}  // namespace weft::detail
