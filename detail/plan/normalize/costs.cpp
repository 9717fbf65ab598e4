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

double bytes_moved_once(const table_sizes& sizes, const resident_kernels& kernels, const normalize_costs& costs) {
  const double fringe = sizes.row_fringe == 0 ? 0
                                              : static_cast<double>(sizes.row_fringe * kernels.width) /
                                                    static_cast<double>(sizes.run - sizes.row_fringe);
  return vectors_in(sizes, kernels) * (static_cast<double>(sizes.moved_bytes) + fringe * costs.fringe_bytes);
}

/// What a byte costs in slabs of this shape, whatever their teams, as a multiple.
double waste_in_runs(const table_sizes& sizes, const resident_kernels& kernels, const arrangement& one,
                     const normalize_costs& costs) {
  double sum = sizes.crosswise ? 1 : 1 + costs.few_lanes / one.lanes;
  const std::int64_t row_bytes = sizes.run * sizes.element_bytes;
  if (sizes.crosswise ? sizes.run != std::int64_t{one.slots} * kernels.width : !sizes.rows_adjoin) {
    const std::int64_t run_bytes = sizes.crosswise ? std::int64_t{one.slots} * tuning::vector_bytes : row_bytes;
    const bool splits = (run_bytes | row_bytes) % tuning::sector_bytes != 0;
    const auto run = static_cast<double>(run_bytes);
    sum += square(costs.narrow_run / run) + (splits ? costs.split_run / run : 0);
  }
  return sum;
}

/// Memory and the SMs work at the same time, so the estimate is a little over the longer of their times.
class estimate {
 public:
  estimate(const table_sizes& sizes, const team_limits& limits, const arrangement& one, const normalize_costs& costs)
      : costs_(costs),
        sizes_(sizes),
        limits_(limits),
        one_(one),
        in_grid_(one.joined_by == teamwork::grid),
        depth_(tuning::resident_depth(limits.kernels.views)),
        view_bytes_(limits.kernels.views * tuning::vector_bytes),
        read_again_(std::max(0.0, 1 - (one.kept + one.in_attic) * depth_ / one.vectors)) {
    const double places = limits.multiprocessors * one.blocks_per_sm * (one.team > 2 ? costs_.cluster_places : 1);
    const double at_once = in_grid_ ? one.teams : std::clamp<double>(std::floor(places / one.team), 1, one.teams);
    full_rounds_ = one.slabs / at_once;
    rounds_ = full_rounds_ + (std::ceil(full_rounds_) - full_rounds_) * (in_grid_ ? 1 : costs_.last_round);
    blocks_ = std::min<double>(one.blocks_per_sm, std::ceil(at_once * one.team / limits.multiprocessors));
    threads_ = blocks_ * one.threads;
  }

  [[nodiscard]] estimated_times total(double to_beat) const {
    const double wait = waiting();
    const double in_grid = sizes_.crosswise ? costs_.later_wait_prefetching : costs_.later_wait_grid;
    const double independent = one_.team > 1 ? costs_.later_wait_cluster : costs_.later_wait;
    const double waits = costs_.first_wait + (rounds_ - 1) * (in_grid_ ? in_grid : independent);
    const double per_byte = waste() / (costs_.memory_rate * limits_.bytes_per_ns);
    const double once = bytes_moved_once(sizes_, limits_.kernels, costs_) * per_byte + waits * wait;
    const double memory = once + bytes_read_again() * per_byte;
    const double alone = (in_grid_ ? costs_.seats : 0) + (sizes_.crosswise ? 0 : costs_.first_round * one_.vectors);
    if (memory + alone >= to_beat) return {memory + alone, once + alone};
    const double work = working();
    return {std::sqrt(std::sqrt(square(square(memory)) + square(square(rounds_ * (work + wait))))) + alone,
            once + alone};
  }

 private:
  /// What the L2 gives back counts for less.
  [[nodiscard]] double bytes_read_again() const {
    const double again = vectors_in(sizes_, limits_.kernels) * view_bytes_ * read_again_;
    const double hits = std::min(again, costs_.l2_share * limits_.l2_bytes * full_rounds_);
    return again - hits + hits * costs_.l2_hit;
  }

