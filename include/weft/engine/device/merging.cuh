// How the threads of a block merge their states, in an order that only the plan decides.
#pragma once

#include <cstdint>
#include <weft/engine/core/accumulators.hpp>
#include <weft/engine/core/fronted.hpp>
#include <weft/engine/device/pack.cuh>

namespace weft::detail {

template <class Reducer, class Packed>
__device__ __forceinline__ Packed merged(const Reducer& reducer, const Packed& a, const Packed& b) {
  return Packed::of(reducer.merge(a.get(), b.get()));
}

/// Passes each 32-bit word of a value through `shuffle`.
template <class Packed, class Shuffle>
__device__ __forceinline__ Packed shuffled(Packed value, const Shuffle& shuffle) {
  std::uint32_t words[(sizeof(Packed) + 3) / 4]{};
  memcpy(words, &value, sizeof(Packed));
#pragma unroll
  for (std::uint32_t& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(Packed));
  return value;
}

/// What another thread of the warp has.
template <class Packed>
__device__ __forceinline__ Packed of_thread(const Packed& own, int thread) {
  return shuffled(own, [&](std::uint32_t word) { return __shfl_sync(~0U, word, thread); });
}

template <class Reducer, class Packed>
__device__ __forceinline__ Packed merge_in_warp(const Reducer& reducer, int lanes, Packed total) {
#pragma unroll 1
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const auto down = [&](std::uint32_t word) { return __shfl_down_sync(~0U, word, distance); };
    total = merged(reducer, total, shuffled(total, down));
  }
  return total;
}

/// The first of the `lanes` adjacent threads, a power of two within a warp, that this one is among.
__device__ __forceinline__ int first_of(int lanes) { return static_cast<int>(threadIdx.x % tuning::warp) & -lanes; }

/// Each of those threads gets what `merge` makes of their values. Unless it commutes, only the first has the total.
template <class Packed, class Merge>
__device__ __forceinline__ Packed butterfly(int lanes, Packed total, const Merge& merge) {
#pragma unroll
  for (int distance = 1; distance < tuning::warp; distance *= 2) {
    if (distance >= lanes) break;
    total = merge(total, shuffled(total, [&](std::uint32_t word) { return __shfl_xor_sync(~0U, word, distance); }));
  }
  return total;
}

/// As `merge_in_warp`, but all get the total. It is for kernels that merge after every few steps.
template <class Reducer, class Packed>
__device__ __forceinline__ Packed merge_for_all(const Reducer& reducer, int lanes, Packed total) {
  if constexpr (sizeof(Packed) <= tuning::max_unrolled_merge_bytes) {
    total = butterfly(lanes, total, [&](const Packed& a, const Packed& b) { return merged(reducer, a, b); });
  } else {
    total = merge_in_warp(reducer, lanes, total);
  }
  return of_thread(total, first_of(lanes));
}

/// Moments first agree on a pivot, and then only add. That takes a third of the instructions.
template <class Real, class Packed>
__device__ __forceinline__ Packed merge_for_all(const moments_of<Real>& reducer, int lanes, Packed total) {
  struct pair {
    Real first, second;
  };
  const auto add = [](const pair& a, const pair& b) { return pair{a.first + b.first, a.second + b.second}; };
  auto own = total.get();
  const Real origin = of_thread(own.pivot, first_of(lanes));
  const auto [count, offsets] = butterfly(lanes, pair{own.count, reducer.moved(own, origin).deviations}, add);
  own = reducer.moved(own, origin + offsets * reducer.rough_reciprocal(count));
  const auto [deviations, squares] = butterfly(lanes, pair{own.deviations, own.squares}, add);
  return Packed::of({count, own.pivot, deviations, squares});
}

template <class F, class Inner, class... Rest, class Packed>
__device__ __forceinline__ Packed merge_for_all(const fronted<F, Inner, Rest...>& reducer, int lanes, Packed total) {
  return merge_for_all(reducer.inner, lanes, total);
}

/// Merges the states of each `lanes` adjacent threads, a power of two, into their first. The whole block calls it.
/// Lanes beyond a warp meet in `warp_states`, which has a place for each warp, and is free again after the next
/// barrier.
template <class Reducer, class Packed>
__device__ __forceinline__ Packed merge_adjacent(const Reducer& reducer, int lanes, Packed total, Packed* warp_states) {
  total = merge_in_warp(reducer, ::min(lanes, tuning::warp), total);
  if (lanes <= tuning::warp) return total;
  Packed* const own = warp_states + threadIdx.x / tuning::warp;
  if (threadIdx.x % tuning::warp == 0) *own = total;
  __syncthreads();
  const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
  if (lane >= tuning::warp) return total;
  const int warps = lanes / tuning::warp;
  return merge_in_warp(reducer, warps, lane < warps ? own[lane] : Packed::of(reducer.identity()));
}

/// The same where a group's lanes are not adjacent: they are the rows of a table in shared memory, whose lower half
/// takes in the upper until one row is left. The whole block calls it, after a barrier, and it ends with one.
template <class Reducer, class Packed>
__device__ __forceinline__ void merge_rows(const Reducer& reducer, Packed* table, int lanes, int row) {
#pragma unroll 1
  for (; lanes > 1; lanes = (lanes + 1) / 2) {
    const int upper = (lanes + 1) / 2 * row;
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < lanes / 2 * row; i += static_cast<int>(blockDim.x)) {
      table[i] = merged(reducer, table[i], table[upper + i]);
    }
    __syncthreads();
  }
}

}  // namespace weft::detail
