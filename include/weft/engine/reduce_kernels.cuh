// The reduction kernels: along rows, down columns, and the one that merges partial states.
#pragma once

#include <cstdint>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <weft/engine/reduce_plan.hpp>
#include <weft/engine/reducer_traits.hpp>
#include <weft/engine/tile.cuh>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// `sink(result, addresses)` is called exactly once for each group, with the address of each output.
template <class Reducer, class Sink, int Outputs>
struct reduce_job {
  using state = state_of<Reducer>;

  Reducer reducer;
  Sink sink;
  reduce_plan plan{};
  operand_plan outputs[Outputs]{};
  pack<state>* partials = nullptr;

  __device__ __forceinline__ void finish_group(std::int64_t group, const state& total) const {
    std::uint64_t addresses[Outputs];
#pragma unroll
    for (int i = 0; i < Outputs; ++i) addresses[i] = locate(plan.groups, outputs[i].map, outputs[i].base, group);
    if constexpr (has_finish<Reducer>) {
      sink(reducer.finish(total, plan.count), addresses);
    } else {
      sink(total, addresses);
    }
  }

  __device__ __forceinline__ void finish_column(std::int64_t column, std::int64_t split, const state& total) const {
    if (plan.partials() == 1) {
      finish_group(column, total);
    } else {
      partials[plan.partial_of(column, split)] = pack<state>::of(total);
    }
  }
};

/// Adds the elements of a batch to `totals`: one state, or one for each column.
template <int Width, int Depth, class Reducer, class State, int States, class... Readers>
__device__ __forceinline__ void step_batch(const Reducer& reducer, const auto& path, const batch& vectors,
                                           pack<State> (&totals)[States], Readers&... readers) {
#pragma unroll
  for (int k = 0; k < Depth; ++k) {
    if (!vectors.has(k)) break;
    (readers.advance(path(Readers::index), vectors, k), ...);
#pragma unroll
    for (int j = 0; j < Width; ++j) {
      totals[j % States] = pack<State>::of(reducer.step(totals[j % States].get(), readers.get(k, j)...));
    }
  }
}

/// Adds every `stride`-th batch of [first, end) to `totals`.
template <int Width, int Depth, class Reducer, class State, int States, class... Readers>
__device__ __forceinline__ void accumulate(const Reducer& reducer, const auto& path, const auto& batch_at,
                                           std::int64_t first, std::int64_t end, int stride,
                                           pack<State> (&totals)[States], Readers... readers) {
#pragma unroll 1
  for (std::int64_t number = first; number < end; number += stride) {
    const batch vectors = batch_at(number);
    (readers.prefetch(path(Readers::index), vectors), ...);
    if constexpr (sizeof(State) <= tuning::max_batched_state_bytes) {
      pack<State> fresh[States];
#pragma unroll
      for (int j = 0; j < States; ++j) fresh[j] = pack<State>::of(reducer.identity());
      step_batch<Width, Depth>(reducer, path, vectors, fresh, readers...);
#pragma unroll
      for (int j = 0; j < States; ++j) totals[j] = pack<State>::of(reducer.merge(totals[j].get(), fresh[j].get()));
    } else {
      step_batch<Width, Depth>(reducer, path, vectors, totals, readers...);
    }
  }
}

template <class Reducer>
struct merge_packs {
  using packed = pack<state_of<Reducer>>;
  const Reducer& reducer;

  __device__ __forceinline__ packed operator()(const packed& a, const packed& b) const {
    return packed::of(reducer.merge(a.get(), b.get()));
  }
};

/// Merges the states of each team of `lanes` adjacent threads into its first. A team is the block or part of a warp.
template <class Reducer, class Packed>
__device__ __forceinline__ Packed merge_team(const Reducer& reducer, int lanes, int lane, const Packed& own) {
  using block_reduce = cub::BlockReduce<Packed, tuning::reduce_block>;
  using warp_reduce = cub::WarpReduce<Packed>;
  __shared__ typename block_reduce::TempStorage block_storage;
  __shared__ typename warp_reduce::TempStorage warp_storage[tuning::reduce_block / tuning::warp];
  const merge_packs<Reducer> merge{reducer};
  if (lanes == 1) return own;
  if (lanes <= tuning::warp) {
    return warp_reduce(warp_storage[threadIdx.x / tuning::warp]).HeadSegmentedReduce(own, lane == 0, merge);
  }
  const Packed total = block_reduce(block_storage).Reduce(own, merge);
  __syncthreads();  // The next tile uses the storage again.
  return total;
}

__device__ __forceinline__ std::uint64_t column_origin(const reduce_plan& plan, const reduce_input& input,
                                                       std::int64_t column) {
  return locate(plan.columns, input.columns, input.steps.base, column);
}

