// The totals of one item of a walk over a box. They are the same all along its loop.
#pragma once

#include <weft/engine/device/merging.cuh>
#include <weft/engine/normalize/box_readers.cuh>
#include <weft/engine/normalize/job.hpp>

namespace weft::detail {

/// Where a block is in its team's boxes.
struct box_turn {
  const box_place& place;
  unsigned team;
  unsigned base;
  bool first, last;
};

template <class Totals>
class box_totals {
  using state = pack<typename Totals::state>;
  using cell = box_cell<typename Totals::state>;

 public:
  __device__ __forceinline__ explicit box_totals(const Totals& job)
      : job_(job), own_(state::of(job.reducer.identity())) {}

  template <class Result>
  __device__ __forceinline__ void take(const Result& result) {
    own_ = state::of(job_.reducer.step(own_.get(), result));
  }

  /// The whole warp calls it. What a team gathers waits in shared memory, where only this thread touches it.
  __device__ __forceinline__ void leave(const boxes_plan& plan, const box_turn& turn, unsigned number,
                                        const box_item& item) const {
    if (!plan.keeps_cells) return;
    const box_walk& walk = plan.walks[1];
    state total = merge_in_warp(job_.reducer, 1 << walk.near_bits, own_);
    if (!item.in_reach || walk.near_of(number) != 0) return;
    box_place place = turn.place;
    if (plan.gathers_cells) {
      const unsigned kept = turn.base + plan.totals_offset + (number >> walk.near_bits) * cell::bytes;
      if (!turn.first) total = merged(job_.reducer, cell::get(kept), total);
      if (!turn.last) return cell::put(kept, total);
      place.box = {turn.team, 0, 0};
    }
    store(plan.cells.at(place) + box_point{item.start.first, item.start.second, item.far}.times(plan.cells.global),
          total);
  }

 private:
  const Totals& job_;
  state own_;
};

template <>
class box_totals<no_totals> {
 public:
  __device__ explicit box_totals(const no_totals& /*job*/) {}
  __device__ void take(const auto& /*result*/) {}
  __device__ void leave(const boxes_plan& /*plan*/, const box_turn& /*turn*/, unsigned /*number*/,
                        const box_item& /*item*/) const {}
};

}  // namespace weft::detail
