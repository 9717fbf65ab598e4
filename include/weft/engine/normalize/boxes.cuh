// The normalize kernel for layouts that disagree or lack whole vectors: whole groups pass through shared memory.
#pragma once

#include <cstdint>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/normalize/box_readers.cuh>
#include <weft/engine/normalize/box_totals.cuh>
#include <weft/engine/normalize/job.hpp>
#include <weft/engine/normalize/team.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Job, class = typename Job::outputs, class = typename Job::summed_inputs,
          class = typename Job::passed_inputs, class = typename Job::more_inputs>
class box_block;

template <class Job, class... Outputs, class... Summed, class... Passed, class... More>
class box_block<Job, output_list<Outputs...>, input_list<Summed...>, input_list<Passed...>, input_list<More...>> {
  using state = pack<typename Job::state>;
  using state_cell = box_cell<typename Job::state>;
  using group_step = typename Job::group_type;
  using group_inputs = box_cell<typename group_step::values>;
  using coefficients = box_cell<typename Job::coefficients>;
  using reducer_cases = cases_of<decltype(Job::reducer)>;
  using functor_cases = cases_of<decltype(Job::f)>;
  static constexpr bool has_group_inputs = group_step::operand_count > group_step::output_count;

 public:
  __device__ __forceinline__ box_block(const Job& job, const boxes_arguments<Job::operand_count>& arguments)
      : job_(job),
        plan_(arguments.plan),
        operands_(arguments.operands),
        base_(shared_base()),
        team_(plan_.by_team.quotient(blockIdx.x)) {}

