// The middle of the one-pass normalize: from each thread's states to each group's coefficients, in shared memory.
#pragma once

#include <cstdint>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/normalize/columns.cuh>
#include <weft/engine/normalize/seats.cuh>
#include <weft/engine/normalize/team.cuh>

namespace weft::detail {

/// Each block first merges its own threads' states. Then, where a slab has few groups, every block of the team reads
/// all the blocks' states and finishes every group for itself, and the first block stores the groups' outputs.
/// Otherwise the blocks share the groups out: each finishes its own few, and posts their coefficients to the others.
template <bool Crosswise, int Width, class Job>
class combiner {
  using state = pack<typename Job::state>;
  using coefficients = pack<typename Job::coefficients>;
  using state_letter = letter<typename Job::state>;
  using coefficient_letter = letter<typename Job::coefficients>;
  using group_step = typename Job::group_type;
  using group_inputs = pack<typename group_step::values>;
  static constexpr bool has_inputs = group_step::operand_count > group_step::output_count;

 public:
  static constexpr int columns = Crosswise ? Width : 1;  ///< of each thread

  __device__ __forceinline__ combiner(const Job& job, const resident_plan& plan, const resident_operand* operands)
      : job_(job), plan_(plan), operands_(operands), seats_(plan), mailbox_(plan, seats_.team()) {}

  __device__ seating& seats() { return seats_; }

  /// For each of the block's seats, while its first loads are under way. Returns false if the block has lost its seat.
  [[nodiscard]] __device__ __forceinline__ bool begin(int slab, unsigned round) {
    if (round == 1 && plan_.joined_by == teamwork::grid) {
      if (seats_.count() == 1 && !seats_.claim_own()) return false;
      mailbox_.clear(seats_.member());
      seats_.announce();
    }
    read_group_inputs(slab);
    return true;
  }

  /// For each of the block's seats. Merges its threads' states, and leaves the result for the team. The first of a
  /// group's mergers also returns it.
  __device__ __forceinline__ state publish(int slab, unsigned round, unsigned base, const state (&totals)[columns]) {
    if constexpr (Crosswise) {
      column_table<decltype(Job::reducer), Width> table(job_.reducer, plan_, base);
      const state total = post(slab, round, table.merge(totals, among(plan_.mergers), thread() & (plan_.mergers - 1)));
      __syncthreads();
      table.give_back();
      return total;
    } else {
      __syncwarp();  // The last slab's coefficients have been read.
      const state total = post(slab, round, totals[0]);
      if (plan_.joined_by == teamwork::grid) __syncthreads();  // The warps' states have been read.
      return total;
    }
  }

  /// Once for each slab, with what `publish` last returned. The block ends in the seat that it starts in.
  __device__ __forceinline__ void find_coefficients(int slab, unsigned round, state total) {
    const int groups = plan_.groups_in(slab);
#pragma unroll 1
    for (int turn = 0; turn < seats_.count(); ++turn) {
      if (plan_.joined_by != teamwork::block) {
        total = plan_.joined_by == teamwork::cluster ? gather_in_cluster(groups) : gather_in_grid(groups, round);
        total = merge_among(plan_.team_mergers, total);
      }
      if (finishes_a_group(slab)) finish(slab, round, total);
      if (seats_.count() == 1) break;
      seats_.advance();
      if (!plan_.finishes_all() && turn + 1 < seats_.count()) read_group_inputs(slab);
    }
    if (!plan_.finishes_all()) {
      __syncthreads();  // Threads that waited meanwhile would only slow the letters down.
      if (thread() < groups)
        coefficients_of(thread()) = coefficient_letter::await(mailbox_.coefficients(thread()), round);
    }
    Crosswise || plan_.mergers > tuning::warp ? __syncthreads() : __syncwarp();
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
    return plan_.finishes_all() ? own : seats_.member() * plan_.owned_groups + own;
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

  /// Storing them in shared memory makes the thread wait for their values, which it must have before another block
  /// stores the groups' outputs over them.
  __device__ __forceinline__ void read_group_inputs([[maybe_unused]] int slab) const {
    if constexpr (has_inputs) {
      if (!finishes_a_group(slab)) return;
      std::uint64_t addresses[group_step::operand_count];
      locate_group(slab, addresses);
      shared<group_inputs>(plan_.group_inputs_offset)[among(plan_.team_mergers)] =
          group_inputs::of(job_.group.read(addresses));
    }
  }

  __device__ __forceinline__ state post(int slab, unsigned round, state total) const {
    total = merge_among(plan_.mergers, total);
    const int group = among(plan_.mergers);
    if ((thread() & (plan_.mergers - 1)) == 0 && group < plan_.groups_in(slab)) {
      if (plan_.joined_by == teamwork::cluster) shared<state>(plan_.block_states_offset)[group] = total;
      if (plan_.joined_by == teamwork::grid)
        state_letter::post(mailbox_.state(round, group, seats_.member()), round, total);
    }
    return total;
  }

  /// In these two each thread merges some of the blocks' states of the group that it helps with.
  [[nodiscard]] __device__ __forceinline__ state gather_in_cluster(int groups) const {
    const auto* const states = shared<state>(plan_.block_states_offset);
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

  [[nodiscard]] __device__ __forceinline__ state gather_in_grid(int groups, unsigned round) const {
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

  __device__ __forceinline__ void finish(int slab, unsigned round, const state& total) const {
    std::uint64_t addresses[group_step::operand_count + 1];
    locate_group(slab, addresses);
    const group_inputs given =
        has_inputs ? shared<group_inputs>(plan_.group_inputs_offset)[among(plan_.team_mergers)] : group_inputs{};
    const auto result =
        coefficients::of(job_.group.finish(result_of(job_.reducer, total.get(), plan_.count), given.get(), addresses,
                                           seats_.member() == 0 || !plan_.finishes_all()));
    if (plan_.finishes_all()) {
      coefficients_of(owned_group()) = result;
    } else {
      coefficient_letter::post(mailbox_.coefficients(owned_group()), round, result);
    }
  }

  const Job& job_;
  const resident_plan& plan_;
  const resident_operand* operands_;
  seating seats_;
  mailbox<typename Job::state, typename Job::coefficients> mailbox_;
};

}  // namespace weft::detail
