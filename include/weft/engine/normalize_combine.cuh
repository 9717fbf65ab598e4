// The middle of the one-pass normalize: from each thread's states to each group's coefficients, in shared memory.
#pragma once

#include <cstdint>
#include <weft/engine/normalize_columns.cuh>
#include <weft/engine/normalize_team.cuh>
#include <weft/engine/reduce_groups.cuh>

namespace weft::detail {

/// Where slabs have few groups, every block of a team merges all the blocks' states and finishes every group, and the
/// first stores the groups' outputs. Else each finishes a few groups, and posts their coefficients to the others.
template <bool Crosswise, int Width, class Job>
class combiner {
  using state = pack<typename Job::state>;
  using coefficients = pack<typename Job::coefficients>;
  using group_step = decltype(Job::group);
  using group_inputs = pack<typename group_step::values>;
  static constexpr bool has_inputs = group_step::operand_count > group_step::output_count;

 public:
  static constexpr int columns = Crosswise ? Width : 1;  ///< of each thread

  __device__ __forceinline__ combiner(const Job& job, const resident_plan& plan, const resident_operand* operands,
                                      std::uint64_t scratch, int team, int member)
      : job_(job), plan_(plan), operands_(operands), member_(member), mailbox_(plan, scratch, team) {}

  /// Reads the groups' inputs while the slab's first loads are under way. They pass through shared memory, so that they
  /// have arrived before this block lets another overwrite them.
  __device__ __forceinline__ void begin([[maybe_unused]] int slab, unsigned round) {
    if (round == 1 && plan_.joined_by == teamwork::grid) mailbox_.clear(member_);
    if constexpr (has_inputs) {
      if (!finishes_a_group(slab)) return;
      std::uint64_t addresses[group_step::operand_count];
      locate_group(slab, addresses);
      shared<group_inputs>(plan_.group_inputs_offset)[among(plan_.team_mergers)] =
          group_inputs::of(job_.group.read(addresses));
    }
  }

  __device__ __forceinline__ void combine(int slab, unsigned round, unsigned base, const state (&totals)[columns]) {
    if constexpr (Crosswise) {
      column_table<decltype(Job::reducer), Width> table(job_.reducer, plan_, base);
      find_coefficients(slab, round, table.merge(totals, among(plan_.mergers), thread() & (plan_.mergers - 1)));
      __syncthreads();
      table.give_back();
    } else {
      __syncwarp();  // The last slab's coefficients have been read.
      find_coefficients(slab, round, totals[0]);
      plan_.mergers > tuning::warp ? __syncthreads() : __syncwarp();
    }
    if (plan_.joined_by == teamwork::cluster) release_cluster();
  }

  /// Crosswise there is a gap after each vector of groups, which keeps adjacent threads in different banks.
  [[nodiscard]] __device__ __forceinline__ coefficients& coefficients_of(int group) const {
    return shared<coefficients>(
        plan_.coefficients_offset)[Crosswise ? group + static_cast<int>(static_cast<unsigned>(group) / Width) : group];
  }

  __device__ __forceinline__ void end() const {
    if (plan_.joined_by == teamwork::cluster) await_release();
  }

 private:
  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  /// The number of this thread's set of `mergers` adjacent threads.
  __device__ static int among(int mergers) { return thread() >> (__ffs(mergers) - 1); }

  template <class T>
  __device__ static T* shared(unsigned offset) {
    return reinterpret_cast<T*>(shared_memory() + offset);
  }
  [[nodiscard]] __device__ __forceinline__ state identity() const { return state::of(job_.reducer.identity()); }

  /// The group whose states across the team this thread helps to merge. There may be no such group.
  [[nodiscard]] __device__ __forceinline__ int owned_group() const {
    const int own = among(plan_.team_mergers);
    if (own >= plan_.owned_groups) return plan_.slab_groups;
    return plan_.finishes_all() ? own : member_ * plan_.owned_groups + own;
  }
  [[nodiscard]] __device__ __forceinline__ bool finishes_a_group(int slab) const {
    return (thread() & (plan_.team_mergers - 1)) == 0 && owned_group() < plan_.groups_in(slab);
  }