/// For a reduced axis that is the fastest in memory: a team of adjacent threads reads along each row.
template <int Width, int Depth, class Job, class... Inputs>
__global__ void __launch_bounds__(tuning::reduce_block)
    reduce_rows_kernel(const __grid_constant__ Job job, const __grid_constant__ reduce_inputs<sizeof...(Inputs)> in,
                       const Inputs... inputs) {
  using packed = pack<typename Job::state>;
  const reduce_plan& plan = job.plan;
  for (const std::int64_t tile : block_stride(plan.tiles())) {
    const reduce_share share = plan.share_of(tile, static_cast<int>(threadIdx.x));
    // Accumulate.
    packed total[1] = {packed::of(job.reducer.identity())};
    if (share.active) {
      const std::uint64_t origins[] = {column_origin(plan, in.plans[Inputs::index], share.column)...};
      const auto path = [&](int i) { return lengthwise_path{plan.steps, in.plans[i].steps, origins[i]}; };
      const auto batch_at = [&](std::int64_t number) { return plan.bands.batch_at(number, Width, Depth); };
      accumulate<Width, Depth>(job.reducer, path, batch_at, share.first_batch, share.end_batch, plan.lanes, total,
                               slot_reader<Inputs, Width, Depth>(inputs)...);
      if (Width > 1 && share.split == plan.splits - 1 && plan.bands.body < plan.steps.size) {
        const auto leftover_at = [](std::int64_t step) { return batch{step}; };
        accumulate<1, 1>(job.reducer, path, leftover_at, plan.bands.body + share.lane, plan.steps.size, plan.lanes,
                         total, slot_reader<Inputs, 1, 1>(inputs)...);
      }
    }
    // Combine.
    const packed merged = merge_team(job.reducer, plan.lanes, share.lane, total[0]);
    // Finish.
    if (share.active && share.lane == 0) job.finish_column(share.column, share.split, merged.get());
  }
}

/// For a kept axis that is the fastest in memory: each thread keeps `Width` adjacent columns.
template <int Width, int Depth, class Job, class... Inputs>
__global__ void __launch_bounds__(tuning::reduce_block, 2)
    reduce_columns_kernel(const __grid_constant__ Job job, const __grid_constant__ reduce_inputs<sizeof...(Inputs)> in,
                          const Inputs... inputs) {
  using packed = pack<typename Job::state>;
  extern __shared__ __align__(scratch_alignment) unsigned char shared_memory[];
  auto* const table = reinterpret_cast<packed*>(shared_memory);  // [lane][element of the vector][slot]
  const reduce_plan& plan = job.plan;
  const int thread = static_cast<int>(threadIdx.x);
  const int row = plan.slots * Width;
  for (const std::int64_t tile : block_stride(plan.tiles())) {
    const reduce_share share = plan.share_of(tile, thread);
    // Accumulate.
    packed totals[Width];
#pragma unroll
    for (int j = 0; j < Width; ++j) totals[j] = packed::of(job.reducer.identity());
    if (share.active) {
      const std::uint64_t origins[] = {column_origin(plan, in.plans[Inputs::index], share.column)...};
      const auto path = [&](int i) {
        return crosswise_path{plan.steps,   in.plans[i].steps,   origins[i],
                              plan.columns, in.plans[i].columns, share.column};
      };
      const auto batch_at = [&](std::int64_t number) { return plan.bands.batch_at(number, 1, Depth); };
      accumulate<Width, Depth>(job.reducer, path, batch_at, share.first_batch, share.end_batch, plan.lanes, totals,
                               slot_reader<Inputs, Width, Depth>(inputs)...);
    }
    // Combine: the lower half of the lanes takes in the upper, until one is left.
    if (share.lane < plan.lanes) {
#pragma unroll
      for (int j = 0; j < Width; ++j) table[share.lane * row + j * plan.slots + share.slot] = totals[j];
    }
    __syncthreads();
    for (int lanes = plan.lanes; lanes > 1; lanes = (lanes + 1) / 2) {
      const int upper = (lanes + 1) / 2 * row;
#pragma unroll 1
      for (int i = thread; i < lanes / 2 * row; i += tuning::reduce_block) {
        table[i] = packed::of(job.reducer.merge(table[i].get(), table[upper + i].get()));
      }
      __syncthreads();
    }
    // Finish.
#pragma unroll 1
    for (int i = thread; i < row && share.tile_column + i < plan.columns.size; i += tuning::reduce_block) {
      job.finish_column(share.tile_column + i, share.split, table[i % Width * plan.slots + i / Width].get());
    }
    __syncthreads();  // The next tile uses the table again.
  }
}

/// Merges each group's partial states, in an order that only the plan decides.
template <class Job>
__global__ void __launch_bounds__(tuning::reduce_block) reduce_partials_kernel(const __grid_constant__ Job job) {
  using packed = pack<typename Job::state>;
  const reduce_plan& plan = job.plan;
  const int lanes = plan.finish_lanes;
  const int teams = tuning::reduce_block / lanes;
  const int lane = static_cast<int>(threadIdx.x) % lanes;
  for (const std::int64_t tile : block_stride(plan.finish_tiles)) {
    const std::int64_t group = tile * teams + static_cast<int>(threadIdx.x) / lanes;
    const std::int64_t partials = group < plan.groups.size ? plan.partials() : 0;
    packed total = packed::of(job.reducer.identity());
    [[maybe_unused]] constexpr int unrolled =
        sizeof(packed) > tuning::max_unrolled_state_bytes ? 1 : tuning::partials_per_thread;
#pragma unroll unrolled
    for (std::int64_t i = lane; i < partials; i += lanes) {
      total = packed::of(job.reducer.merge(total.get(), job.partials[group * partials + i].get()));
    }
    const packed merged = merge_team(job.reducer, lanes, lane, total);
    if (partials > 0 && lane == 0) job.finish_group(group, merged.get());
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
