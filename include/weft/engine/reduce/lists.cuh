// The kernel of a reduction of lists, and the call that describes it to the compiled layer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <weft/engine/core/built_in.hpp>
#include <weft/engine/core/erase_lists.hpp>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/list_readers.cuh>
#include <weft/engine/host/reduce_loop.hpp>
#include <weft/engine/plan/list_calls.hpp>
#include <weft/engine/reduce/accept.hpp>
#include <weft/engine/reduce/groups.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// Adds each batch that it is given to `total`.
template <class Groups, class... Inputs>
struct list_accumulator {
  using state = typename Groups::state;

  const reduce_job<Groups, Inputs...>& job;
  const std::uint64_t* operands;
  state total;

  template <class Tile, class Batch>
  __device__ __forceinline__ void operator()(const Tile& tile, const Batch& vectors) {
    const list_readers<Batch, Inputs...> readers(job.inputs, operands, tile, vectors);
    if constexpr (sizeof(state) <= tuning::max_batched_state_bytes) {
      state fresh = job.groups.identity();
      step_vectors<true>(readers, vectors, fresh);
      total = merged(job.groups.reducer, total, fresh);
    } else {
      step_vectors<false>(readers, vectors, total);
    }
  }

 private:
  template <bool Fresh, class Batch>
  __device__ __forceinline__ void step_vectors(const list_readers<Batch, Inputs...>& readers, const Batch& vectors,
                                               state& into) const {
#pragma unroll
    for (int k = 0; k < Batch::depth; ++k) {
      if (!vectors.has(k)) break;
      cases_of<decltype(Groups::reducer)>::with(
          job.groups.reducer, [&](const auto& chosen) { step_vector<Fresh>(chosen, readers, k, into); });
    }
  }

  template <bool Fresh, class Reducer, class Batch>
  __device__ __forceinline__ static void step_vector(const Reducer& reducer,
                                                     const list_readers<Batch, Inputs...>& readers, int k,
                                                     state& into) {
#pragma unroll
    for (int j = 0; j < Batch::width; ++j) {
      if (!Fresh || (k == 0 && j == 0)) {
        into = state::of(step_in_order<true>(reducer, into.get(), readers.template value_at<Inputs>(k, j)...));
      } else {
        into = state::of(step_in_order<false>(reducer, into.get(), readers.template value_at<Inputs>(k, j)...));
      }
    }
  }
};

template <int Width, int Depth, int Words, class Groups, class... Inputs>
__global__ void __launch_bounds__(tuning::reduce_block) reduce_lists_kernel(
    const __grid_constant__ reduce_job<Groups, Inputs...> whole,
    const __grid_constant__ list_reduce_arguments<Groups::output_count, sizeof...(Inputs), Words> arguments) {
  const Groups& job = whole.groups;
  const list_plan& plan = arguments.inputs.plan;
  for (const std::int64_t split : block_stride(arguments.splits.count)) {
    // Accumulate.
    list_accumulator<Groups, Inputs...> accumulator{whole, arguments.inputs.operands, job.identity()};
#pragma unroll 1
    for (std::int64_t number = split; number < plan.tiles; number += arguments.splits.count) {
      const list_tile<tuning::reduce_block, Width, Depth> tile(plan, arguments.inputs.directory, number);
      await_earlier_kernels();
      tile.for_each_batch(static_cast<int>(threadIdx.x), accumulator);
    }
    await_earlier_kernels();  // A list with no elements has no tile.
    // Combine.
    admit_next_kernel();
    const auto total = merge_lanes(job, tuning::reduce_block, accumulator.total);
    // Finish.
    if (threadIdx.x != 0) continue;
    if (arguments.groups.plan.partials == 1) {
      job.finish_group(arguments.groups, 0, total);
    } else {
      Groups::partial(arguments.groups, arguments.splits.first_partial + split) = total;
    }
  }
}

/// The code refers to `job`.
template <class Groups, class... Inputs>
list_code list_reduce_code(const reduce_job<Groups, Inputs...>& job) {
  constexpr int state_bytes = sizeof(typename Groups::state);
  static_assert(state_bytes <= tuning::max_state_bytes, "weft::reduce: on the GPU a state has at most 1024 bytes");
  static_assert(sizeof(job) <= tuning::max_list_job_bytes,
                "weft::each: the reducer and values have at most 3072 bytes");
  constexpr int width =
      state_bytes <= tuning::max_unrolled_state_bytes ? tuning::vector_width({}, {Inputs::streamed_bytes...}, {}) : 1;
  constexpr int depth = tuning::reduce_depth(false, width, (Inputs::streamed_bytes + ...), state_bytes);
  constexpr int words = tuning::long_directory_words(views_among<Inputs...>);
  return {{tuning::reduce_block, width, depth, words, state_bytes},
          erase_kernel(reduce_lists_kernel<width, depth, tuning::short_directory_words, Groups, Inputs...>),
          erase_kernel(reduce_lists_kernel<width, depth, words, Groups, Inputs...>),
          erase_kernel(reduce_partials_kernel<Groups>),
          bytes_of_job(job)};
}

template <class Reducer, class Sink, class... Inputs>
reduce_job<group_job<Reducer, Sink>, Inputs...> list_reduce_job(const Reducer& reducer, const Sink& sink,
                                                                const input_list<Inputs...>& inputs) {
  return {{reducer, sink}, inputs};
}

/// Whether this is a reduction of lists that can be compiled. If not, it gives the one compile error.
template <class Out, class Reducer, class... Inputs>
constexpr bool accept_list_reduce() {
  if constexpr (has_list<Out>) {
    static_assert(!has_list<Out>, "weft::reduce: a list has one result, so the output is a view of rank 0");
    return false;
  } else if constexpr (needs_position<Reducer>) {
    static_assert(!needs_position<Reducer>, "weft::reduce: a list has no positions for argmin or argmax");
    return false;
  } else if constexpr (accept_beside_lists<Inputs...>()) {
    return accept_reduce<Out, Reducer, member_of<Inputs>...>();
  } else {
    return false;
  }
}

template <class On, class... Ts, class Reducer, class... Inputs>
std::size_t call_list_reduce(const On& on, const request& wanted, const outputs<Ts...>& out, const Reducer& reducer,
                             const axes& reduced, const Inputs&... inputs) {
  auto erased = erase_with_lists(out, inputs...);
  const list_call call{erased.operands, erased.lists, sizeof...(Ts)};
  auto sources = sources_with_lists(inputs...);
  auto accumulator = accumulator_for<value_of<member_of<Inputs>>...>(reducer);
  if constexpr (std::is_same_v<On, gpu>) {
    const auto job = list_reduce_job(accumulator, list_outputs(out), sources);
    return perform_list_reduce(on, wanted, call, reduced, needs_elements<Reducer>, list_reduce_code(job));
  } else {
    const host_reduce<decltype(accumulator), outputs_of<Ts...>, decltype(sources)> typed(accumulator, list_outputs(out),
                                                                                         sources);
    return perform_list_reduce(on, wanted, call, reduced, needs_elements<Reducer>, typed.code());
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