  __device__ __forceinline__ void run() {
    const auto boxes = static_cast<unsigned>(plan_.boxes.size);
    for (unsigned box = team_; box < boxes; box += plan_.teams) {
      const bool first = box == team_;
      const bool last = box + plan_.teams >= boxes;
      place_ = plan_.place_of(box, blockIdx.x - team_ * plan_.team);

      // Load.
      await_earlier_kernels();
      (fetch_view<Summed>(Job::first_summed, first), ...), (fetch_view<More>(Job::first_more, first), ...);
      read_group_inputs();
      (fetch_values<Summed>(job_.summed, Job::first_summed, first), ...);
      (fetch_values<More>(job_.more, Job::first_more, first), ...);
      await_copies();
      __syncthreads();
      if (last) admit_next_kernel();

      // Accumulate, combine.
      accumulate(reader_of<Summed, false>(job_.summed, Job::first_summed)...);
      __syncthreads();
      find_coefficients();
      __syncthreads();

      // Apply.
      apply(first, last, box_coefficients<typename Job::coefficients>(plan_, base_),
            reader_of<Passed, true>(job_.summed, Job::first_summed)...,
            reader_of<More, true>(job_.more, Job::first_more)...);
      __syncthreads();

      // Store.
      (store_view<typename Outputs::element>(window_of(Job::first_output + Outputs::index)), ...);
      if (plan_.team > 1) await_release();
      if (!last) __syncthreads();
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ box_window window_of(int operand) const {
    return {operands_[operand], place_, base_};
  }
  __device__ static unsigned first_in_warp(unsigned number) { return number - number % tuning::warp; }
  [[nodiscard]] __device__ __forceinline__ unsigned groups() const {
    return static_cast<unsigned>(plan_.groups.in(place_.edges));
  }

  template <class Input>
  __device__ __forceinline__ void fetch_view([[maybe_unused]] int list, [[maybe_unused]] bool first) const {
    if constexpr (Input::view_bytes > 0) {
      if (first || operands_[list + Input::index].moves)
        load_view<typename Input::source_type::element>(window_of(list + Input::index));
    }
  }

  template <class Input, class List>
  __device__ __forceinline__ void fetch_values([[maybe_unused]] const List& inputs, [[maybe_unused]] int list,
                                               [[maybe_unused]] bool first) const {
    if constexpr (Input::view_bytes == 0 && is_boxed<typename Input::source_type>) {
      if (first || operands_[list + Input::index].moves)
        load_values(window_of(list + Input::index), source_in<Input>(inputs));
    }
  }

  __device__ __forceinline__ void locate_group([[maybe_unused]] unsigned group, std::uint64_t* addresses) const {
#pragma unroll
    for (int i = 0; i < group_step::operand_count; ++i)
      addresses[i] = operands_[i].at({place_.box, 0, 0}) + std::uint64_t{group} * operands_[i].walks[0].first;
  }

  /// A group's outputs may replace them, so the whole team has them before any is stored. The last threads read them,
  /// since the first have the other small inputs to wait for.
  __device__ __forceinline__ void read_group_inputs() const {
    if constexpr (has_group_inputs) {
#pragma unroll 1
      for (unsigned group = blockDim.x - 1 - threadIdx.x; group < groups(); group += blockDim.x) {
        std::uint64_t addresses[group_step::operand_count];
        locate_group(group, addresses);
        group_inputs::put(base_ + plan_.group_inputs_offset + group * group_inputs::bytes,
                          pack<typename group_step::values>::of(job_.group.read(addresses)));
      }
    }
  }

  template <class Input, bool Applies, class List>
  [[nodiscard]] __device__ __forceinline__ box_reader<Input, Applies> reader_of(const List& inputs, int list) const {
    return {inputs, operands_[list + Input::index], int{Applies}, place_, base_};
  }

  /// Calls `visit(number, item)` for this thread's items. A warp stays together, so some may have no steps.
  template <class Visit>
  __device__ __forceinline__ void for_items(const box_walk& walk, const Visit& visit) const {
    const box_point ends = walk.digits.ends(place_.edges);
#pragma unroll 1
    for (unsigned number = threadIdx.x; first_in_warp(number) < walk.items(); number += blockDim.x)
      visit(number, walk.item_at(number, ends));
  }

  template <class... Readers>
  __device__ __forceinline__ void accumulate(Readers... readers) const {
    const box_walk& walk = plan_.walks[0];
    for_items(walk, [&](unsigned number, const box_item& item) {
      state total = state::of(job_.reducer.identity());
      if (item.steps > 0) {
        (readers.enter(item, walk.pieces), ...);
        total = sum_up(item.steps, readers...);
      }
      total = merge_in_warp(job_.reducer, 1 << walk.near_bits, total);
      const unsigned part = box_point{item.start.first, item.start.second, item.far}.times(plan_.part_strides);
      if (number < walk.items() && walk.near_of(number) == 0)
        state_cell::put(base_ + plan_.parts_offset + part * state_cell::bytes, total);
    });
  }

  template <class... Readers>
  __device__ __forceinline__ state sum_up(int steps, Readers&... readers) const {
    state total = state::of(job_.reducer.identity());
    reducer_cases::with(job_.reducer, [&](const auto& reducer) { step_all(reducer, total, steps, readers...); });
    return total;
  }

  template <class Reducer, class... Readers>
  __device__ __forceinline__ static void step_all(const Reducer& reducer, state& total, int steps,
                                                  Readers&... readers) {
    if constexpr (has_slow_start<Reducer>) {
      total = state::of(reducer.step(total.get(), readers.next()...));
      --steps;
    }
    const auto take = [&](const typename Readers::value&... values) {
      total = state::of(step_in_order<false>(reducer, total.get(), values...));
    };
    for_steps<tuning::box_steps_together(reducer_cases::several)>(steps, take, readers...);
  }

  /// Merges each group's parts. In a cluster a second turn merges what the blocks made of theirs.
  __device__ __forceinline__ void find_coefficients() const {
    const unsigned mergers = 1U << plan_.merger_bits;
    const unsigned merger = threadIdx.x & (mergers - 1);
#pragma unroll 1
    for (bool across = false;; across = true) {
      const bool finishes = across || plan_.team == 1;
#pragma unroll 1
      for (unsigned number = threadIdx.x; first_in_warp(number) < groups() * mergers; number += blockDim.x) {
        const unsigned group = number >> plan_.merger_bits;
        const unsigned parts = group >= groups() ? 0 : (across ? plan_.team : plan_.parts);
        auto* const own = reinterpret_cast<state*>(shared_memory() + plan_.block_states_offset) + group;
        state total = state::of(job_.reducer.identity());
#pragma unroll 1
        for (unsigned part = merger; part < parts; part += mergers) {
          const state one =
              across ? of_member(own, static_cast<int>(part))
                     : state_cell::get(base_ + plan_.parts_offset + (group * parts + part) * state_cell::bytes);
          total = part == merger ? one : merged(job_.reducer, total, one);
        }
        total = merge_in_warp(job_.reducer, static_cast<int>(mergers), total);
        if (parts > 0 && merger == 0) finishes ? finish(group, total) : void(*own = total);
      }
      __syncwarp();
      if (finishes) break;
      meet_cluster();
    }
    if (plan_.team > 1) release_cluster();
  }

  __device__ __forceinline__ void finish(unsigned group, const state& total) const {
    std::uint64_t addresses[group_step::operand_count + 1];
    locate_group(group, addresses);
    pack<typename group_step::values> given{};
    if constexpr (has_group_inputs)
      given = group_inputs::get(base_ + plan_.group_inputs_offset + group * group_inputs::bytes);
    coefficients::put(
        base_ + plan_.coefficients_offset + group * coefficients::bytes,
        pack<typename Job::coefficients>::of(job_.group.finish(result_of(job_.reducer, total.get(), plan_.count),
                                                               given.get(), addresses, place_.member == 0)));
  }

  template <class... Readers>
  __device__ __forceinline__ void apply(bool first, bool last, Readers... readers) const {
    const box_walk& walk = plan_.walks[1];
    const box_operand* const out = operands_ + Job::first_output;
    const unsigned starts[] = {base_ + out[Outputs::index].shared_origin(out[Outputs::index].at(place_))...};
    for_items(walk, [&](unsigned number, const box_item& item) {
      box_totals<typename Job::totals_type> totals(job_.totals);
      if (item.steps > 0) {
        (readers.enter(item, walk.pieces), ...);
        unsigned targets[] = {starts[Outputs::index] + item.start.times(out[Outputs::index].walks[1])...};
        write_item(targets, totals, item.steps, readers...);
      }
      totals.leave(plan_, {place_, team_, base_, first, last}, number, item);
    });
  }

  template <class Totals, class... Readers>
  __device__ __forceinline__ void write_item(unsigned* targets, Totals& totals, int steps, Readers&... readers) const {
    functor_cases::with(job_.f, [&](const auto& f) { write_all(f, targets, totals, steps, readers...); });
  }

  template <class F, class Totals, class... Readers>
  __device__ __forceinline__ void write_all(const F& f, unsigned* targets, Totals& totals, int steps,
                                            Readers&... readers) const {
    const unsigned strides[] = {plan_.walks[1].pieces *
                                operands_[Job::first_output + Outputs::index].walks[1].third...};
    const auto take = [&](const typename Readers::value&... values) {
      const auto result = f(values...);
      (store_shared(targets[Outputs::index], pack<typename Outputs::element>::of(Outputs::from(result))), ...);
      ((targets[Outputs::index] += strides[Outputs::index]), ...);
      totals.take(result);
    };
    for_steps<tuning::box_steps_together(functor_cases::several)>(steps, take, readers...);
  }

  const Job& job_;
  const boxes_plan& plan_;
  const box_operand* operands_;
  unsigned base_;
  unsigned team_;
  box_place place_{};
};

template <class Job>
__global__ void __launch_bounds__(tuning::max_box_threads, 1)
    normalize_boxes_kernel(const __grid_constant__ Job job,
                           const __grid_constant__ boxes_arguments<Job::operand_count> arguments) {
  box_block<Job>(job, arguments).run();
}

}  // namespace weft::detail

#pragma GCC visibility pop
