// The ways to run a normalize in one pass, and the choice among them.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "costs.hpp"
#include "override.hpp"
#include "teams.hpp"

namespace weft::detail {

struct plan_option {
  table_sizes sizes;
  team_limits limits;
  arrangement teams;
  std::size_t table = 0;  ///< the caller's number for it
};

/// It also rules out rows and boxes, so null stands for two passes.
using plan_override = option_override<plan_option>;

/// Finds the option that is likely to be fastest, or the one that this thread's override wants.
class plan_choice {
 public:
  explicit plan_choice(const team_limits& limits) : limits_(limits) {}

  void consider(std::size_t table, const table_sizes& sizes, const std::function<bool(const arrangement&)>& allowed);

  /// Nothing stands for two passes.
  [[nodiscard]] std::optional<plan_option> result() const;

 private:
  const team_limits& limits_;
  const plan_override::chooser* choose_ = plan_override::current();
  std::vector<plan_option> all_;  ///< only for an override
  std::optional<plan_option> best_;
  double least_ = std::numeric_limits<double>::infinity();
};

}  // namespace weft::detail
