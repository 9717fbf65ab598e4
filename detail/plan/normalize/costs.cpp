#include "costs.hpp"

#include <algorithm>
#include <cmath>

#include "../../support/tuning.hpp"
#include "team_layout.hpp"

namespace weft::detail {
namespace {

double square(double x) { return x * x; }

double vectors_in(const table_sizes& sizes, const resident_kernels& kernels) {
  return static_cast<double>(sizes.columns * sizes.steps) / (sizes.crosswise ? kernels.width : 1);
}

/// Memory and the SMs work at the same time, so the estimate is a little over the longer of their times.
class estimate {
 public:
  estimate(const table_sizes& sizes, const team_limits& limits, const arrangement& one, const normalize_costs& model)
      : costs(model),
        sizes_(sizes),
        limits_(limits),
        one_(one),
        kind_(sizes.crosswise ? costs.crosswise : (one.short_rows ? costs.rows : costs.lengthwise)),
        in_grid_(one.joined_by == teamwork::grid),
        depth_(tuning::resident_depth(limits.kernels.views)),
        view_bytes_(limits.kernels.views * tuning::vector_bytes),
        read_again_(std::max(0.0, 1 - one.kept * depth_ / one.vectors)),
        fringe_(sizes.row_fringe == 0 ? 0
                                      : static_cast<double>(sizes.row_fringe * limits.kernels.width) /
                                            static_cast<double>(sizes.run - sizes.row_fringe)) {
    const double places = limits.multiprocessors * one.blocks_per_sm * (one.team > 2 ? costs.cluster_places : 1);
    const double at_once = in_grid_ ? one.teams : std::clamp<double>(std::floor(places / one.team), 1, one.teams);
    full_rounds_ = one.slabs / at_once;
    rounds_ = full_rounds_ + (std::ceil(full_rounds_) - full_rounds_) * (in_grid_ ? 1 : costs.last_round);
    blocks_ = std::min<double>(one.blocks_per_sm, std::ceil(at_once * one.team / limits.multiprocessors));
    threads_ = blocks_ * one.threads;
  }

  [[nodiscard]] double total() const {
    const double wait = waiting();
    const double work = working();
    const double waits = costs.first_wait + (rounds_ - 1) * (in_grid_ ? costs.later_wait_grid : costs.later_wait);
    const double memory =
        traffic() * waste() / (costs.sm_rate * limits_.multiprocessors) + waits * wait + costs.ramp * work;
    return costs.launch + std::sqrt(std::sqrt(square(square(memory)) + square(square(rounds_ * (work + wait)))));
  }

 private:
  /// In bytes, where what the L2 gives back counts for less.
  [[nodiscard]] double traffic() const {
    const double vectors = vectors_in(sizes_, limits_.kernels);
    const double again = vectors * view_bytes_ * read_again_;
    const double hits = std::min(again, costs.l2_share * limits_.l2_bytes * full_rounds_);
    return vectors * (static_cast<double>(sizes_.moved_bytes) + fringe_ * costs.fringe_bytes) + again - hits +
           hits * (costs.l2_hit + (fringe_ > 0 ? costs.l2_hit_fringe : 0));
  }

  [[nodiscard]] double waste() const {
    double sum =
        1 + costs.imbalance * (rounds_ / full_rounds_ - 1) + (in_grid_ ? costs.lockstep * (1 - 1 / rounds_) : 0);
    const std::int64_t row_bytes = sizes_.run * sizes_.element_bytes;
    if (sizes_.crosswise ? sizes_.run != std::int64_t{one_.slots} * limits_.kernels.width : !sizes_.rows_adjoin) {
      const std::int64_t run_bytes = sizes_.crosswise ? std::int64_t{one_.slots} * tuning::vector_bytes : row_bytes;
      const bool splits = (run_bytes | row_bytes) % tuning::sector_bytes != 0;
      const auto run = static_cast<double>(run_bytes);
      sum += square(costs.narrow_run / run) + (splits ? costs.split_run / run : 0);
    }
    if (sizes_.crosswise) return sum + costs.crowding * threads_ / tuning::heavy_resident_threads;
    const double filled = blocks_ * vector_bytes_of(sizes_, limits_.kernels, one_) / limits_.shared_bytes_per_sm;
    return sum + costs.few_lanes / one_.lanes + costs.lonely * (1 - 1 / rounds_) / blocks_ +
           (sizes_.varies ? costs.small_l1 * square(filled) : 0);
  }

  /// An SM's time for a round: in issuing instructions, in moving bytes, and in waiting for single loads.
  [[nodiscard]] double working() const {
    const auto moved = static_cast<double>(sizes_.moved_bytes);
    const double each = kind_.issue * moved / (2 * tuning::vector_bytes) * limits_.kernels.width / 8 +
                        (sizes_.varies ? costs.varying_issue : 0);
    const double issue = threads_ / tuning::warp * (one_.vectors * each + kind_.fixed);
    const double port = threads_ * one_.vectors * (moved + read_again_ * view_bytes_) / costs.sm_port;
    const double latency = one_.vectors * (kind_.batch / depth_ + fringe_ * costs.fringe_latency +
                                           (sizes_.varies && !one_.short_rows ? costs.varying_latency : 0));
    return std::sqrt(square(issue) + square(port) + square(latency));
  }

  /// From a block's last load of a slab to its coefficients.
  [[nodiscard]] double waiting() const {
    const double groups = static_cast<double>(one_.slab_groups) / one_.threads;
    const double merge =
        kind_.merge + (sizes_.crosswise ? costs.fold_merge * static_cast<double>(sizes_.fold) * groups : 0);
    if (one_.joined_by == teamwork::block) return merge;
    if (!in_grid_) return merge + costs.cluster + (costs.cluster_block + costs.letter * groups) * one_.team;
    const bool once = owned_groups(one_) == one_.slab_groups;
    return merge + costs.grid + costs.grid_block * one_.team +
           (once ? costs.letter * groups * one_.team : costs.letter * groups + costs.second_exchange);
  }

  const normalize_costs& costs;
  const table_sizes& sizes_;
  const team_limits& limits_;
  const arrangement& one_;
  const kernel_costs& kind_;
  bool in_grid_;
  double depth_;
  double view_bytes_;  ///< of a vector
  double read_again_;  ///< a share
  double fringe_;      ///< for each vector
  double full_rounds_ = 1;
  double rounds_ = 1;
  double blocks_ = 1;  ///< these two on an SM
  double threads_ = 0;
};

}  // namespace

double estimated_time(const table_sizes& sizes, const team_limits& limits, const arrangement& one,
                      const normalize_costs& costs) {
  return estimate(sizes, limits, one, costs).total();
}

double estimated_two_pass_time(const table_sizes& sizes, const team_limits& limits, const normalize_costs& costs) {
  const std::int64_t each = sizes.moved_bytes + std::int64_t{limits.kernels.views} * tuning::vector_bytes;
  const auto busy = static_cast<double>(std::min<std::int64_t>(limits.multiprocessors, limits.blocks));
  // Two passes cannot use whole vectors where rows have a fringe, which costs about as much as one more pass.
  const double share = sizes.row_fringe == 0 ? 1 : 1.5;
  return costs.two_pass_launches +
         share * vectors_in(sizes, limits.kernels) * static_cast<double>(each) / (costs.two_pass_rate * busy);
}

}  // namespace weft::detail
