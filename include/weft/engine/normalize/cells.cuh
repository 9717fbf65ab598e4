// The kernel that merges the cells of a one-pass normalize into its totals, in an order that only the plan decides.
#pragma once

#include <cstdint>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/plan/cells_plan.hpp>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// `Totals` is a `totals_job`, with which the job of a normalize starts.
template <class Totals>
__global__ void __launch_bounds__(tuning::max_cells_block)
    merge_cells_kernel(const __grid_constant__ Totals job,
                       const __grid_constant__ cells_arguments<Totals::views> arguments) {
  using state = pack<typename Totals::state>;
  constexpr int together = tuning::cells_per_thread;
  __shared__ state table[tuning::max_cells_block];
  const cells_plan& plan = arguments.plan;
  const int lane = plan.slots.quotient(static_cast<int>(threadIdx.x));
  const int slot = static_cast<int>(threadIdx.x) - lane * plan.slots.value;
  for (const std::int64_t tile : block_stride(plan.tiles)) {
    const std::int64_t group = tile * plan.slots.value + slot;
    const int partials = group < plan.groups.size ? static_cast<int>(plan.partials.size) : 0;
    const std::uint64_t origin = locate(plan.groups, plan.by_group, plan.cells, group);
    std::uint64_t addresses[Totals::views];
#pragma unroll
    for (int i = 0; i < Totals::views; ++i)
      addresses[i] = locate(plan.groups, arguments.outputs[i].map, arguments.outputs[i].base, group);
    state total = state::of(job.reducer.identity());
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll 1
    for (int first = lane; first < partials; first += together * plan.lanes) {
      state parts[together];
#pragma unroll
      for (int k = 0; k < together; ++k) {
        const int i = first + k * plan.lanes;
        if (i < partials) parts[k] = load<state>(locate(plan.partials, plan.by_partial, origin, i));
      }
#pragma unroll
      for (int k = 0; k < together; ++k) {
        if (first + k * plan.lanes < partials) total = merged(job.reducer, total, parts[k]);
      }
    }
    table[threadIdx.x] = total;
    __syncthreads();
    merge_rows(job.reducer, table, plan.lanes, plan.slots.value);
    if (lane == 0 && partials > 0) job.sink(result_of(job.reducer, table[slot].get(), plan.count), addresses);
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
