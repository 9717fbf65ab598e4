// How the threads of a block merge their states, in an order that only the plan decides.
#pragma once

#include <cstdint>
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
template <int Block, class Reducer, class Packed>
__device__ __forceinline__ void merge_rows(const Reducer& reducer, Packed* table, int lanes, int row) {
#pragma unroll 1
  for (; lanes > 1; lanes = (lanes + 1) / 2) {
    const int upper = (lanes + 1) / 2 * row;
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < lanes / 2 * row; i += Block) {
      table[i] = merged(reducer, table[i], table[upper + i]);
    }
    __syncthreads();
  }
}

}  // namespace weft::detail
