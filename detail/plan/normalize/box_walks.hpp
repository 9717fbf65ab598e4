// Shares out a box among a block's threads.
#pragma once

#include <span>

#include "box_layout.hpp"

namespace weft::detail {

struct planned_box_walk {
  box_walk walk;
  box_axes axes{};  ///< the last is the loop
  int far_pieces = 1;
};

struct box_walk_wishes {
  std::size_t loop;
  int threads;
  std::span<const box_strides> banks;  ///< of what is read or written at each step
  int state_bytes;                     ///< of what the pieces of a loop merge, or 0
};

/// The walk that takes the fewest instructions and turns of the banks.
planned_box_walk plan_box_walk(const box_shape& shape, const box_walk_wishes& wishes);

/// No walk with this loop has more items that leave a state.
std::int64_t most_box_parts(const box_shape& shape, std::size_t loop, int threads);

}  // namespace weft::detail