  __device__ __forceinline__ void locate_group(int slab, std::uint64_t* addresses) const {
    [[maybe_unused]] const short_index place = plan_.groups.at(slab * plan_.slab_groups + owned_group());
#pragma unroll
    for (int i = 0; i < group_step::operand_count; ++i) addresses[i] = operands_[i].at(place);
  }

  /// Merges the states of each `mergers` adjacent threads into their first.
  __device__ __forceinline__ state merge_adjacent(int mergers, state total) const {
    total = merge_in_warp(job_.reducer, ::min(mergers, tuning::warp), total);
    if (mergers <= tuning::warp) return total;
    state* const warp_states = shared<state>(plan_.warp_states_offset) + among(tuning::warp);
    if (thread() % tuning::warp == 0) *warp_states = total;
    __syncthreads();
    const int merger = thread() & (mergers - 1);
    if (merger >= tuning::warp) return total;
    const int warps = mergers / tuning::warp;
    return merge_in_warp(job_.reducer, warps, merger < warps ? warp_states[merger] : identity());
  }

  /// These two take the block's states, and return this thread's part of its owned group's.
  __device__ __forceinline__ state pass_in_cluster(int groups, const state& own) const {
    auto* const states = shared<state>(plan_.block_states_offset);
    if ((thread() & (plan_.mergers - 1)) == 0 && among(plan_.mergers) < groups) states[among(plan_.mergers)] = own;
    __syncwarp();
    meet_cluster();
    const int group = owned_group();
    int member = thread() & (plan_.team_mergers - 1);
    if (group >= groups || member >= plan_.team.value) return identity();
    state total = of_member(states + group, member);
#pragma unroll 1
    for (member += plan_.team_mergers; member < plan_.team.value; member += plan_.team_mergers)
      total = state::of(job_.reducer.merge(total.get(), of_member(states + group, member).get()));
    return total;
  }

  __device__ __forceinline__ state pass_in_grid(int groups, unsigned round, const state& own) const {
    using state_letter = letter<typename Job::state>;
    if (round == 1) mailbox_.await_clearing();
    if ((thread() & (plan_.mergers - 1)) == 0 && among(plan_.mergers) < groups)
      state_letter::post(mailbox_.state(round, among(plan_.mergers), member_), round, own);
    if (plan_.team_mergers > tuning::warp) __syncthreads();  // The warps' states have been read.
    const int group = owned_group();
    state total = identity();
#pragma unroll 1
    for (int member = thread() & (plan_.team_mergers - 1); group < groups && member < plan_.team.value;
         member += plan_.team_mergers) {
      total = state::of(
          job_.reducer.merge(total.get(), state_letter::await(mailbox_.state(round, group, member), round).get()));
    }
    __syncwarp();
    return total;
  }

  __device__ __forceinline__ void find_coefficients(int slab, unsigned round, state total) const {
    using coefficient_letter = letter<typename Job::coefficients>;
    const int groups = plan_.groups_in(slab);
    total = merge_adjacent(plan_.mergers, total);
    if (plan_.joined_by != teamwork::block) {
      total =
          plan_.joined_by == teamwork::cluster ? pass_in_cluster(groups, total) : pass_in_grid(groups, round, total);
      total = merge_adjacent(plan_.team_mergers, total);
    }
    if (finishes_a_group(slab)) {
      std::uint64_t addresses[group_step::operand_count + 1];
      locate_group(slab, addresses);
      const group_inputs given =
          has_inputs ? shared<group_inputs>(plan_.group_inputs_offset)[among(plan_.team_mergers)] : group_inputs{};
      const auto result =
          coefficients::of(job_.group.finish(result_of(job_.reducer, total.get(), plan_.count), given.get(), addresses,
                                             member_ == 0 || !plan_.finishes_all()));
      if (plan_.finishes_all()) {
        coefficients_of(owned_group()) = result;
      } else {
        coefficient_letter::post(mailbox_.coefficients(owned_group()), round, result);
      }
    }
    if (plan_.finishes_all()) return;
    __syncthreads();  // Threads that waited meanwhile would only slow the letters down.
    if (thread() < groups)
      coefficients_of(thread()) = coefficient_letter::await(mailbox_.coefficients(thread()), round);
  }

  const Job& job_;
  const resident_plan& plan_;
  const resident_operand* operands_;
  int member_;
  mailbox<typename Job::state, typename Job::coefficients> mailbox_;
};

}  // namespace weft::detail
