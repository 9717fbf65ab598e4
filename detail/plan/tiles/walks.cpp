#include "walks.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "../axes.hpp"

namespace weft::detail {
namespace {

void add_digit(planned_walk& to, const tile_amount& radix, std::size_t id) {
  if (radix.usual == 1) return;
  to.ids[static_cast<std::size_t>(to.shape.rank)] = id;
  to.shape.digits[to.shape.rank++] = {small_divisor_of(radix.usual), radix.at_edge, radix.edge_bit};
  to.shape.items *= radix.usual;
}

planned_walk walk_with_loop(const walk_axes& axes, const walk_axis& loop, int pieces, bool pieces_first) {
  planned_walk result;
  result.loop_id = loop.id;
  result.shape.loop = loop.extent;
  result.shape.pieces = small_divisor_of(pieces);
  const auto add_pieces = [&] {
    if (pieces > 1) result.shape.piece_digit = result.shape.rank;
    add_digit(result, {pieces, pieces, 0}, loop.id);
  };
  if (pieces_first) add_pieces();
  for (const walk_axis& axis : axes) {
    if (&axis != &loop) add_digit(result, axis.extent, axis.id);
    if (&axis == &loop && !pieces_first) add_pieces();
  }
  return result;
}

}  // namespace

planned_walk plan_walk_without_loop(const walk_axes& axes) {
  planned_walk result;
  for (const walk_axis& axis : axes) add_digit(result, axis.extent, axis.id);
  return result;
}

int bank_turns(const planned_walk& planned, std::span<const shared_strides> operands) {
  constexpr unsigned banks = 32;
  int turns = 0;
  for (const shared_strides& strides : operands) {
    const auto by_digit = planned.strides<unsigned>([&](std::size_t id) { return strides[id]; });
    std::array<unsigned, banks> last_word{};
    std::array<int, banks> words{};
    for (int lane = 0; lane < std::min(planned.shape.items, tuning::warp); ++lane) {
      unsigned address = 0;
      (void)planned.shape.decode(lane, [&](int d, unsigned coordinate) { address += coordinate * by_digit.digits[d]; });
      const unsigned word = address / 4;
      if (words[word % banks] == 0 || last_word[word % banks] != word) ++words[word % banks];
      last_word[word % banks] = word;
    }
    turns += std::ranges::max(words);
  }
  return turns;
}

planned_walk plan_walk(const walk_axes& axes, const walk_wishes& wishes) {
  int elements = 1;
  int digits = 1;
  for (const walk_axis& axis : axes) {
    elements *= axis.extent.usual;
    digits += axis.extent.usual > 1 ? 1 : 0;
  }
  const walk_axis* best = nullptr;
  int best_pieces = 1;
  std::int64_t least_cost = std::numeric_limits<std::int64_t>::max();
  int inside = 1;
  for (const walk_axis& axis : axes) {
    const int extent = axis.extent.usual;
    if (extent == 1) continue;
    const int others = elements / extent;
    // Four pieces by eight positions of another axis meet 32 different banks, whichever of the two is the faster.
    const int fewest = wishes.pieces_first ? std::clamp(extent / 16, 1, 4) : (wishes.adjacent + inside - 1) / inside;
    int tried = 0;
    for (const int rounds : {3, 2, 1}) {
      const int pieces = std::min(extent, std::max(fewest, rounds * wishes.threads / others));
      if (pieces == std::exchange(tried, pieces)) continue;
      const int turns =
          wishes.banks.empty() ? 0 : bank_turns(walk_with_loop(axes, axis, pieces, wishes.pieces_first), wishes.banks);
      const std::int64_t cost = ceil_div(std::int64_t{others} * pieces, wishes.threads) *
                                (std::int64_t{digits} * tuning::digit_cost +
                                 ceil_div(extent, pieces) * (tuning::step_cost + turns * tuning::bank_turn_cost));
      if (cost > least_cost) continue;
      least_cost = cost;
      best = &axis;
      best_pieces = pieces;
    }
    inside *= extent;
  }
  if (best == nullptr) return {};
  planned_walk result = walk_with_loop(axes, *best, best_pieces, wishes.pieces_first);
  result.cost = least_cost;
  return result;
}

}  // namespace weft::detail
