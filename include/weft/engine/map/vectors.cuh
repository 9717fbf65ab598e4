// The map kernel for operands that agree on their order: each thread takes a few vectors straight from memory.
#pragma once

#include <cstdint>
#include <weft/engine/core/results.hpp>
#include <weft/engine/device/batch_readers.cuh>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/writing.cuh>
#include <weft/engine/map/job.hpp>
#include <weft/engine/plan/map_plan.hpp>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <int Width, int Depth, class... Outputs, int Operands, class F, class... Readers>
__device__ __forceinline__ void map_batch(const map_arguments<Operands>& arguments, const batch& vectors, const F& f,
                                          output_list<Outputs...> /*outputs*/, Readers... readers) {
  const auto path = [&](int input) {
    const operand_plan& operand = arguments.operands[sizeof...(Outputs) + input];
    return lengthwise_path{arguments.plan.space, operand, operand.base};
  };
  // Load. All of a thread's loads are in flight before it uses one.
  await_earlier_kernels();
  (readers.prefetch(path(Readers::index), vectors), ...);
  output_vectors<Width, Outputs...> results(locate(arguments.plan.space, arguments.operands[Outputs::index].map,
                                                   arguments.operands[Outputs::index].base, vectors.first)...);
  const auto take = [&](int k) {
    // Apply.
    cases_of<F>::with(f, [&](const auto& chosen) {
#pragma unroll
      for (int j = 0; j < Width; ++j) results.set(j, call_on_gpu(chosen, readers.get(k, j)...));
    });
    // Store.
    results.write_planned(arguments.operands);
    results.advance(arguments.operands);
    if (k == 0) admit_next_kernel();
  };
  for_each_vector<Depth, cases_of<F>::several>(path, vectors, take, readers...);
}

template <int Width, int Depth, class Outputs, class F, class... Inputs>
__global__ void __launch_bounds__(tuning::map_block)
    map_kernel(const __grid_constant__ map_job<F, Inputs...> job,
               const __grid_constant__ map_arguments<Outputs::count + sizeof...(Inputs)> arguments) {
  const F& f = job.f;
  // Only a kernel can inspect a __device__ lambda.
  constexpr bool callable = requires(typename Inputs::value... values) { f(values...); };
  static_assert(callable, "weft::map: the lambda must be callable with one value for each input");
  if constexpr (callable) {
    const map_plan& plan = arguments.plan;
    for (const std::int64_t thread : grid_stride(plan.bands.batches)) {
      // Going backwards, the last whole block's batches come first. Within a block threads still go forwards, so that
      // their accesses stay adjacent.
      const std::int64_t whole = plan.backwards ? plan.bands.batches & -tuning::map_block : 0;
      const std::int64_t number = thread < whole ? (whole - 1 - thread) ^ (tuning::map_block - 1) : thread;
      map_batch<Width, Depth>(arguments, plan.bands.batch_at(number, Width, Depth), f, Outputs{},
                              batch_reader<Inputs, Width, Depth>(job.inputs)...);
      if constexpr (Width > 1) {
        const std::int64_t leftover = plan.bands.body + thread;
        if (leftover < plan.space.size)
          map_batch<1, 1>(arguments, {leftover}, f, Outputs{}, batch_reader<Inputs, 1, 1>(job.inputs)...);
      }
    }
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
