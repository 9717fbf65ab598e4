// The reduction kernel for layouts without whole vectors: tiles pass through shared memory.
#pragma once

#include <cstdint>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/tiles.cuh>
#include <weft/engine/reduce/groups.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <int Count, bool First, class Reducer, class... Values>
__device__ __forceinline__ void accumulate_steps(const Reducer& reducer, pack<state_of<Reducer>>& state,
                                                 const Values&... inputs) {
  using packed = pack<state_of<Reducer>>;
  cases_of<Reducer>::with(reducer, [&](const auto& chosen) {
    state = packed::of(step_in_order<First>(chosen, state.get(), inputs.values[0]...));
#pragma unroll
    for (int k = 1; k < Count; ++k) state = packed::of(step_in_order<false>(chosen, state.get(), inputs.values[k]...));
  });
}

/// The state of the next `count` >= 1 steps of the walk over a group's elements.
template <class Reducer, class... Inputs>
__device__ __forceinline__ pack<state_of<Reducer>> accumulate_batch(const Reducer& reducer, const tile_operand* in,
                                                                    cursor<sizeof...(Inputs)>& place, int count,
                                                                    const Inputs&... inputs) {
  constexpr int together = tuning::tile_steps_together(cases_of<Reducer>::several, (Inputs::is_bulky || ...));
  auto fresh = pack<state_of<Reducer>>::of(reducer.identity());
  if constexpr (std::is_base_of_v<has_quick_step, Reducer>) {
    accumulate_steps<1, true>(reducer, fresh, read_steps<1>(inputs, place.at[Inputs::index], 0)...);
    place.template step<true>(in, 1);
    --count;
  }
#pragma unroll 1
  for (; count >= together; count -= together) {
    accumulate_steps<together, false>(
        reducer, fresh, read_steps<together>(inputs, place.at[Inputs::index], in[Inputs::index].reduced.step)...);
    place.template step<true>(in, together);
  }
  if constexpr (together > 1) {
#pragma unroll 1
    for (; count > 0; --count) {
      accumulate_steps<1, false>(reducer, fresh, read_steps<1>(inputs, place.at[Inputs::index], 0)...);
      place.template step<true>(in, 1);
    }
  }
  return fresh;
}

/// A lane's part of each group in a tile. Its first item is decoded already, and mostly it has no other.
template <int Inputs>
struct group_part {
  int lane;
  const cursor<Inputs>& first_offsets;
  int first_steps;
  unsigned edges;
};

/// An input that is the same throughout the group is read once.
template <class Input, int Inputs>
__device__ __forceinline__ decltype(auto) held_in(const cursor<Inputs>& group, const Input& input) {
  return held_if<is_steady<typename Input::source_type>>(input, group.at[Input::index]);
}

template <class Reducer, class... Inputs>
__device__ __forceinline__ void accumulate_group(const Reducer& reducer, const tiled_reduce_plan& plan,
                                                 const tile_operand* in, const cursor<sizeof...(Inputs)>& group,
                                                 const group_part<sizeof...(Inputs)>& part,
                                                 pack<state_of<Reducer>>& total, const Inputs&... inputs) {
  auto place = group + part.first_offsets;
  int steps = part.first_steps;
#pragma unroll 1
  for (int next = part.lane + plan.lanes.value;; next += plan.lanes.value) {
#pragma unroll 1
    for (; steps > 0; steps -= tuning::tile_batch) {
      const auto fresh = accumulate_batch(reducer, in, place, ::min(steps, tuning::tile_batch), inputs...);
      total = merged(reducer, total, fresh);
    }
    if (next >= plan.elements.items) return;
    place = group;
    steps = plan.elements.steps(place.template enter_item<true>(plan.elements, next, in), part.edges);
  }
}

/// Where each output is for an item of the walk over the groups.
template <int Outputs>
__device__ __forceinline__ cursor<Outputs> targets_of(const tiled_reduce_plan& plan, const tile_operand* out,
                                                      std::int64_t kept_tile, int item, int& groups) {
  auto targets = cursor<Outputs>::at_bases(out);
  const unsigned edges = targets.enter_tile(plan.grid, 0, plan.kept_rank, kept_tile, out);
  groups = plan.groups.steps(targets.template enter_item<false>(plan.groups, item, out), edges);
  return targets;
}

/// For a tile that holds more whole groups than the block has threads. A thread finishes one after another.
template <class Groups, class Arguments, class... Inputs>
__device__ __forceinline__ void finish_small_groups(const Groups& job, const Arguments& arguments,
                                                    std::int64_t kept_tile, const cursor<sizeof...(Inputs)>& start,
                                                    const group_part<sizeof...(Inputs)>& part,
                                                    const Inputs&... inputs) {
  using packed = typename Groups::state;
  const tiled_reduce_plan& plan = arguments.plan;
  const tile_operand* const in = arguments.operands + Groups::output_count;
  // The short way saves a merge, which only counts beside the steps of a light reduction.
  constexpr bool is_light = !cases_of<decltype(Groups::reducer)>::several &&
                            !((Inputs::is_bulky || is_steady<typename Inputs::source_type>) || ...);
  const bool one_batch = is_light && plan.elements.items == 1 && part.first_steps <= tuning::tile_batch;
#pragma unroll 1
  for (int item = static_cast<int>(threadIdx.x); item < plan.groups.items; item += tuning::tile_block) {
    int left = 0;
    auto targets = targets_of<Groups::output_count>(plan, arguments.operands, kept_tile, item, left);
    auto group = start;
    group.template enter_item<false>(plan.groups, item, in);
#pragma unroll 1
    for (; left > 0; --left) {
      packed total = job.identity();
      if (one_batch) {
        auto place = group;
        total = accumulate_batch(job.reducer, in, place, part.first_steps, held_in(group, inputs)...);
      } else {
        accumulate_group(job.reducer, plan, in, group, part, total, held_in(group, inputs)...);
      }
      job.finish_at(arguments.groups, targets.at, total);
      group.template step<false>(in, 1);
      targets.template step<false>(arguments.operands, 1);
    }
  }
}

