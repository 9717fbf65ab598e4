// The normalize kernel that keeps a slab on the chip between summing it up and applying the result.
#pragma once

#include <cstdint>
#include <weft/engine/normalize_passes.cuh>
#include <weft/engine/normalize_readers.cuh>
#include <weft/engine/normalize_team.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <int Operands>
struct resident_arguments {
  resident_plan plan;
  resident_operand operands[Operands];
  std::uint64_t scratch = 0;
};

template <bool Crosswise, int Width, class Job>
class resident_block;

template <bool Crosswise, int Width, class... Outputs, class Reducer, class Group, class F, class... Summed,
          class... More>
class resident_block<
    Crosswise, Width,
    normalize_job<store_result<Outputs...>, Reducer, Group, F, slot_list<Summed...>, slot_list<More...>>> {
  using job_type = normalize_job<store_result<Outputs...>, Reducer, Group, F, slot_list<Summed...>, slot_list<More...>>;
  using state = typename job_type::state;
  using coefficients = typename job_type::coefficients;
  using ring_type = ring<Crosswise, Width, Summed...>;
  static constexpr int depth = ring_type::depth;
  static constexpr int columns = Crosswise ? Width : 1;  // of each thread
  static constexpr int warps = tuning::resident_block / tuning::warp;

 public:
  __device__ __forceinline__ resident_block(const job_type& job,
                                            const resident_arguments<job_type::operand_count>& arguments)
      : job_(job),
        plan_(arguments.plan),
        operands_(arguments.operands),
        team_(plan_.team.quotient(static_cast<int>(blockIdx.x))),
        member_(static_cast<int>(blockIdx.x) - team_ * plan_.team.value),
        share_(plan_.share_of(member_, thread())),
        ring_(plan_, operands_ + job_type::first_summed, share_, team_),
        mailbox_(plan_, arguments.scratch, team_) {}

  __device__ __forceinline__ void run() {
    await_earlier_kernels();
    if (plan_.joined_by != teamwork::block) mailbox_.clear(member_);
    // Teams that start together would also wait together, and leave memory idle.
    if (plan_.stagger > 0) __nanosleep(static_cast<unsigned>(team_) * plan_.stagger);
    ring_.fill();
    unsigned round = 1;
#pragma unroll 1
    for (int slab = team_; slab < plan_.slabs; slab += plan_.teams, ++round) {
      const int column = slab * plan_.slab_columns + share_.slot * columns;
      const bool present = column < static_cast<int>(plan_.columns.size);
      const slab_place place{plan_, present ? column : 0, present ? share_.end : 0};
      prefetch_group_inputs(slab);
      // Accumulate.
      pack<state> totals[columns];
      with_variation<(can_vary<decltype(Summed::source)> || ...)>([&](auto varies) {
        accumulate(place.end, totals,
                   reader_of<Summed, decltype(varies)::value, true>(job_.summed, job_type::first_summed, place)...);
      });
      // Combine.
      if (round == 1) mailbox_.await_clearing();
      find_coefficients(slab, round, merge_in_block(totals));
      if (slab + plan_.teams >= plan_.slabs) admit_next_kernel();
      // Apply.
      with_variation<(can_vary<decltype(Summed::source)> || ...) || (can_vary<decltype(More::source)> || ...)>(
          [&](auto varies) {
            apply(place,
                  reader_of<Summed, decltype(varies)::value, true>(job_.summed, job_type::first_summed, place)...,
                  reader_of<More, decltype(varies)::value, false>(job_.more, job_type::first_more, place)...);
          });
    }
  }

 private:
  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  [[nodiscard]] __device__ pack<state>* warp_states() const {
    return reinterpret_cast<pack<state>*>(shared_memory() + plan_.table_offset);
  }
  [[nodiscard]] __device__ pack<coefficients>* slab_coefficients() const {
    return reinterpret_cast<pack<coefficients>*>(shared_memory() + plan_.coefficients_offset);
  }
  [[nodiscard]] __device__ __forceinline__ pack<state> merged(const pack<state>& a, const pack<state>& b) const {
    return pack<state>::of(job_.reducer.merge(a.get(), b.get()));
  }
  [[nodiscard]] __device__ __forceinline__ pack<state> identity() const {
    return pack<state>::of(job_.reducer.identity());
  }

  /// Only lengthwise may an input other than a view vary within a thread.
  template <bool Possible, class Pass>
  __device__ __forceinline__ void with_variation(const Pass& pass) const {
    if constexpr (Possible && !Crosswise) {
      if (plan_.varies) return pass(std::true_type{});
    }
    pass(std::false_type{});
  }

  template <class Slot, bool Varies, bool Staged, class List>
  [[nodiscard]] __device__ __forceinline__ auto reader_of(const List& list, int first, const slab_place& place) const {
    return slab_reader<Slot, Crosswise, Varies, Width, ring_type, Staged>(slot_in<Slot>(list),
                                                                          operands_[first + Slot::index], place);
  }

  /// Calls `take(count, from)` for `Together` vectors at a time if the batch is whole, and else for each.
  template <int Together, class Take>
  __device__ __forceinline__ void for_vectors(const resident_batch& batch, const Take& take) const {
    if ((depth - 1) * plan_.between_vectors() < batch.left) {
#pragma unroll 1
      for (int k = 0; k < depth; k += Together) take(std::integral_constant<int, Together>{}, k);
      return;
    }
#pragma unroll 1
    for (int k = 0; k < depth - 1 && k * plan_.between_vectors() < batch.left; ++k)
      take(std::integral_constant<int, 1>{}, k);
  }

  /// Inputs that vary take a register for each element, so then only half a batch is read at once.
  template <class... Readers>
  static constexpr int together = (Readers::varies || ...) ? (depth + 1) / 2 : depth;

  template <class... Readers>
  __device__ __forceinline__ void accumulate(int end, pack<state> (&totals)[columns], Readers... readers) {
    constexpr int per_merge = Crosswise ? tuning::resident_batches_per_merge : 1;
#pragma unroll 1
    for (int number = 0; number < plan_.batches;) {
      const bool first = number == 0;
      pack<state> fresh[columns];
#pragma unroll
      for (int j = 0; j < columns; ++j) fresh[j] = identity();
#pragma unroll 1
      for (int i = 0; i < per_merge && number < plan_.batches; ++i, ++number) {
        const resident_batch batch = plan_.batch_at(share_, end, number, depth);
        const unsigned staged = ring_.take();
        for_vectors<together<Readers...>>(batch, [&](auto count, int from) {
          (readers.template read<decltype(count)::value>(batch, staged, from), ...);
#pragma unroll
          for (int e = 0; e < decltype(count)::value * Width; ++e) {
            const state so_far = fresh[e % columns].get();
            fresh[e % columns] = pack<state>::of(
                e < columns ? step_in_order<true>(job_.reducer, so_far, readers.get(e / Width, e % Width)...)
                            : step_in_order<false>(job_.reducer, so_far, readers.get(e / Width, e % Width)...));
          }
        });
        if (number < plan_.batches - plan_.kept) ring_.free_oldest();
      }
      if (first) {
#pragma unroll
        for (int j = 0; j < columns; ++j) totals[j] = fresh[j];
      } else {
#pragma unroll
        for (int j = 0; j < columns; ++j) totals[j] = merged(totals[j], fresh[j]);
      }
    }
  }

  /// Leaves the block's state of group g in thread g * mergers.
  __device__ __forceinline__ pack<state> merge_in_block(const pack<state> (&totals)[columns]) const {
    const int merger = thread() & (plan_.mergers - 1);
    pack<state> total = totals[0];
    if constexpr (Crosswise) {
      pack<state>* const table = warp_states() + warps;
      const int own_lane = plan_.slots.quotient(thread());
      if (own_lane < plan_.lanes.value) {
#pragma unroll
        for (int j = 0; j < Width; ++j)
          table[j * plan_.element_pitch + own_lane * plan_.lane_pitch + share_.slot] = totals[j];
      }
      __syncthreads();
      const int group = own_group();
      const int parts = group < plan_.slab_groups ? plan_.lanes.value * plan_.fold.value : 0;
      const auto part_at = [&](int part) {
        const int lane = plan_.fold.quotient(part);
        const auto column = static_cast<unsigned>(plan_.column_of(group, part - lane * plan_.fold.value));
        return part < parts ? table[column % Width * plan_.element_pitch + lane * plan_.lane_pitch + column / Width]
                            : identity();
      };
      // Four at a time as a tree, since a merge takes longer to finish than to issue.
      const int stride = plan_.mergers;
      total = identity();
#pragma unroll 1
      for (int part = merger; part < parts; part += 4 * stride) {
        total = merged(total, merged(merged(part_at(part), part_at(part + stride)),
                                     merged(part_at(part + 2 * stride), part_at(part + 3 * stride))));
      }
    }
    total = merge_in_warp(job_.reducer, ::min(plan_.mergers, tuning::warp), total);
    if (plan_.mergers <= tuning::warp) return total;
    const int warp = thread() / tuning::warp;
    if (thread() % tuning::warp == 0) warp_states()[warp] = total;
    __syncthreads();
    if (merger >= tuning::warp) return total;
    const int parts = plan_.mergers / tuning::warp;
    return merge_in_warp(job_.reducer, parts, merger < parts ? warp_states()[warp + merger] : identity());
  }

  [[nodiscard]] __device__ __forceinline__ int own_group() const { return thread() >> (__ffs(plan_.mergers) - 1); }
  /// The thread's number within the team, where the warps of different blocks take turns.
  [[nodiscard]] __device__ __forceinline__ int team_thread() const {
    return (thread() / tuning::warp * plan_.team.value + member_) * tuning::warp + thread() % tuning::warp;
  }

  /// The group whose step this thread runs, or the count of groups if none.
  [[nodiscard]] __device__ __forceinline__ int finished_group() const {
    const bool alone = plan_.joined_by == teamwork::block;
    const int number = alone ? thread() : team_thread();
    const int mergers = alone ? plan_.mergers : plan_.team_mergers;
    return (number & (mergers - 1)) == 0 ? number >> (__ffs(mergers) - 1) : plan_.slab_groups;
  }

  /// The whole team waits for the group step, so its inputs are fetched while the slab is summed.
  __device__ __forceinline__ void prefetch_group_inputs([[maybe_unused]] int slab) const {
    if constexpr (Group::operand_count > Group::output_count) {
      const int group = finished_group();
      if (group >= plan_.groups_in(slab)) return;
      const short_index place(plan_.groups, slab * plan_.slab_groups + group);
#pragma unroll
      for (int i = Group::output_count; i < Group::operand_count; ++i) {
        if (operands_[i].base != 0) prefetch_to_l2(operands_[i].at(place));
      }
    }
  }

  __device__ __forceinline__ pack<state> merge_in_team(int groups, unsigned round) const {
    constexpr int at_once = sizeof(state) <= 16 ? 3 : 1;
    const int stride = plan_.team_mergers;
    const int group = team_thread() >> (__ffs(stride) - 1);
    pack<state> total = identity();
#pragma unroll 1
    for (int member = group < groups ? thread() & (stride - 1) : plan_.team.value; member < plan_.team.value;
         member += at_once * stride) {
      letter<state> letters[at_once];
#pragma unroll
      for (int k = 0; k < at_once; ++k) {
        if (member + k * stride < plan_.team.value) letters[k].fetch(mailbox_.state(member + k * stride, group));
      }
#pragma unroll
      for (int k = 0; k < at_once; ++k) {
        if (member + k * stride < plan_.team.value)
          total = merged(total, letters[k].await(mailbox_.state(member + k * stride, group), round));
      }
    }
    return merge_in_warp(job_.reducer, stride, total);
  }

  /// Runs the group step once for each group, and leaves the coefficients in shared memory.
  __device__ __forceinline__ void find_coefficients(int slab, unsigned round, pack<state> total) const {
    const bool alone = plan_.joined_by == teamwork::block;
    const int groups = plan_.groups_in(slab);
    if (!alone && (thread() & (plan_.mergers - 1)) == 0 && own_group() < groups) {
      letter<state>::post(mailbox_.state(member_, own_group()), round, total);
    }
    __syncwarp();  // The last slab's coefficients have been read.
    const int group = finished_group();
    if (__any_sync(~0U, group < groups)) {
      // The inputs are read before the wait. The warp's other threads go along, and read its first group's.
      const short_index place(plan_.groups,
                              slab * plan_.slab_groups + __shfl_sync(~0U, group, group < groups ? thread() : 0));
      std::uint64_t addresses[Group::operand_count + 1];
#pragma unroll
      for (int i = 0; i < Group::operand_count; ++i) addresses[i] = operands_[i].at(place);
      const auto given = job_.group.read(addresses);
      if (!alone) total = merge_in_team(groups, round);
      if (group < groups) {
        const auto result = pack<coefficients>::of(
            job_.group.finish(result_of(job_.reducer, total.get(), plan_.count), given, addresses));
        if (alone) slab_coefficients()[group] = result;
        if (!alone) letter<coefficients>::post(mailbox_.coefficients(group), round, result);
      }
    }
    __syncwarp();
    if (!alone && thread() < groups) {
      letter<coefficients> posted;
      posted.fetch(mailbox_.coefficients(thread()));
      slab_coefficients()[thread()] = posted.await(mailbox_.coefficients(thread()), round);
    }
    if (Crosswise || plan_.mergers > tuning::warp) __syncthreads();
  }

  /// The batches that were kept come first. The others follow backwards, since the latest are likeliest in the L2.
  template <class... Readers>
  __device__ __forceinline__ void apply(const slab_place& place, Readers... readers) {
    const resident_operand* const out = operands_ + job_type::first_output;
    const std::uint64_t origins[] = {out[Outputs::index].at({plan_.columns, place.column})...};
    pack<coefficients> own[columns];
#pragma unroll
    for (int j = 0; j < columns; ++j)
      own[j] = slab_coefficients()[Crosswise ? plan_.group_of(share_.slot * Width + j) : share_.slot];
#pragma unroll 1
    for (int done = 0; done < plan_.batches; ++done) {
      const int number = done < plan_.kept ? plan_.batches - plan_.kept + done : plan_.batches - 1 - done;
      const resident_batch batch = plan_.batch_at(share_, place.end, number, depth);
      if (done >= plan_.kept) ring_.take();
      for_vectors<together<Readers...>>(batch, [&](auto count, int from) {
        (readers.template read<decltype(count)::value>(batch, ring_.oldest(), from), ...);
        writers<Width, Outputs...> results(
            (batch.in(out[Outputs::index], origins[Outputs::index]) + from * out[Outputs::index].advance)...);
#pragma unroll
        for (int k = 0; k < decltype(count)::value; ++k, results.advance(out)) {
#pragma unroll
          for (int j = 0; j < Width; ++j) results.set(j, job_.f(own[j % columns].get(), readers.get(k, j)...));
          results.write();
        }
      });
      ring_.free_oldest();
    }
  }

  const job_type& job_;
  const resident_plan& plan_;
  const resident_operand* operands_;
  int team_;
  int member_;
  resident_share share_;
  ring_type ring_;
  mailbox<state, coefficients> mailbox_;
};

template <bool Crosswise, int Width, class Job>
__global__ void __launch_bounds__(tuning::resident_block, tuning::resident_blocks_per_sm)
    normalize_kernel(const __grid_constant__ Job job,
                     const __grid_constant__ resident_arguments<Job::operand_count> arguments) {
  resident_block<Crosswise, Width, Job>(job, arguments).run();
}

}  // namespace weft::detail

#pragma GCC visibility pop