  [[nodiscard]] double waste() const {
    const double sum = waste_in_runs(sizes_, limits_.kernels, one_, costs_);
    const double lonely = (1 - 1 / rounds_) / blocks_;
    if (!sizes_.crosswise) return sum + costs_.lonely * lonely;
    return sum + costs_.crowding * threads_ / tuning::heavy_resident_threads +
           (in_grid_ ? 0 : costs_.lonely_crosswise * lonely);
  }

  /// An SM's time for a round: in issuing instructions, in moving bytes, and in waiting for single loads.
  [[nodiscard]] double working() const {
    const auto moved = static_cast<double>(sizes_.moved_bytes);
    const double each = costs_.crosswise_issue * moved / (2 * tuning::vector_bytes) * limits_.kernels.width / 8;
    const double per_warp = sizes_.crosswise ? one_.vectors * each + costs_.crosswise_fixed : costs_.lengthwise_fixed;
    const double issue = threads_ / tuning::warp * per_warp;
    const double port = threads_ * one_.vectors * (moved + read_again_ * view_bytes_) / costs_.sm_port;
    const double lengthwise = costs_.lengthwise_batch / depth_ + (sizes_.varies ? costs_.varying_latency : 0);
    const double latency = one_.vectors * (sizes_.crosswise ? costs_.crosswise_batch / depth_ : lengthwise);
    const double arithmetic =
        1 + limits_.kernels.choices * costs_.choice_work + (limits_.kernels.cell_bytes > 0 ? costs_.totals_work : 0);
    return std::sqrt(square(arithmetic) * (square(issue) + square(latency)) + square(port));
  }

  /// From a block's last load of a slab to its coefficients.
  [[nodiscard]] double waiting() const {
    const double groups = static_cast<double>(one_.slab_groups) / one_.threads;
    const double merge =
        sizes_.crosswise ? costs_.fold_merge * static_cast<double>(sizes_.fold) * groups : costs_.lengthwise_merge;
    if (one_.joined_by == teamwork::block) return merge;
    if (!in_grid_) return merge + costs_.cluster + costs_.letter * groups * one_.team;
    const bool once = owned_groups(one_) == one_.slab_groups;
    return merge + costs_.grid + costs_.grid_block * one_.team +
           (once ? costs_.letter * groups * one_.team : costs_.letter * groups + costs_.second_exchange);
  }

  const normalize_costs& costs_;
  const table_sizes& sizes_;
  const team_limits& limits_;
  const arrangement& one_;
  bool in_grid_;
  double depth_;
  double view_bytes_;  ///< of a vector
  double read_again_;  ///< a share
  double full_rounds_ = 1;
  double rounds_ = 1;
  double blocks_ = 1;  ///< these two on an SM
  double threads_ = 0;
};

}  // namespace

estimated_times estimated_time(const table_sizes& sizes, const team_limits& limits, const arrangement& one,
                               const normalize_costs& costs, double to_beat) {
  return estimate(sizes, limits, one, costs).total(to_beat);
}

double least_time(const table_sizes& sizes, const team_limits& limits, const arrangement& slabs,
                  const normalize_costs& costs) {
  const double crowding = sizes.crosswise ? costs.crowding * slabs.threads / tuning::heavy_resident_threads : 0;
  return bytes_moved_once(sizes, limits.kernels, costs) *
         (waste_in_runs(sizes, limits.kernels, slabs, costs) + crowding) / (costs.memory_rate * limits.bytes_per_ns);
}

double estimated_two_pass_time(const table_sizes& sizes, const team_limits& limits, const normalize_costs& costs) {
  const std::int64_t each = sizes.moved_bytes + std::int64_t{limits.kernels.views} * tuning::vector_bytes;
  const double busy = std::min(static_cast<double>(limits.blocks) / limits.multiprocessors, 1.0);
  // Two passes cannot use whole vectors where rows have a fringe, which costs about as much as one more pass.
  const double share = sizes.row_fringe == 0 ? 1 : 1.5;
  return costs.two_pass_launches + share * vectors_in(sizes, limits.kernels) * static_cast<double>(each) /
                                       (costs.two_pass_rate * limits.bytes_per_ns * busy);
}

}  // namespace weft::detail
