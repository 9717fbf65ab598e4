// Shares out the elements or chunks of a tile among threads.
#pragma once

#include <array>
#include <span>
#include <weft/engine/plan/tiling.hpp>

#include "../../support/short_list.hpp"
#include "../../support/tuning.hpp"

namespace weft::detail {

/// `id` is the caller's name for the axis.
struct walk_axis {
  tile_amount extent;
  std::size_t id;
};

/// Adjacent threads differ along the first.
using walk_axes = short_list<walk_axis, max_digits>;

/// An operand's strides in shared memory, by the ids of the axes.
using shared_strides = std::array<std::int64_t, max_rank>;

struct walk_wishes {
  int threads;
  int adjacent = 1;           ///< the threads that must follow the order of the axes without a break
  bool pieces_first = false;  ///< a warp covers a patch of the loop and another axis, which spares bank conflicts
  std::span<const shared_strides> banks{};  ///< operands whose bank conflicts count, which takes longer to plan
};

/// A walk, and the axes that its digits and its loop stand for.
struct planned_walk {
  walk shape;
  std::array<std::size_t, max_digits> ids{};
  std::size_t loop_id = 0;
  std::int64_t cost = 0;

  template <class Offset, class StrideOf>
  [[nodiscard]] walk_strides<Offset> strides(const StrideOf& stride_of) const {
    walk_strides<Offset> result;
    for (int d = 0; d < shape.rank; ++d)
      result.digits[d] = static_cast<Offset>(stride_of(ids[static_cast<std::size_t>(d)]));
    if (shape.loop.usual > 1)
      result.step = static_cast<Offset>(stride_of(loop_id)) * static_cast<Offset>(shape.pieces.value);
    return result;
  }
};

/// Picks the loop and its pieces for the fewest instructions.
planned_walk plan_walk(const walk_axes& axes, const walk_wishes& wishes);

/// The turns that the banks take for one step of the first warp, in all these operands.
int bank_turns(const planned_walk& planned, std::span<const shared_strides> operands);

/// An item for each element.
planned_walk plan_walk_without_loop(const walk_axes& axes);

}  // namespace weft::detail
