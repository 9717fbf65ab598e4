// Chooses the boxes in which a normalize's groups pass through shared memory.
#include <algorithm>
#include <cmath>
#include <limits>

#include "box_planner.hpp"

namespace weft::detail {
namespace {

/// About `wanted` groups, in boxes of much the same size whose runs are whole sectors if they can be.
std::int64_t evened(std::int64_t wanted, std::int64_t all) {
  const std::int64_t grain = std::min<std::int64_t>(floor_power(wanted / 2), tuning::vector_bytes);
  return std::min(ceil_div(ceil_div(all, ceil_div(all, wanted)), grain) * grain, all);
}

/// What makes a `box_planner` again.
struct box_choice {
  std::int64_t groups;
  int team;
  bool has_half_the_threads;
};

/// Calls `offer(choice, planner)` for each size of box, team and block that fits and may be of use. That returns the
/// estimated time, and boxes stop growing once they only get slower.
template <class Offer>
void offer_boxes(const box_problem& of, const Offer& offer) {
  const device_facts& device = of.device;
  const std::int64_t all = of.shape.columns.empty() ? 1 : of.shape.columns[0].extent;
  const std::int64_t count = of.shape.steps.elements();
  const int most_team = of.kernels.architecture >= 90 ? tuning::portable_cluster : 1;
  const std::int64_t most_elements = device.shared_bytes_per_block / summed_lead(of.work, of.counts).element_size;
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t wanted = std::min(floor_power(tuning::least_box_elements / count), floor_power(all));
       wanted < 2 * all; wanted *= 2) {
    const std::int64_t groups = evened(wanted, all);
    double time = std::numeric_limits<double>::infinity();
    for (int team = 1; team <= std::min<std::int64_t>(most_team, device.grid.x); team *= 2) {
      if (groups * count > most_elements * team) continue;
      box_planner one(of, groups, team);
      if (!one.fits()) continue;
      time = std::min(time, offer({groups, team, false}, one));
      // A larger team only helps where blocks are too few, or so large that an SM holds few.
      const bool is_busy = one.blocks() >= device.multiprocessors &&
                           one.resident() >= std::int64_t{tuning::enough_boxes_per_sm} * device.multiprocessors;
      if (one.halve_threads()) time = std::min(time, offer({groups, team, true}, one));
      if (is_busy || groups * count < std::int64_t{2} * team * tuning::least_box_elements) break;
    }
    if (std::isinf(time) || time > tuning::box_time_to_stop_growing * least) break;
    least = std::min(least, time);
  }
}

}  // namespace

std::optional<planned_boxes> plan_boxes(const problem& work, const normalize_counts& counts, const box_kernels& kernels,
                                        const device_facts& device, const cluster_counter& clusters_at_once,
                                        double slab_time) {
  if (product(work.shape) == 0) return {};
  const box_problem of{
      work, counts, kernels, device, {work, counts, kernels.cell_bytes}, table_of(work, summed_lead(work, counts))};
  if (!of.suits_boxes()) return {};
  static constexpr box_costs costs;
  const box_call call = of.call(slab_time);
  const box_override::chooser* const choose = box_override::current();
  double least = estimated_time_without_boxes(call, costs);
  if (choose == nullptr && least_time_in_boxes(call, costs) >= least) return {};

  std::optional<box_choice> best;
  std::vector<box_option> options;  // These two are only for an override.
  std::vector<box_choice> choices;
  offer_boxes(of, [&](const box_choice& choice, const box_planner& one) {
    const box_option option = one.option(call);
    const double time = estimated_time(option, costs);
    if (!one.affords_cells()) return time;
    if (choose != nullptr) {
      options.push_back(option);
      choices.push_back(choice);
    } else if (time < least) {
      least = time;
      best = choice;
    }
    return time;
  });
  if (const box_option* const chosen = choose != nullptr ? (*choose)(options) : nullptr)
    best = choices[static_cast<std::size_t>(chosen - options.data())];
  if (!best) return {};
  box_planner planner(of, best->groups, best->team);
  if (best->has_half_the_threads) planner.halve_threads();
  return planner.plan(clusters_at_once);
}

}  // namespace weft::detail
