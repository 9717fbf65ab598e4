// Copies an operand's part of a box between global and shared memory. The whole block calls each function.
#pragma once

#include <cstdint>
#include <weft/engine/device/reading.cuh>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/plan/boxes_plan.hpp>

namespace weft::detail {

/// Several loads are in flight before the first is stored.
template <class Load, class Finish>
__device__ __forceinline__ void load_each(const box_window& window, const Load& load_one, const Finish& finish) {
  constexpr int together = tuning::box_loads_together;
  window.for_items(threadIdx.x, blockDim.x, [&](run_place place, int left) {
#pragma unroll 1
    for (; left > 0; left -= together) {
      decltype(load_one(place.global)) loaded[together]{};
      unsigned targets[together];
#pragma unroll
      for (int k = 0; k < together; ++k, window.step(place)) {
        targets[k] = place.shared;
        if (k < left) loaded[k] = load_one(place.global);
      }
#pragma unroll
      for (int k = 0; k < together; ++k) {
        if (k < left) store_shared(targets[k], finish(loaded[k]));
      }
    }
  });
}

/// Starts to copy a view. A chunk may take in bytes before a run, but none after it.
template <class T>
__device__ __forceinline__ void load_view(const box_window& window) {
  if (window.copy() == box_copy::elements) {
    return load_each(
        window, [](std::uint64_t address) { return load<pack<T>>(address); }, [](pack<T> one) { return one; });
  }
  window.for_items(threadIdx.x, blockDim.x, [&](run_place place, int left) {
#pragma unroll 2
    for (; left > 0; --left, window.step(place)) {
      const run_chunk one = window.chunk_at(place);
      start_partial_copy(one.shared, one.global, ::min(one.end, tuning::vector_bytes));
    }
  });
}

/// Leaves the values of any other input in memory, as the functors take them.
template <class Source>
__device__ __forceinline__ void load_values(const box_window& window, const Source& source) {
  using vector = input_vector<Source, 1>;
  load_each(
      window, [&](std::uint64_t address) { return vector::read_bits(source, address); },
      [&](const typename vector::bits& loaded) {
        vector one;
        one.set(0, vector::single_of(source, loaded));
        return pack<typename Source::value>::of(one.get(0));
      });
}

/// It writes no byte beside the output's elements.
template <class T>
__device__ __forceinline__ void store_view(const box_window& window) {
  window.for_items(threadIdx.x, blockDim.x, [&](run_place place, int left) {
    if (window.copy() == box_copy::elements) {
#pragma unroll 1
      for (; left > 0; --left, window.step(place)) store(place.global, load_shared<pack<T>>(place.shared));
      return;
    }
#pragma unroll 2
    for (; left > 0; --left, window.step(place)) {
      const run_chunk one = window.chunk_at(place);
      if (one.is_whole()) store(one.global, load_shared<chunk>(one.shared));
    }
  });
  if (window.copy() != box_copy::ragged) return;
  window.for_ends<alignof(T)>(threadIdx.x, blockDim.x, [](std::uint64_t global, unsigned shared) {
    store(global, load_shared<pack<std::uint8_t, alignof(T)>>(shared));
  });
}

}  // namespace weft::detail
