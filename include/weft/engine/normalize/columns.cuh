// Merges the states of a crosswise block, whose threads each have a state for several columns.
//
// The states meet in a table, which would take a third of shared memory if it had a place of its own. So each thread
// moves the first vectors of its ring to registers, which its states no longer need, and lends their place to the
// table.
#pragma once

#include <cstdint>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/normalize/ring.cuh>

namespace weft::detail {

template <class Reducer, int Width>
class column_table {
  using state = pack<state_of<Reducer>>;
  static constexpr int place = place_bytes(sizeof(state));
  static constexpr int rows = (Width * place + tuning::vector_bytes - 1) / tuning::vector_bytes;
  using piece = pack<std::uint32_t, (place < tuning::vector_bytes ? place : tuning::vector_bytes) / 4>;
  static constexpr int pieces = place / sizeof(piece);

 public:
  __device__ __forceinline__ column_table(const Reducer& reducer, const resident_plan& plan, unsigned base)
      : reducer_(reducer), plan_(plan), base_(base) {}

  /// Returns a part of the state of `group`, which its `mergers` threads then merge. The whole block calls it.
  __device__ __forceinline__ state merge(const state (&own)[Width], int group, int merger) {
    const int thread = static_cast<int>(threadIdx.x);
#pragma unroll
    for (int row = 0; row < rows; ++row)
      borrowed_[row] = load_shared<chunk>(place_of(thread, 0) + row * ring_row_bytes);
    fill(own);
    const int parts = group < plan_.slab_groups ? bands() * plan_.fold.value : 0;
    const auto part_at = [&](int part) {
      const int band = plan_.fold.quotient(part);
      const auto column = static_cast<unsigned>(plan_.column_of(group, part - band * plan_.fold.value));
      return in_band(band, column);
    };
    state total = merger < parts ? part_at(merger) : state::of(reducer_.identity());
#pragma unroll 1
    for (int part = merger + plan_.mergers; part < parts; part += plan_.mergers)
      total = merged(reducer_, total, part_at(part));
    return total;
  }

  /// Calls `take(column, state)` for each column of the slab, once the ring is empty. The whole block calls it.
  template <class Take>
  __device__ __forceinline__ void merge_each(const state (&own)[Width], const Take& take) const {
    fill(own);
#pragma unroll 1
    for (unsigned column = threadIdx.x; column < static_cast<unsigned>(plan_.slab_columns); column += blockDim.x) {
      state total = in_band(0, column);
#pragma unroll 4
      for (int band = 1; band < bands(); ++band) total = merged(reducer_, total, in_band(band, column));
      take(static_cast<int>(column), total);
    }
    __syncthreads();
  }

  /// After `merge` and a barrier.
  __device__ __forceinline__ void give_back() const {
#pragma unroll
    for (int row = 0; row < rows; ++row)
      store_shared(place_of(static_cast<int>(threadIdx.x), 0) + row * ring_row_bytes, borrowed_[row]);
  }

 private:
  __device__ __forceinline__ void fill(const state (&own)[Width]) const {
#pragma unroll
    for (int j = 0; j < Width; ++j) put(static_cast<int>(threadIdx.x), j, own[j]);
    __syncthreads();
    merge_bands(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  [[nodiscard]] __device__ int bands() const { return (plan_.lanes.value + Width - 1) / Width; }
  [[nodiscard]] __device__ __forceinline__ state in_band(int band, unsigned column) const {
    return get(band * Width * plan_.slots.value + static_cast<int>(column / Width), column % Width);
  }

  /// Shrinks the table `Width` times, with every thread at work. Each `Width` lanes form a band, which has `Width`
  /// columns in each slot. The band's j-th lane merges all its lanes' states of column j, into the place of the band's
  /// first lane.
  __device__ __forceinline__ void merge_bands(int thread) const {
    const int lane = plan_.slots.quotient(thread);
    if (lane >= plan_.lanes.value) return;
    const int within = lane % Width;
    const int top = thread - within * plan_.slots.value;
    const int lanes = plan_.lanes.value - (lane - within);
    if (lanes >= Width) {
      state parts[Width];
#pragma unroll
      for (int k = 0; k < Width; ++k) parts[k] = get(top + k * plan_.slots.value, within);
#pragma unroll
      for (int k = Width - 1; k > 0; --k) parts[(k - 1) / 2] = merged(reducer_, parts[(k - 1) / 2], parts[k]);
      return put(top, within, parts[0]);
    }
#pragma unroll 1
    for (int j = within; j < Width && lanes > 1; j += lanes) {
      state total = get(top, j);
#pragma unroll 1
      for (int k = 1; k < lanes; ++k) total = merged(reducer_, total, get(top + k * plan_.slots.value, j));
      put(top, j, total);
    }
  }

  [[nodiscard]] __device__ __forceinline__ unsigned place_of(int thread, unsigned j) const {
    return ring_of(plan_.warp_bytes, base_, static_cast<unsigned>(thread)) +
           j * place / tuning::vector_bytes * ring_row_bytes + j * place % tuning::vector_bytes;
  }

  __device__ __forceinline__ void put(int thread, unsigned j, const state& value) const {
    piece parts[pieces]{};
    memcpy(parts, &value, sizeof(state));
#pragma unroll
    for (int i = 0; i < pieces; ++i) store_shared(place_of(thread, j) + i * ring_row_bytes, parts[i]);
  }

  [[nodiscard]] __device__ __forceinline__ state get(int thread, unsigned j) const {
    piece parts[pieces];
#pragma unroll
    for (int i = 0; i < pieces; ++i) parts[i] = load_shared<piece>(place_of(thread, j) + i * ring_row_bytes);
    state value;
    memcpy(&value, parts, sizeof(state));
    return value;
  }

  const Reducer& reducer_;
  const resident_plan& plan_;
  unsigned base_;
  chunk borrowed_[rows];
};

}  // namespace weft::detail
