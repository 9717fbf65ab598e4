// What every reduction kernel ends with: merging the states of several threads or blocks, and finishing a group.
#pragma once

#include <cstdint>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <weft/engine/launcher.cuh>
#include <weft/engine/pack.cuh>
#include <weft/engine/reduce_plan.hpp>
#include <weft/engine/reducer_traits.hpp>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// `sink(result, addresses)` is called exactly once for each group, with the address of each output.
template <class Reducer, class Sink, int Outputs>
struct reduce_job {
  using state = state_of<Reducer>;
  static constexpr int output_count = Outputs;

  Reducer reducer;
  Sink sink;
  group_plan totals{};
  operand_plan outputs[Outputs]{};
  pack<state>* partials = nullptr;

  __device__ __forceinline__ void finish_at(const std::uint64_t* addresses, const state& total) const {
    sink(result_of(reducer, total, totals.count), addresses);
  }

  __device__ __forceinline__ void finish_group(std::int64_t group, const state& total) const {
    std::uint64_t addresses[Outputs];
#pragma unroll
    for (int i = 0; i < Outputs; ++i) addresses[i] = locate(totals.groups, outputs[i].map, outputs[i].base, group);
    finish_at(addresses, total);
  }
};

template <class Reducer>
struct merge_packs {
  using packed = pack<state_of<Reducer>>;
  const Reducer& reducer;

  __device__ __forceinline__ packed operator()(const packed& a, const packed& b) const {
    return packed::of(reducer.merge(a.get(), b.get()));
  }
};

/// Merges the states of each `lanes` adjacent threads of a warp into their first.
template <class Reducer, class Packed>
__device__ __forceinline__ Packed merge_in_warp(const Reducer& reducer, int lanes, const Packed& own) {
  Packed total = own;
#pragma unroll 1
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const Packed other = cub::ShuffleDown<tuning::warp>(total, distance, tuning::warp - 1, ~0U);
    total = Packed::of(reducer.merge(total.get(), other.get()));
  }
  return total;
}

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

/// Merges a table of `lanes` rows into its first row: the lower half takes in the upper, until one row is left.
/// The whole block calls it, after a barrier, and it ends with one.
template <int Block, class Reducer, class Packed>
__device__ __forceinline__ void merge_rows(const Reducer& reducer, Packed* table, int lanes, int row) {
#pragma unroll 1
  for (; lanes > 1; lanes = (lanes + 1) / 2) {
    const int upper = (lanes + 1) / 2 * row;
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < lanes / 2 * row; i += Block) {
      table[i] = Packed::of(reducer.merge(table[i].get(), table[upper + i].get()));
    }
    __syncthreads();
  }
}

/// Merges each group's partial states, in an order that only the plan decides.
template <class Job>
__global__ void __launch_bounds__(tuning::reduce_block) reduce_partials_kernel(const __grid_constant__ Job job) {
  using packed = pack<typename Job::state>;
  constexpr int together = sizeof(packed) > tuning::max_batched_state_bytes ? 1 : tuning::partials_per_thread;
  const group_plan& plan = job.totals;
  const int lane_bits = __ffs(plan.lanes) - 1;
  const int lane = static_cast<int>(threadIdx.x) & (plan.lanes - 1);
  for (const std::int64_t tile : block_stride(plan.tiles)) {
    const std::int64_t group = (tile * tuning::reduce_block + threadIdx.x) >> lane_bits;
    const std::int64_t partials = group < plan.groups.size ? plan.partials : 0;
    packed total = packed::of(job.reducer.identity());
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll 1
    for (std::int64_t first = lane; first < partials; first += std::int64_t{together} * plan.lanes) {
      packed parts[together];
#pragma unroll
      for (int k = 0; k < together; ++k) {
        const std::int64_t i = first + std::int64_t{k} * plan.lanes;
        if (i < partials) parts[k] = job.partials[group * partials + i];
      }
#pragma unroll
      for (int k = 0; k < together; ++k) {
        if (first + std::int64_t{k} * plan.lanes < partials)
          total = packed::of(job.reducer.merge(total.get(), parts[k].get()));
      }
    }
    const packed merged = merge_team(job.reducer, plan.lanes, lane, total);
    if (partials > 0 && lane == 0) job.finish_group(group, merged.get());
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
