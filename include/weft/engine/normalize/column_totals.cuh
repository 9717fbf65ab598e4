// The totals of a thread that has the same columns of many rows.
#pragma once

#include <cstdint>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/normalize/job.hpp>
#include <weft/engine/plan/rows_plan.hpp>

namespace weft::detail {

/// Those of a `Ragged` row's fringe count as vector `Count`. Every few rows they join those that it has in shared
/// memory, which bounds the rounding error.
template <int Width, int Count, bool Ragged, class Totals>
class column_totals {
  using state = pack<typename Totals::state>;
  static constexpr int states = Count * Width + (Ragged ? fringe_places : 0);

 public:
  __device__ __forceinline__ column_totals(const Totals& job, const rows_plan& plan)
      : reducer_(job.reducer), plan_(plan) {
    clear();
  }

  template <class Result>
  __device__ __forceinline__ void take(int v, int j, const Result& result) {
    fresh_[v * Width + j] = state::of(reducer_.step(fresh_[v * Width + j].get(), result));
  }

  __device__ __forceinline__ void put_away(bool first) {
#pragma unroll
    for (int i = 0; i < states; ++i) {
      state& kept = table()[i * plan_.sums_pitch + threadIdx.x];
      kept = first ? fresh_[i] : merged(reducer_, kept, fresh_[i]);
    }
    clear();
  }

  /// The whole block calls it, to merge its slots into a row of cells that starts at `cells`. Adjacent threads take
  /// adjacent cells, since the L2 is slow to take a part of a sector.
  __device__ __forceinline__ void leave(std::uint64_t cells, int member) const {
    __syncthreads();
    const auto lanes = static_cast<unsigned>(plan_.lanes.value);
#pragma unroll 2
    for (unsigned i = threadIdx.x; i < Count * Width * lanes; i += blockDim.x) {
      const int v = plan_.lanes.quotient(static_cast<int>(i / Width));
      const int lane = static_cast<int>(i / Width - v * lanes);
      const row_share share = plan_.share_of(member, lane, Width);
      const state* const own = table() + (v * Width + i % Width) * plan_.sums_pitch + lane;
      state total = *own;
#pragma unroll 4
      for (int slot = 1; slot < plan_.slots; ++slot) {
        const unsigned offset = slot * lanes;
        total = merged(reducer_, total, own[offset]);
      }
      if (share.has(v)) store(cells + std::uint64_t{share.at(v) + i % Width} * sizeof(state), total);
    }
  }

  /// The same for ragged rows. The first slot's begin `phase` elements after an aligned vector.
  __device__ __forceinline__ void leave_ragged(std::uint64_t cells, unsigned phase) const {
    __syncthreads();
#pragma unroll 1
    for (unsigned column = threadIdx.x; column < plan_.length; column += blockDim.x) {
      state total = state::of(reducer_.identity());
#pragma unroll 2
      for (int slot = 0; slot < plan_.slots; ++slot) {
        const row_holder holder = plan_.holder_of(column, phase + slot * plan_.row_phase, Width, Count);
        total = merged(reducer_, total,
                       table()[holder.element * plan_.sums_pitch + slot * plan_.lanes.value + holder.lane]);
      }
      store(cells + std::uint64_t{column} * sizeof(state), total);
    }
  }

 private:
  /// [element of a thread][thread]
  [[nodiscard]] __device__ state* table() const {
    return reinterpret_cast<state*>(shared_memory() + plan_.sums_offset);
  }

  __device__ __forceinline__ void clear() {
#pragma unroll
    for (state& one : fresh_) one = state::of(reducer_.identity());
  }

  const decltype(Totals::reducer)& reducer_;
  const rows_plan& plan_;
  state fresh_[states];
};

template <int Width, int Count, bool Ragged>
class column_totals<Width, Count, Ragged, no_totals> {
 public:
  __device__ column_totals(const no_totals& /*job*/, const rows_plan& /*plan*/) {}
  __device__ void take(int /*v*/, int /*j*/, const auto& /*result*/) {}
  __device__ void put_away(bool /*first*/) {}
};

}  // namespace weft::detail
