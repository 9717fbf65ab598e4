// The map kernel and its launch.
#pragma once

#include <cstdint>
#include <string>
#include <weft/engine/launcher.cuh>
#include <weft/engine/map_plan.hpp>
#include <weft/engine/results.hpp>
#include <weft/engine/tile.cuh>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <int Operands>
struct map_arguments {
  map_plan plan;
  operand_plan operands[Operands];  ///< the outputs, then the inputs
};

/// A thread's place in one output, and the vector that goes there next.
template <class Slot, int Width>
struct writer {
  std::uint64_t address;
  pack<typename Slot::element, Width> values;

  __device__ __forceinline__ writer(const index_space& space, const operand_plan& output, std::int64_t index)
      : address(locate(space, output.map, output.base, index)) {}
};

template <int Width, class... Outputs>
struct writers : writer<Outputs, Width>... {
  __device__ __forceinline__ writers(const index_space& space, const operand_plan* outputs, std::int64_t index)
      : writer<Outputs, Width>(space, outputs[Outputs::index], index)... {}

  template <class Result>
  __device__ __forceinline__ void set(int j, const Result& result) {
    (writer<Outputs, Width>::values.set(j, Outputs::from(result)), ...);
  }

  __device__ __forceinline__ void write(const operand_plan* outputs) {
    (store(writer<Outputs, Width>::address, writer<Outputs, Width>::values), ...);
    ((writer<Outputs, Width>::address += outputs[Outputs::index].advance), ...);
  }
};

template <int Width, int Depth, class... Outputs, int Operands, class F, class... Readers>
__device__ __forceinline__ void map_batch(const map_arguments<Operands>& arguments, const batch& vectors, const F& f,
                                          store_result<Outputs...> /*outputs*/, Readers... readers) {
  [[maybe_unused]] const auto path = [&](int input) {
    const operand_plan& operand = arguments.operands[sizeof...(Outputs) + input];
    return lengthwise_path{arguments.plan.space, operand, operand.base};
  };
  // Load. All of a thread's loads are in flight before it uses one.
  (readers.prefetch(path(Readers::index), vectors), ...);
  writers<Width, Outputs...> results(arguments.plan.space, arguments.operands, vectors.first);
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
    if (!vectors.has(k)) break;
    // Apply.
    (readers.advance(path(Readers::index), vectors, k), ...);
#pragma unroll
    for (int j = 0; j < Width; ++j) results.set(j, f(readers.get(k, j)...));
    // Store.
    results.write(arguments.operands);
  }
}

template <int Width, int Depth, class Store, int Operands, class F, class... Inputs>
__global__ void __launch_bounds__(tuning::map_block)
    map_kernel(const __grid_constant__ map_arguments<Operands> arguments, const __grid_constant__ F f,
               const Inputs... inputs) {
  // Only a kernel can inspect a __device__ lambda.
  constexpr bool callable = requires(typename Inputs::value... values) { f(values...); };
  static_assert(callable, "weft::map: the lambda must be callable with one value for each input");
  if constexpr (callable) {
    const map_plan& plan = arguments.plan;
    for (const std::int64_t thread : grid_stride(plan.bands.batches)) {
      map_batch<Width, Depth>(arguments, plan.bands.batch_at(thread, Width, Depth), f, Store{},
                              slot_reader<Inputs, Width, Depth>(inputs)...);
      if constexpr (Width > 1) {
        const std::int64_t leftover = plan.bands.body + thread;
        if (leftover < plan.space.size)
          map_batch<1, 1>(arguments, {leftover}, f, Store{}, slot_reader<Inputs, 1, 1>(inputs)...);
      }
    }
  }
}

template <class... Inputs, class... Outputs>
constexpr map_kernels map_kernels_for(store_result<Outputs...> /*outputs*/) {
  const int width = tuning::vector_width({int{sizeof(typename Outputs::element)}..., streamed_bytes<Inputs>...},
                                         {loaded_bytes<Inputs>...});
  const int bytes = (streamed_bytes<Inputs> + ... + 0);
  return {width, tuning::map_depth(width, bytes), tuning::map_depth(1, bytes)};
}

template <class... Outputs, class F, class... Inputs>
void run_map(const gpu& on, const problem& work, store_result<Outputs...> /*outputs*/, const F& f,
             const Inputs&... inputs) {
  using store = store_result<Outputs...>;
  constexpr int operands = sizeof...(Outputs) + sizeof...(Inputs);
  constexpr map_kernels kernels = map_kernels_for<Inputs...>(store{});
  map_arguments<operands> arguments;
  arguments.plan = plan_map(work, kernels, facts_for(on, work.op), arguments.operands);
  if (arguments.plan.space.size == 0) return;
  const auto kernel = arguments.plan.width > 1
                          ? map_kernel<kernels.width, kernels.wide_depth, store, operands, F, Inputs...>
                          : map_kernel<1, kernels.narrow_depth, store, operands, F, Inputs...>;
  launch(on, work.op, kernel, arguments.plan.launch, 0, arguments, f, inputs...);
}

template <class... Outputs, class... Inputs>
std::string describe_map(const gpu& on, const problem& work, store_result<Outputs...> outputs,
                         const Inputs&... /*inputs*/) {
  operand_plan operands[sizeof...(Outputs) + sizeof...(Inputs)];
  const map_plan plan = plan_map(work, map_kernels_for<Inputs...>(outputs), facts_for(on, work.op), operands);
  return explain(work, plan, operands);
}

}  // namespace weft::detail

#pragma GCC visibility pop
