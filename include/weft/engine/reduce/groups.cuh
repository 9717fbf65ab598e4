// What every reduction kernel ends with: finishing a group, or leaving a partial state for the kernel that merges
// those.
#pragma once

#include <cstdint>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/core/sources.hpp>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/plan/reduce_plan.hpp>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// `sink(result, addresses)` is called exactly once for each group, with an address for each of its `count` operands.
template <class Reducer, class Sink>
struct group_job {
  using state = pack<state_of<Reducer>>;
  using arguments = group_arguments<Sink::count>;
  static constexpr int output_count = Sink::count;

  Reducer reducer;
  Sink sink;

  [[nodiscard]] __device__ __forceinline__ state identity() const { return state::of(reducer.identity()); }

  __device__ __forceinline__ void finish_at(const arguments& groups, const std::uint64_t* addresses,
                                            const state& total) const {
    sink(result_of(reducer, total.get(), groups.plan.count), addresses);
  }

  __device__ __forceinline__ void finish_group(const arguments& groups, std::int64_t group, const state& total) const {
    std::uint64_t addresses[output_count];
#pragma unroll
    for (int i = 0; i < output_count; ++i)
      addresses[i] = locate(groups.plan.groups, groups.outputs[i].map, groups.outputs[i].base, group);
    finish_at(groups, addresses, total);
  }

  __device__ __forceinline__ static state& partial(const arguments& groups, std::uint64_t place) {
    return static_cast<state*>(groups.plan.partial_states)[place];
  }
};

template <class Groups, class... Inputs>
struct reduce_job {
  Groups groups;
  input_list<Inputs...> inputs;
};

/// `merge_adjacent` for a block that may call it again.
template <class Groups>
__device__ __forceinline__ typename Groups::state merge_lanes(const Groups& job, int lanes,
                                                              const typename Groups::state& own) {
  __shared__ typename Groups::state warp_states[tuning::reduce_block / tuning::warp];
  const auto total = merge_adjacent(job.reducer, lanes, own, warp_states);
  if (lanes > tuning::warp) __syncthreads();
  return total;
}

/// Merges each group's partial states, in an order that only the plan decides.
template <class Groups>
__global__ void __launch_bounds__(tuning::reduce_block)
    reduce_partials_kernel(const __grid_constant__ Groups job,
                           const __grid_constant__ group_arguments<Groups::output_count> groups) {
  using state = typename Groups::state;
  constexpr int together = sizeof(state) > tuning::max_batched_state_bytes ? 1 : tuning::partials_per_thread;
  const group_plan& plan = groups.plan;
  const int lane_bits = __ffs(plan.lanes) - 1;
  const int lane = static_cast<int>(threadIdx.x) & (plan.lanes - 1);
  for (const std::int64_t tile : block_stride(plan.tiles)) {
    const std::int64_t group = (tile * tuning::reduce_block + threadIdx.x) >> lane_bits;
    const std::int64_t partials = group < plan.groups.size ? plan.partials : 0;
    state total = job.identity();
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll 1
    for (std::int64_t first = lane; first < partials; first += std::int64_t{together} * plan.lanes) {
      state parts[together];
#pragma unroll
      for (int k = 0; k < together; ++k) {
        const std::int64_t i = first + std::int64_t{k} * plan.lanes;
        if (i < partials) parts[k] = Groups::partial(groups, group * partials + i);
      }
#pragma unroll
      for (int k = 0; k < together; ++k) {
        if (first + std::int64_t{k} * plan.lanes < partials) total = merged(job.reducer, total, parts[k]);
      }
    }
    total = merge_lanes(job, plan.lanes, total);
    if (partials > 0 && lane == 0) job.finish_group(groups, group, total);
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
