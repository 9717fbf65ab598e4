// The reduction kernels that read vectors straight from memory: along rows, and down columns.
#pragma once

#include <cstdint>
#include <weft/engine/device/batch_readers.cuh>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/reduce/groups.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Groups, class Arguments>
__device__ __forceinline__ void finish_column(const Groups& job, const Arguments& arguments, std::int64_t column,
                                              std::int64_t split, const typename Groups::state& total) {
  if (arguments.groups.plan.partials == 1) {
    job.finish_group(arguments.groups, column, total);
  } else {
    Groups::partial(arguments.groups, arguments.plan.partial_of(column, split)) = total;
  }
}

/// Adds the elements of a batch to `totals`: one state, or one for each column. `Fresh` ones are empty.
template <int Width, int Depth, bool Fresh, class Reducer, class State, int States, class... Readers>
__device__ __forceinline__ void step_batch(const Reducer& reducer, const auto& path, const batch& vectors,
                                           pack<State> (&totals)[States], Readers&... readers) {
  const auto take = [&](int k) {
    cases_of<Reducer>::with(reducer, [&](const auto& chosen) {
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        const State state = totals[j % States].get();
        const bool first = !Fresh || (k == 0 && j < States);
        totals[j % States] = pack<State>::of(first ? step_in_order<true>(chosen, state, readers.get(k, j)...)
                                                   : step_in_order<false>(chosen, state, readers.get(k, j)...));
      }
    });
  };
  for_each_vector<Depth, cases_of<Reducer>::several>(path, vectors, take, readers...);
}

/// Adds every `stride`-th batch of [first, end) to `totals`.
template <int Width, int Depth, class Reducer, class State, int States, class... Readers>
__device__ __forceinline__ void accumulate(const Reducer& reducer, const auto& path, const auto& batch_at,
                                           std::int64_t first, std::int64_t end, std::int64_t stride,
                                           pack<State> (&totals)[States], Readers... readers) {
  (readers.begin_column(path(Readers::index)), ...);
#pragma unroll 1
  for (std::int64_t number = first; number < end; number += stride) {
    const batch vectors = decoded(path(0).space, batch_at(number));
    (readers.prefetch(path(Readers::index), vectors), ...);
    if constexpr (sizeof(State) <= tuning::max_batched_state_bytes) {
      pack<State> fresh[States];
#pragma unroll
      for (int j = 0; j < States; ++j) fresh[j] = pack<State>::of(reducer.identity());
      step_batch<Width, Depth, true>(reducer, path, vectors, fresh, readers...);
#pragma unroll
      for (int j = 0; j < States; ++j) totals[j] = merged(reducer, totals[j], fresh[j]);
    } else {
      step_batch<Width, Depth, false>(reducer, path, vectors, totals, readers...);
    }
  }
}

__device__ __forceinline__ std::uint64_t column_origin(const reduce_plan& plan, const reduce_input& input,
                                                       std::int64_t column) {
  return locate(plan.columns, input.columns, input.steps.base, column);
}

/// For a reduced axis that is the fastest in memory: adjacent threads read along each row.
template <int Width, int Depth, class Groups, class... Inputs>
__global__ void __launch_bounds__(tuning::reduce_block)
    reduce_rows_kernel(const __grid_constant__ reduce_job<Groups, Inputs...> whole,
                       const __grid_constant__ reduce_arguments<Groups::output_count, sizeof...(Inputs)> arguments) {
  using packed = typename Groups::state;
  const Groups& job = whole.groups;
  const reduce_plan& plan = arguments.plan;
  const reduce_input* const in = arguments.inputs;
  for (const std::int64_t tile : block_stride(plan.tiles())) {
    const reduce_share share = plan.share_of(tile, static_cast<int>(threadIdx.x));
    // Accumulate.
    packed total[1] = {job.identity()};
    await_earlier_kernels();
    if (share.active) {
      const std::uint64_t origins[] = {column_origin(plan, in[Inputs::index], share.column)...};
      const auto path = [&](int i) { return lengthwise_path{plan.steps, in[i].steps, origins[i]}; };
      const auto batch_at = [&](std::int64_t number) { return plan.bands.batch_at(number, Width, Depth); };
      accumulate<Width, Depth>(job.reducer, path, batch_at, share.first_batch, plan.bands.batches,
                               plan.between_batches(), total, batch_reader<Inputs, Width, Depth>(whole.inputs)...);
      if (Width > 1 && share.split == plan.splits - 1 && plan.bands.body < plan.steps.size) {
        const auto leftover_at = [](std::int64_t step) { return batch{step}; };
        accumulate<1, 1>(job.reducer, path, leftover_at, plan.bands.body + share.lane, plan.steps.size,
                         plan.lanes.value, total, batch_reader<Inputs, 1, 1>(whole.inputs)...);
      }
    }
    // Combine.
    admit_next_kernel();
    total[0] = merge_lanes(job, plan.lanes.value, total[0]);
    // Finish.
    if (share.active && share.lane == 0) finish_column(job, arguments, share.column, share.split, total[0]);
  }
}

/// For a kept axis that is the fastest in memory: each thread keeps `Width` adjacent columns.
template <int Width, int Depth, class Groups, class... Inputs>
__global__ void __launch_bounds__(tuning::reduce_block, 2)
    reduce_columns_kernel(const __grid_constant__ reduce_job<Groups, Inputs...> whole,
                          const __grid_constant__ reduce_arguments<Groups::output_count, sizeof...(Inputs)> arguments) {
  using packed = typename Groups::state;
  const Groups& job = whole.groups;
  const reduce_plan& plan = arguments.plan;
  const reduce_input* const in = arguments.inputs;
  auto* const table = reinterpret_cast<packed*>(shared_memory());  // [lane][element of the vector][slot]
  const int thread = static_cast<int>(threadIdx.x);
  const int row = plan.slots.value * Width;
  for (const std::int64_t tile : block_stride(plan.tiles())) {
    const reduce_share share = plan.share_of(tile, thread);
    // Accumulate.
    packed totals[Width];
#pragma unroll
    for (int j = 0; j < Width; ++j) totals[j] = job.identity();
    await_earlier_kernels();
    if (share.active) {
      const std::uint64_t origins[] = {column_origin(plan, in[Inputs::index], share.column)...};
      const auto path = [&](int i) {
        return crosswise_path{{plan.steps, in[i].steps, origins[i]}, plan.columns, in[i].columns, share.column};
      };
      const auto batch_at = [&](std::int64_t number) { return plan.bands.batch_at(number, 1, Depth); };
      accumulate<Width, Depth>(job.reducer, path, batch_at, share.first_batch, plan.bands.batches,
                               plan.between_batches(), totals, batch_reader<Inputs, Width, Depth>(whole.inputs)...);
    }
    // Combine.
    admit_next_kernel();
    if (share.lane < plan.lanes.value) {
#pragma unroll
      for (int j = 0; j < Width; ++j) table[share.lane * row + j * plan.slots.value + share.slot] = totals[j];
    }
    __syncthreads();
    merge_rows(job.reducer, table, plan.lanes.value, row);
    // Finish.
#pragma unroll 1
    for (int i = thread; i < row && share.tile_column + i < plan.columns.size; i += tuning::reduce_block) {
      finish_column(job, arguments, share.tile_column + i, share.split,
                    table[i % Width * plan.slots.value + i / Width]);
    }
    __syncthreads();  // The next tile uses the table again.
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
