#include "box_walks.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "../../support/short_list.hpp"
#include "../../support/tuning.hpp"

namespace weft::detail {
namespace {

/// The turns that the banks take for the first step of the first warp, beyond the one that they must.
int extra_turns(const box_shape& shape, const planned_box_walk& one, const box_strides& strides) {
  constexpr unsigned banks = tuning::warp;
  std::array<unsigned, banks> words{};
  std::array<int, banks> turns{};
  const box_point steps = along(one.axes, strides);
  const unsigned near = 1U << one.walk.near_bits;
  int most = 1;
  box_point at{};
  for (unsigned lane = 0; lane < banks; lane += near) {
    for (unsigned piece = 0; piece < near; ++piece) {
      const unsigned word = (at.times(steps) + piece * steps.third) / 4 + 1;
      if (std::exchange(words[word % banks], word) != word) most = std::max(most, ++turns[word % banks]);
    }
    if (std::cmp_less(++at.first, shape.size(one.axes[0]))) continue;
    at.first = 0;
    if (std::cmp_less(++at.second, shape.size(one.axes[1]))) continue;
    at = {0, 0, at.third + near};
  }
  return most - 1;
}

}  // namespace

planned_box_walk plan_box_walk(const box_shape& shape, const box_walk_wishes& wishes) {
  const std::int64_t length = shape.size(wishes.loop);
  const std::int64_t loops = shape.elements() / length;
  const auto reads = static_cast<double>(wishes.banks.size());
  struct candidate {
    double cost;       ///< if no bank is crowded
    double turn_cost;  ///< of each turn more
    int near_bits, far_pieces;
  };
  short_list<candidate> candidates;
  for (int near_bits = 0; 1 << near_bits <= std::min<std::int64_t>(tuning::warp, length); ++near_bits) {
    const std::int64_t each = ceil_div(length, 1 << near_bits);
    const std::int64_t far = std::max(std::clamp<std::int64_t>(wishes.threads / (loops << near_bits), 1, each),
                                      ceil_div(each, tuning::tile_batch));
    const auto steps = static_cast<double>(ceil_div(each, far));
    const std::int64_t items = (loops << near_bits) * far;
    // An idle thread costs half, since other blocks may use its time.
    const auto threads = static_cast<double>(items + ceil_div(items, wishes.threads) * wishes.threads);
    const double merges = near_bits + 1.0 / (1 << near_bits);
    const double fixed = (reads + 2) * tuning::box_item_cost + merges * wishes.state_bytes * tuning::box_merge_cost;
    candidates.insert_by({threads * (fixed + steps * (reads + 1) * tuning::box_step_cost),
                          threads * steps * tuning::box_turn_cost, near_bits, static_cast<int>(far)},
                         [](const candidate& one) { return one.cost; });
  }

  // Counting turns takes long, so the cheapest come first and rule the others out.
  planned_box_walk best;
  double least = std::numeric_limits<double>::infinity();
  for (const candidate& tried : candidates) {
    for (std::size_t turn = 1; turn < box_rank && tried.cost < least; ++turn) {
      const planned_box_walk one{
          {.digits = {}, .near_bits = tried.near_bits, .by_pieces = {}},
          {(wishes.loop + turn) % box_rank, (wishes.loop + box_rank - turn) % box_rank, wishes.loop},
          tried.far_pieces};
      double cost = tried.cost;
      int turns = 0;
      for (std::size_t i = 0; i < wishes.banks.size() && cost < least; ++i) {
        if (i == 0 || wishes.banks[i] != wishes.banks[i - 1]) turns = extra_turns(shape, one, wishes.banks[i]);
        cost += turns * tried.turn_cost;
      }
      if (cost < least) best = one, least = cost;
      if (shape.size(one.axes[0]) == 1 || shape.size(one.axes[1]) == 1) break;
    }
  }
  best.walk = box_walk_of({shape.extents[best.axes[0]], shape.extents[best.axes[1]], shape.extents[wishes.loop]},
                          best.walk.near_bits, best.far_pieces);
  return best;
}

std::int64_t most_box_parts(const box_shape& shape, std::size_t loop, int threads) {
  const std::int64_t length = shape.size(loop);
  return std::max<std::int64_t>(threads, shape.elements() / length * ceil_div(length, tuning::tile_batch));
}

}  // namespace weft::detail