/// Stores an input's tile if it is an element output.
template <class Input>
__device__ __forceinline__ void close_tile(const tile_operand& operand, unsigned base, std::uint64_t origin,
                                           unsigned edges) {
  if constexpr (is_written<typename Input::source_type>) {
    copy_out<alignof(typename Input::source_type::element)>(operand.copy, base, origin, edges);
  }
}

template <int Inputs>
struct open_tiles {
  cursor<Inputs> origins;
  cursor<Inputs> start;  ///< of the walks
  unsigned edges;
  unsigned base;
};

/// Left to itself (0), ptxas spills a kernel that also stores elements, to fit more blocks than shared memory does.
/// Bulky inputs need more registers still.
template <class... Inputs>
inline constexpr int least_tile_blocks =
    (is_written<typename Inputs::source_type> || ...) ? ((Inputs::is_bulky || ...) ? 4 : 6) : 0;

template <class Groups, class... Inputs>
__global__ void __launch_bounds__(tuning::tile_block, least_tile_blocks<Inputs...>) reduce_tiles_kernel(
    const __grid_constant__ reduce_job<Groups, Inputs...> whole,
    const __grid_constant__ tiled_reduce_arguments<Groups::output_count, sizeof...(Inputs)> arguments) {
  const Groups& job = whole.groups;
  using packed = typename Groups::state;
  using input_cursor = cursor<sizeof...(Inputs)>;
  const tiled_reduce_plan& plan = arguments.plan;
  const tile_operand* const out = arguments.operands;
  const tile_operand* const in = out + Groups::output_count;
  const auto [slot, lane, active] = plan.role_of(static_cast<int>(threadIdx.x));
  const unsigned base = shared_base();
  input_cursor first_offsets{};
  const walk_item first_item = first_offsets.template enter_item<true>(plan.elements, lane, in);

  for (const std::int64_t block : block_stride(plan.tiles())) {
    const std::int64_t split = plan.kept_tiles.quotient(block);
    const std::int64_t kept_tile = block - split * plan.kept_tiles.value;
    const std::int64_t end = ::min((split + 1) * plan.chunk, plan.reduced_tiles);
    auto kept_origins = input_cursor::at_bases(in);
    const unsigned kept_edges = kept_origins.enter_tile(plan.grid, 0, plan.kept_rank, kept_tile, in);
    packed total = job.identity();
    await_earlier_kernels();

    open_tiles<sizeof...(Inputs)> next{};
#pragma unroll 1
    for (std::int64_t tile = split * plan.chunk - 1; tile < end; ++tile) {
      // Load the next tile, into the half of the memory that this one does not use.
      const auto [origins, start, edges, half] = next;
      if (tile + 1 < end) {
        next.origins = kept_origins;
        next.edges = kept_edges | next.origins.enter_tile(plan.grid, plan.kept_rank, plan.grid.rank, tile + 1, in);
        next.base = base + (static_cast<unsigned>(tile + 1) & 1U) * plan.second_half;
        next.start = {{open_tile<Inputs>(in[Inputs::index], next.base, next.origins.at[Inputs::index], next.edges)...}};
      }
      commit_copies();
      await_all_but<1>();
      if (tile < split * plan.chunk) continue;
      __syncthreads();
      // Accumulate.
      const group_part<sizeof...(Inputs)> part{lane, first_offsets, plan.elements.steps(first_item, edges), edges};
      if (!plan.one_group_each()) {
        finish_small_groups(job, arguments, kept_tile, start, part, static_cast<const Inputs&>(whole.inputs)...);
      } else if (active) {
        input_cursor group = start;
        if (plan.groups.steps(group.template enter_item<false>(plan.groups, slot, in), edges) > 0) {
          accumulate_group(job.reducer, plan, in, group, part, total, held_in<Inputs>(group, whole.inputs)...);
        }
      }
      __syncthreads();
      // Store. The next tile's loads go to other memory, and its results wait for a barrier.
      (close_tile<Inputs>(in[Inputs::index], half, origins.at[Inputs::index], edges), ...);
    }
    admit_next_kernel();
    if (!plan.one_group_each()) continue;

    // Combine, in the memory of the tile.
    if (plan.lanes.value > 1) {
      auto* const table = reinterpret_cast<packed*>(shared_memory());
      if constexpr ((is_written<typename Inputs::source_type> || ...)) __syncthreads();
      if (active) table[lane * plan.slots.value + slot] = total;
      __syncthreads();
      merge_rows(job.reducer, table, plan.lanes.value, plan.slots.value);
      if (active && lane == 0) total = table[slot];
      __syncthreads();
    }
    // Finish.
    if (!active || lane != 0) continue;
    int present = 0;
    const auto targets = targets_of<Groups::output_count>(plan, out, kept_tile, slot, present);
    if (present > 0 && plan.splits == 1) job.finish_at(arguments.groups, targets.at, total);
    if (present > 0 && plan.splits > 1) Groups::partial(arguments.groups, targets.at[0] + split) = total;
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
