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

/// What a kernel has code for, besides vectors, splats and gathers.
enum class map_slices : std::uint8_t { none, shifts, shifts_and_pairs };

/// Where the code for several modes joins, the compiler may move a vector to other registers, and so wait for it before
/// it loads the next view. Views that are all adjacent therefore have a branch to themselves.
template <int Width, map_slices Slices, class... Readers>
__device__ __forceinline__ void prefetch_inputs([[maybe_unused]] const map_plan& plan, const auto& path,
                                                const batch& vectors, Readers&... readers) {
  constexpr bool shifts = Slices != map_slices::none;
  [[maybe_unused]] std::uint64_t offset = 0;
  const auto prefetch = [&]<bool Views, bool Adjacent, class Reader>(Reader& one) {
    if constexpr (Reader::is_view == Views && Adjacent) {
      one.template prefetch_adjacent<shifts>(path(Reader::index), vectors, offset);
    } else if constexpr (Reader::is_view == Views) {
      one.prefetch(path(Reader::index), vectors);
    }
  };
  constexpr bool has_branch = Width > 1 && (shifts || (int{Readers::is_view} + ... + 0) > 1);
  if (has_branch && (shifts ? plan.has_only_adjacent : plan.has_only_vectors)) {
    (prefetch.template operator()<true, has_branch>(readers), ...);
  } else {
    (prefetch.template operator()<true, false>(readers), ...);
  }
  (prefetch.template operator()<false, false>(readers), ...);
}

template <int Width, int Depth, map_slices Slices, class... Outputs, int Operands, class F, class... Readers>
__device__ __forceinline__ void map_batch(const map_arguments<Operands>& arguments, const batch& undecoded, const F& f,
                                          output_list<Outputs...> /*outputs*/, Readers... readers) {
  constexpr bool pairs = Slices == map_slices::shifts_and_pairs;
  using path_type = std::conditional_t<pairs, pairing_path, lengthwise_path>;
  const batch vectors = decoded(arguments.plan.space, undecoded);
  const auto path_of = [&](const operand_plan& operand) {
    return path_type{lengthwise_path{arguments.plan.space, operand, operand.base}};
  };
  const auto path = [&](int input) { return path_of(arguments.operands[sizeof...(Outputs) + input]); };

  // Load. All of a thread's loads are in flight before it uses one.
  await_earlier_kernels();
  prefetch_inputs<Width, Slices>(arguments.plan, path, vectors, readers...);
  output_vectors<Width, Outputs...> results(path_of(arguments.operands[Outputs::index]).start_of(vectors)...);
  const auto take = [&](int k) {
    // Apply.
    cases_of<F>::with(f, [&](const auto& chosen) {
#pragma unroll
      for (int j = 0; j < Width; ++j) results.set(j, call_on_gpu(chosen, readers.get(k, j)...));
    });
    // Store.
    results.template write_planned<pairs>(arguments.operands);
    results.advance(arguments.operands);
    if (k == 0) admit_next_kernel();
  };
  for_each_vector<Depth, cases_of<F>::several>(path, vectors, take, readers...);
}

template <class First, class... Rest>
inline constexpr bool has_like_neighbours = false;
template <class First, class Second, class... Rest>
inline constexpr bool has_like_neighbours<First, Second, Rest...> =
    (is_streamed<First> && std::is_same_v<First, Second>) || has_like_neighbours<Second, Rest...>;

/// A wide kernel has code for shifted views, and for those that interleave if it has two that could. The last pass of a
/// normalize, which starts with no view, is not compiled for either.
template <int Width, class Outputs, class... Inputs>
inline constexpr map_slices slices_for = map_slices::none;
template <int Width, class... Outputs, class First, class... Rest>
  requires(Width > 1 && First::view_bytes > 0)
inline constexpr map_slices slices_for<Width, output_list<Outputs...>, First, Rest...> =
    has_like_neighbours<streamed<typename Outputs::element>...> ||
            has_like_neighbours<typename First::source_type, typename Rest::source_type...>
        ? map_slices::shifts_and_pairs
        : map_slices::shifts;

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
    const operand_plan& lead = arguments.operands[0];
    for (const std::int64_t block : block_stride(plan.blocks)) {
      // Going backwards, the last block's batches come first. Within a block threads still go forwards, so that their
      // accesses stay adjacent.
      const std::int64_t number = (plan.backwards ? plan.blocks - 1 - block : block) * tuning::map_block + threadIdx.x;
      if (number < plan.bands.batches) {
        map_batch<Width, Depth, slices_for<Width, Outputs, Inputs...>>(
            arguments, plan.batch_at(number, Width, lead), f, Outputs{},
            batch_reader<Inputs, Width, Depth>(job.inputs)...);
      }
      if constexpr (Width > 1) {
        const std::int64_t leftover = plan.leftover_of(number, lead);
        if (leftover >= 0)
          map_batch<1, 1, map_slices::none>(arguments, {leftover}, f, Outputs{},
                                            batch_reader<Inputs, 1, 1>(job.inputs)...);
      }
    }
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
