#include "options.hpp"

namespace weft::detail {

void plan_choice::consider(std::size_t table, const table_sizes& sizes,
                           const std::function<bool(const arrangement&)>& allowed) {
  static constexpr normalize_costs costs;
  const auto promises = [&](const arrangement& slabs) { return least_time(sizes, limits_, slabs, costs) < least_; };
  offer_arrangements(sizes, limits_, promises, [&](const arrangement& teams) {
    if (choose_ != nullptr) {
      if (allowed(teams)) all_.push_back({sizes, limits_, teams, table});
      return true;
    }
    const estimated_times times = estimated_time(sizes, limits_, teams, costs, least_);
    if (times.whole < least_ && allowed(teams)) {
      best_ = plan_option{sizes, limits_, teams, table};
      least_ = times.whole;
    }
    return times.ideal < least_;
  });
}

std::optional<plan_option> plan_choice::result() const {
  if (choose_ == nullptr)
    return best_ && least_ < estimated_two_pass_time(best_->sizes, limits_, {}) ? best_ : std::nullopt;
  const plan_option* const chosen = (*choose_)(all_);
  return chosen != nullptr ? std::optional(*chosen) : std::nullopt;
}

}  // namespace weft::detail
