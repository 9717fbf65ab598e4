// The middle of the one-pass normalize: from each thread's states to each group's coefficients, in shared memory.
#pragma once

#include <cstdint>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/normalize/columns.cuh>
#include <weft/engine/normalize/team.cuh>

namespace weft::detail {

/// Each block first merges its own threads' states. Then, where a slab has few groups, every block of the team reads
/// all the blocks' states and finishes every group for itself, and the first block stores the groups' outputs.
/// Otherwise the blocks share the groups out: each finishes its own few, and posts their coefficients to the others.
template <bool Crosswise, int Width, class Job>
class combiner {
  using state = pack<typename Job::state>;
  using coefficients = pack<typename Job::coefficients>;
  using group_step = typename Job::group_type;
  using group_inputs = pack<typename group_step::values>;
  static constexpr bool has_inputs = group_step::operand_count > group_step::output_count;

 public:
  static constexpr int columns = Crosswise ? Width : 1;  ///< of each thread

  __device__ __forceinline__ combiner(const Job& job, const resident_plan& plan, const resident_operand* operands,
                                      int team, int member)
      : job_(job), plan_(plan), operands_(operands), member_(member), mailbox_(plan, team) {}

  /// Reads the groups' inputs while the slab's first loads are under way. Storing them in shared memory makes
  /// the thread wait for their values, which it must have before another block stores the groups' outputs over them.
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

  __device__ __forceinline__ state merge_among(int mergers, const state& own) const {
    return merge_adjacent(job_.reducer, mergers, own, shared<state>(plan_.warp_states_offset));
  }

  /// These two publish the block's state of each group. Then each thread merges some of the blocks' states of the group
  /// that it helps with, and returns that.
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
      total = merged(job_.reducer, total, of_member(states + group, member));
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
      total = merged(job_.reducer, total, state_letter::await(mailbox_.state(round, group, member), round));
    }
    __syncwarp();
    return total;
  }

  __device__ __forceinline__ void find_coefficients(int slab, unsigned round, state total) const {
    using coefficient_letter = letter<typename Job::coefficients>;
    const int groups = plan_.groups_in(slab);
    total = merge_among(plan_.mergers, total);
    if (plan_.joined_by != teamwork::block) {
      total =
          plan_.joined_by == teamwork::cluster ? pass_in_cluster(groups, total) : pass_in_grid(groups, round, total);
      total = merge_among(plan_.team_mergers, total);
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
