// The map kernel for operands that disagree on their order, or lack whole vectors: a block takes a tile.
#pragma once

#include <cstdint>
#include <weft/engine/core/bits.hpp>
#include <weft/engine/core/results.hpp>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/tiles.cuh>
#include <weft/engine/map/job.hpp>
#include <weft/engine/plan/map_plan.hpp>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// An input that takes work to read, and that mostly stays the same along a walk's loop.
template <class Input>
inline constexpr bool worth_holding = Input::view_bytes == 0 && !is_constant<typename Input::source_type> &&
                                      !is_counted<typename Input::source_type> && !is_bits<typename Input::source_type>;

template <int Count, class... Outputs, int Operands, class F, class... Values>
__device__ __forceinline__ void apply_steps(const tile_operand* operands, cursor<Operands>& place, const F& f,
                                            output_list<Outputs...> /*outputs*/, const Values&... inputs) {
  cases_of<F>::with(f, [&](const auto& chosen) {
#pragma unroll
    for (int k = 0; k < Count; ++k) {
      const auto result = call_on_gpu(chosen, inputs.values[k]...);
      (store_shared(static_cast<unsigned>(place.at[Outputs::index] + k * operands[Outputs::index].kept.step),
                    pack<typename Outputs::element>::of(Outputs::from(result))),
       ...);
    }
  });
  place.template step<false>(operands, Count);
}

template <class... Outputs, int Operands, class F, class... Inputs>
__device__ __forceinline__ void apply_item(const tile_operand* operands, cursor<Operands> place, int left, const F& f,
                                           output_list<Outputs...> outputs, const Inputs&... inputs) {
  constexpr int first_input = sizeof...(Outputs);
  constexpr int together = tuning::tile_steps_together(cases_of<F>::several, (Inputs::is_bulky || ...));
#pragma unroll 1
  for (; left >= together; left -= together) {
    apply_steps<together>(operands, place, f, outputs,
                          read_steps<together>(inputs, place.at[first_input + Inputs::index],
                                               operands[first_input + Inputs::index].kept.step)...);
  }
  if constexpr (together > 1) {
#pragma unroll 1
    for (; left > 0; --left) {
      apply_steps<1>(operands, place, f, outputs, read_steps<1>(inputs, place.at[first_input + Inputs::index], 0)...);
    }
  }
}

template <class... Outputs, int Operands, class F, class... Inputs>
__device__ __forceinline__ void map_tile(const tiled_map_arguments<Operands>& arguments, std::int64_t tile, const F& f,
                                         output_list<Outputs...> outputs, const Inputs&... inputs) {
  constexpr int first_input = sizeof...(Outputs);
  const unsigned base = shared_base();
  const tiled_map_plan& plan = arguments.plan;
  const tile_operand* const operands = arguments.operands;
  const tile_operand* const in = operands + first_input;
  auto origins = cursor<Operands>::at_bases(operands);
  const unsigned edges = origins.enter_tile(plan.grid, 0, plan.grid.rank, tile, operands);
  // Load.
  await_earlier_kernels();
  const cursor<Operands> start{
      {base + operands[Outputs::index].copy.shared_origin(origins.at[Outputs::index])...,
       open_tile<Inputs>(in[Inputs::index], base, origins.at[first_input + Inputs::index], edges)...}};
  await_copies();
  __syncthreads();
  admit_next_kernel();
  // Apply.
#pragma unroll 1
  for (int item = static_cast<int>(threadIdx.x); item < plan.elements.items; item += static_cast<int>(blockDim.x)) {
    cursor<Operands> place = start;
    const int left = plan.elements.steps(place.template enter_item<false>(plan.elements, item, operands), edges);
    if (left == 0) continue;
    if constexpr ((worth_holding<Inputs> || ...)) {
      if (((!worth_holding<Inputs> || in[Inputs::index].kept.step == 0) && ...)) {
        apply_item(operands, place, left, f, outputs,
                   held_if<worth_holding<Inputs>>(inputs, place.at[first_input + Inputs::index])...);
        continue;
      }
    }
    apply_item(operands, place, left, f, outputs, inputs...);
  }
  __syncthreads();
  // Store. The next tile's loads go to other memory, and its results wait for a barrier.
  (copy_out<alignof(typename Outputs::element)>(operands[Outputs::index].copy, base, origins.at[Outputs::index], edges),
   ...);
}

template <class Outputs, class F, class... Inputs>
__global__ void __launch_bounds__(2 * tuning::tile_block)
    map_tiles_kernel(const __grid_constant__ map_job<F, Inputs...> job,
                     const __grid_constant__ tiled_map_arguments<Outputs::count + sizeof...(Inputs)> arguments) {
  const F& f = job.f;
  // The vector kernel reports a lambda that cannot be called.
  if constexpr (requires(typename Inputs::value... values) { f(values...); }) {
    for (const std::int64_t tile : block_stride(arguments.plan.tiles))
      map_tile(arguments, tile, f, Outputs{}, static_cast<const Inputs&>(job.inputs)...);
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
