// The ways to run a normalize in one pass, and the choice among them.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "costs.hpp"
#include "teams.hpp"

namespace weft::detail {

struct plan_option {
  table_sizes sizes;
  team_limits limits;
  arrangement teams;
  std::size_t table = 0;  ///< the caller's number for it
};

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
