// A thread's totals in one slab of the one-pass normalize. They are the same for all its vectors.
#pragma once

#include <cstdint>
#include <weft/engine/normalize/columns.cuh>
#include <weft/engine/normalize/job.hpp>

namespace weft::detail {

template <bool Crosswise, int Width, class Totals>
class slab_totals {
  using state = pack<typename Totals::state>;
  static constexpr int columns = Crosswise ? Width : 1;

 public:
  __device__ __forceinline__ explicit slab_totals(const Totals& job) : job_(job) {
#pragma unroll
    for (state& one : own_) one = identity();
  }

  template <class Result>
  __device__ __forceinline__ void take(int j, const Result& result) {
    own_[j % columns] = state::of(job_.reducer.step(own_[j % columns].get(), result));
  }

  /// Lengthwise a batch's elements all go to one state, which therefore starts afresh for each.
  __device__ __forceinline__ void end_batch() {
    if constexpr (!Crosswise) {
      earlier_ = merged(job_.reducer, earlier_, own_[0]);
      own_[0] = identity();
    }
  }

  /// Leaves the block's cells. The whole block calls it, once it has finished with its rings.
  __device__ __forceinline__ void leave(const resident_plan& plan, const resident_share& share, int slab, int member,
                                        unsigned base) const {
    if (!plan.keeps_cells) return;
    const int first = slab * plan.slab_columns;
    const auto put = [&](int row, int length, int place, const state& total) {
      store(plan.cells + static_cast<unsigned>(row * length + place) * sizeof(state), total);
    };
    if constexpr (Crosswise) {
      column_table<decltype(job_.reducer), Width>(job_.reducer, plan, base)
          .merge_each(own_, [&](int column, const state& total) {
            if (first + column < plan.columns.size) put(member, plan.columns.size, first + column, total);
          });
    } else {
      const state total = merge_in_warp(job_.reducer, 1 << plan.cell_bits, earlier_);
      const int cell = share.lane >> plan.cell_bits;
      if (cell << plan.cell_bits == share.lane && cell < plan.column_cells && first + share.slot < plan.columns.size)
        put(first + share.slot, plan.column_cells, cell, total);
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ state identity() const { return state::of(job_.reducer.identity()); }

  const Totals& job_;
  state own_[columns];
  state earlier_ = identity();
};

template <bool Crosswise, int Width>
class slab_totals<Crosswise, Width, no_totals> {
 public:
  __device__ explicit slab_totals(const no_totals& /*job*/) {}
  __device__ void take(int /*j*/, const auto& /*result*/) {}
  __device__ void end_batch() {}
  __device__ void leave(const auto&... /*place*/) const {}
};

}  // namespace weft::detail
