// Copies a tile between global and shared memory, and reads its elements there.
#pragma once

#include <cstdint>
#include <utility>
#include <weft/engine/core/sources.hpp>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/plan/tiling.hpp>

namespace weft::detail {

/// Starts the block's copy of an input's tile. Chunks may take in bytes beside a run, but none beside the tensor.
__device__ __forceinline__ void copy_in(const tile_copy& copy, unsigned base, std::uint64_t origin, unsigned edges) {
  const int bytes = copy.run_bytes.in(edges);
  const bool inner = copy.is_inner(origin);
  run_place start = copy.start(origin, edges);
  start.shared += base;
  copy.chunks.for_each_item(
      start, edges, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), [&](run_place place, int left) {
        if (inner) {
#pragma unroll 4
          for (; left > 0; --left, copy.chunks.step(place)) {
            if (place.begin() + bytes > 0) start_copy(place.shared_chunk(), place.global_chunk());
          }
          return;
        }
#pragma unroll 1
        for (; left > 0; --left, copy.chunks.step(place)) {
          if (place.begin() + bytes <= 0) continue;
          const std::uint64_t into = place.global_chunk() - copy.lowest;
          if (into < copy.span && into + tuning::vector_bytes <= copy.span) {
            start_copy(place.shared_chunk(), place.global_chunk());
            continue;
          }
#pragma unroll 1
          for (unsigned i = 0; i < tuning::vector_bytes; ++i) {
            if (into + i < copy.span)
              store_shared(place.shared_chunk() + i, load<pack<std::uint8_t>>(place.global_chunk() + i));
          }
        }
      });
}

/// Stores the share that `share_at` finds at each place of a walk. Several are read before the first is stored.
template <class Piece, class ShareAt>
__device__ __forceinline__ void store_shares(const run_walk& places, const run_place& start, unsigned edges,
                                             const ShareAt& share_at) {
  constexpr int together = 2;
  places.for_each_item(start, edges, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x),
                       [&](run_place place, int left) {
#pragma unroll 1
                         for (; left > 0; left -= together) {
                           Piece values[together];
                           std::uint64_t targets[together];
                           bool present[together];
#pragma unroll
                           for (int k = 0; k < together; ++k, places.step(place)) {
                             const run_share share = share_at(place);
                             present[k] = k < left && share.present;
                             targets[k] = place.global + share.offset;
                             if (present[k]) values[k] = load_shared<Piece>(place.shared + share.offset);
                           }
#pragma unroll
                           for (int k = 0; k < together; ++k) {
                             if (present[k]) store(targets[k], values[k]);
                           }
                         }
                       });
}

/// The block's copy of an output's tile, which writes no byte beside its elements.
template <int Alignment>
__device__ __forceinline__ void copy_out(const tile_copy& copy, unsigned base, std::uint64_t origin, unsigned edges) {
  const int bytes = copy.run_bytes.in(edges);
  run_place start = copy.start(origin, edges);
  start.shared += base;
  store_shares<chunk>(copy.chunks, start, edges, [&](const run_place& place) { return whole_share(place, bytes); });
  store_shares<pack<std::uint8_t, Alignment>>(copy.leftovers, start, edges,
                                              [&](const run_place& place) { return leftover_share(place, bytes); });
}

/// A view's element lies in shared memory. Any other input is read where it is.
template <class Source>
__device__ __forceinline__ typename Source::value value_in_tile([[maybe_unused]] const Source& source,
                                                                std::uint64_t address) {
  if constexpr (is_streamed<Source>) {
    return widen(load_shared<pack<typename Source::element>>(static_cast<unsigned>(address)).get());
  } else if constexpr (is_written<Source>) {
    return {shared_memory() + (static_cast<unsigned>(address) - shared_base())};
  } else {
    return source.at(address);
  }
}

/// If `Holds`, an input as a constant with its value at `address`, and else the input as it is.
template <bool Holds, class Input>
__device__ __forceinline__ decltype(auto) held_if(const Input& input, [[maybe_unused]] std::uint64_t address) {
  if constexpr (Holds) {
    return numbered_input<constant<typename Input::value>, Input::index>{{input.source.at(address)}};
  } else {
    return input;  // NOLINT(bugprone-return-const-ref-from-parameter): it is a part of the kernel's parameter
  }
}

/// The values of one input at `Count` steps of a walk. They are all read before one is used.
template <class Input, int Count>
struct step_values {
  using value = typename Input::value;
  value values[Count];

  template <int... Steps>
  __device__ __forceinline__ static step_values read(const Input& input, std::uint64_t address, std::uint64_t step,
                                                     std::integer_sequence<int, Steps...> /*steps*/) {
    return {{value_in_tile(input.source, address + Steps * step)...}};
  }
};

template <int Count, class Input>
__device__ __forceinline__ step_values<Input, Count> read_steps(const Input& input, std::uint64_t address,
                                                                std::uint64_t step) {
  return step_values<Input, Count>::read(input, address, step, std::make_integer_sequence<int, Count>{});
}

/// Starts to copy an input's tile if it is a view to read, and returns where a walk over the tile starts.
template <class Input>
__device__ __forceinline__ std::uint64_t open_tile(const tile_operand& operand, unsigned base, std::uint64_t origin,
                                                   unsigned edges) {
  if constexpr (Input::streamed_bytes > 0) copy_in(operand.copy, base, origin, edges);
  return Input::view_bytes > 0 ? base + operand.copy.shared_origin(origin) : origin;
}

}  // namespace weft::detail
