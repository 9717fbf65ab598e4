// The ways to run a normalize in one pass, and the choice among them.
#pragma once

#include <functional>
#include <span>

#include "costs.hpp"
#include "teams.hpp"

namespace weft::detail {

struct plan_option {
  table_sizes sizes;
  team_limits limits;
  arrangement teams;
};

/// The one that is likely to be fastest, or null if that is two passes.
const plan_option* best_option(std::span<const plan_option> options, const normalize_costs& costs);

/// While it lives, the normalizes of the thread that made it are planned at each call, and take the option that
/// `choose` returns, or for null two passes. It is for timing plans that the planner would not pick.
class plan_override {
 public:
  using chooser = std::function<const plan_option*(std::span<const plan_option>)>;

  explicit plan_override(chooser choose);
  plan_override(const plan_override&) = delete;
  plan_override& operator=(const plan_override&) = delete;
  ~plan_override();

  /// This thread's, or null.
  static const chooser* current();

 private:
  chooser choose_;
};

}  // namespace weft::detail
