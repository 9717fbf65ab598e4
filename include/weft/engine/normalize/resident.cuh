// The normalize kernel that keeps a slab on the chip between summing it up and applying the result.
#pragma once

#include <cstdint>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/writing.cuh>
#include <weft/engine/normalize/combine.cuh>
#include <weft/engine/normalize/job.hpp>
#include <weft/engine/normalize/readers.cuh>
#include <weft/engine/normalize/slab_totals.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <bool Crosswise, bool HasAttic, int Width, class Job, class = typename Job::outputs,
          class = typename Job::summed_inputs, class = typename Job::passed_inputs, class = typename Job::more_inputs>
class resident_block;

template <bool Crosswise, bool HasAttic, int Width, class Job, class... Outputs, class... Summed, class... Passed,
          class... More>
class resident_block<Crosswise, HasAttic, Width, Job, output_list<Outputs...>, input_list<Summed...>,
                     input_list<Passed...>, input_list<More...>> {
  using state = pack<typename Job::state>;
  using walk_type = slab_walk<Crosswise, Width>;
  using ring_type = ring<Crosswise, HasAttic, Width, Summed...>;
  using totals_type = slab_totals<Crosswise, Width, typename Job::totals_type>;
  using reducer_cases = cases_of<decltype(Job::reducer)>;
  using functor_cases = cases_of<decltype(Job::f)>;
  static constexpr int depth = ring_type::depth;
  using more_views = slab_views<Crosswise, Width, depth, More...>;
  static constexpr int columns = Crosswise ? Width : 1;  // of each thread
  static constexpr int varying_summed = (int{can_vary<Summed>} + ...);
  static constexpr int varying = (varying_summed + ... + int{can_vary<More>});
  static constexpr bool holds_more = varying_summed > 0 || varying > (functor_cases::several ? 0 : 2) ||
                                     Job::has_totals || (is_bits<typename More::source_type> || ...);

 public:
  static constexpr int most_threads =
      HasAttic ? tuning::attic_threads : tuning::resident_threads(Crosswise, sizeof(state), holds_more);

  __device__ __forceinline__ resident_block(const Job& job, const resident_arguments<Job::operand_count>& arguments)
      : job_(job),
        plan_(arguments.plan),
        operands_(arguments.operands),
        combiner_(job, plan_, operands_),
        share_(share_in_seat()) {}

  /// Each of the two inner loops has a turn for each of the block's seats. On an idle GPU that is one.
  __device__ __forceinline__ void run() {
    const unsigned base = shared_base();
    seating& seats = combiner_.seats();
    unsigned round = 1;
#pragma unroll 1
    for (int slab = seats.team(); slab < plan_.slabs; slab += plan_.teams, ++round) {
      walk_type walk = walk_in(slab);
      ring_type held(walk, operands_ + Job::first_summed, ring_of(plan_.warp_bytes, base, threadIdx.x));
      await_earlier_kernels();
      state total;
#pragma unroll 1
      for (int turn = 1;; ++turn) {
        // Load.
        held.start();
        if (!combiner_.begin(slab, round)) return await_copies();
        // Accumulate.
        state totals[columns];
        with_variation<(varying_summed > 0)>([&](auto varies) {
          accumulate(walk, held, totals,
                     reader_of<Summed, decltype(varies)::value, true>(job_.summed, Job::first_summed, walk)...);
        });
        // Combine.
        more_views(walk, operands_ + Job::first_more).prefetch(plan_.batches - 1);
        total = combiner_.publish(slab, round, base, totals);
        if (plan_.joined_by != teamwork::grid) break;
        if (round == 1 ? !seats.take_another() : turn == seats.count()) break;
        if (round > 1) seats.advance();
        walk.move_to(share_ = share_in_seat());
      }
      if constexpr (Crosswise) prefetch_slab(slab + plan_.teams);
      combiner_.find_coefficients(slab, round, total);
      if (slab + plan_.teams >= plan_.slabs) admit_next_kernel();
      // Apply, first to what the ring still holds.
#pragma unroll 1
      for (int turn = 1;; ++turn) {
        totals_type across(job_.totals);
        with_variation<(varying > 0)>([&](auto varies) {
          apply(walk, held, across,
                reader_of<Passed, decltype(varies)::value, true>(job_.summed, Job::first_summed, walk)...,
                reader_of<More, decltype(varies)::value, false>(job_.more, Job::first_more, walk)...);
        });
        across.leave(plan_, share_, slab, seats.member(), base);
        if (turn == seats.count()) break;
        seats.advance();
        walk.move_to(share_ = share_in_seat());
        held.refill();
      }
      combiner_.end();
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ resident_share share_in_seat() {
    return plan_.share_of(Crosswise, combiner_.seats().member(), static_cast<int>(threadIdx.x));
  }
  [[nodiscard]] __device__ __forceinline__ walk_type walk_in(int slab) const {
    constexpr unsigned output_bytes[] = {sizeof(typename Outputs::element)...};
    return {plan_, share_, slab, operands_[Job::first_output], output_bytes[0]};
  }
  [[nodiscard]] __device__ __forceinline__ state identity() const { return state::of(job_.reducer.identity()); }

  __device__ __forceinline__ void prefetch_slab(int slab) const {
    if (slab >= plan_.slabs) return;
    const walk_type walk = walk_in(slab);
    const typename ring_type::views summed(walk, operands_ + Job::first_summed);
#pragma unroll 1
    for (int batch = 0; batch < tuning::batches_between_rounds; ++batch) summed.prefetch(batch);
  }

  /// Only lengthwise may an input other than a view vary within a thread.
  template <bool Possible, class Pass>
  __device__ __forceinline__ void with_variation(const Pass& pass) const {
    if constexpr (Possible && !Crosswise) {
      if (plan_.varies) return pass(std::true_type{});
    }
    pass(std::false_type{});
  }

  template <class Input, bool Varies, bool InRing, class List,
            class Reader = slab_reader<Input, Crosswise, Varies, Width, ring_type, InRing>>
  [[nodiscard]] __device__ __forceinline__ Reader reader_of(const List& list, int first, const walk_type& walk) const {
    return Reader(list, operands_[first + Input::index], walk);
  }

  /// Reads a batch and calls `take(count, places)`: once if it is whole, and else for each vector. Inputs that vary
  /// take a register for each element, so they too come one vector at a time.
  template <class Take, class... Readers>
  __device__ __forceinline__ void read_batch(const walk_type& walk, int batch, unsigned in_ring, const Take& take,
                                             Readers&... readers) const {
    const auto read = [&](auto count, int first) {
      step_index places[count.value];
#pragma unroll
      for (int k = 0; k < count.value; ++k) {
        places[k] = walk.vector_at(first + k);
        (readers.fetch(k, places[k], in_ring), ...);
      }
      (readers.unpack(), ...);
      take(count, places);
    };
    const int end = (batch + 1) * depth;
    if constexpr (depth > 1 && !(Readers::varies || ...)) {
      if (end <= walk.vectors) return read(std::integral_constant<int, depth>{}, batch * depth);
    }
#pragma unroll 1
    for (int first = batch * depth; first < ::min(end, walk.vectors); ++first) {
      read(std::integral_constant<int, 1>{}, first);
      in_ring += ring_type::views::count * ring_row_bytes;
    }
  }

  template <class Take>
  __device__ __forceinline__ void for_fringe([[maybe_unused]] const walk_type& walk,
                                             [[maybe_unused]] const Take& take) const {
    if constexpr (!Crosswise) {
      if (plan_.fringe == 0) return;
      const fringe_share own = plan_.fringe_of(share_.lane);
#pragma unroll 1
      for (int number = own.first; walk.present && number < own.end; number += plan_.stride)
        take(plan_.fringe_at(number, walk.phase));
      __syncwarp();
    }
  }

  template <class... Readers>
  __device__ __forceinline__ void accumulate(const walk_type& walk, ring_type& held, state (&totals)[columns],
                                             Readers... readers) const {
    constexpr int per_merge = Crosswise ? tuning::resident_batches_per_merge : 1;
    (readers.look_ahead(0, 1), ...);
#pragma unroll
    for (int j = 0; j < columns; ++j) totals[j] = identity();
    for_fringe(walk, [&](const step_index& place) {
      totals[0] = merged(job_.reducer, totals[0],
                         state::of(job_.reducer.step(job_.reducer.identity(), readers.fringe(place)...)));
    });
#pragma unroll 1
    for (int batch = 0; batch < plan_.batches;) {
      const bool first = batch == 0;
      state fresh[columns];
#pragma unroll
      for (int j = 0; j < columns; ++j) fresh[j] = identity();
      // nvcc 12.4 loses a pack in a generic lambda within another, so these two, and those of `apply`, stand apart.
      const auto step_all = [&](const auto& reducer, auto count) {
#pragma unroll
        for (int e = 0; e < count.value * Width; ++e) {
          const auto so_far = fresh[e % columns].get();
          fresh[e % columns] =
              state::of(e < columns ? step_in_order<true>(reducer, so_far, readers.get(e / Width, e % Width)...)
                                    : step_in_order<false>(reducer, so_far, readers.get(e / Width, e % Width)...));
        }
      };
      const auto take = [&](auto count, const step_index* /*places*/) {
        reducer_cases::with(job_.reducer, [&](const auto& reducer) { step_all(reducer, count); });
      };
#pragma unroll 1
      for (int i = 0; i < per_merge && batch < plan_.batches; ++i, ++batch) {
        (readers.look_ahead(batch + 1, batch + 2), ...);
        read_batch(walk, batch, held.forwards(batch), take, readers...);
      }
      if (Crosswise && first) {
#pragma unroll
        for (int j = 0; j < columns; ++j) totals[j] = fresh[j];
      } else {
#pragma unroll
        for (int j = 0; j < columns; ++j) totals[j] = merged(job_.reducer, totals[j], fresh[j]);
      }
    }
  }

  template <class Output>
  __device__ __forceinline__ std::uint64_t address_of(const std::uint64_t* origins, const step_index& place) const {
    return operands_[Job::first_output + Output::index].template in_view<Crosswise, typename Output::element>(
        origins[Output::index], place);
  }

  /// It goes backwards, since of the batches that were not kept the latest are likeliest in the L2.
  template <class... Readers>
  __device__ __forceinline__ void apply(const walk_type& walk, ring_type& held, totals_type& across,
                                        Readers... readers) const {
    const std::uint64_t origins[] = {operands_[Job::first_output + Outputs::index].at(walk.column)...};
    const more_views more(walk, operands_ + Job::first_more);
    (readers.look_ahead(plan_.batches - 1, plan_.batches - 2), ...);
    pack<typename Job::coefficients> own[columns];
#pragma unroll
    for (int j = 0; j < columns; ++j)
      own[j] = combiner_.coefficients_of(Crosswise ? plan_.group_of(share_.slot * Width + j) : share_.slot);
    for_fringe(walk, [&](const step_index& place) {
      output_vectors<1, Outputs...> results(address_of<Outputs>(origins, place)...);
      const auto result = job_.f(own[0].get(), readers.fringe(place)...);
      results.set(0, result);
      across.take(0, result);
      results.write();
    });
    const auto write_all = [&](const auto& f, auto count, const step_index* places) {
#pragma unroll
      for (int k = 0; k < count.value; ++k) {
        output_vectors<Width, Outputs...> results(address_of<Outputs>(origins, places[k])...);
#pragma unroll
        for (int j = 0; j < Width; ++j) {
          const auto result = f(own[j % columns].get(), readers.get(k, j)...);
          results.set(j, result);
          across.take(j, result);
        }
        results.write(l2_policy(plan_.evicts_outputs));
        (readers.retire(places[k]), ...);
      }
    };
    const auto take = [&](auto count, const step_index* places) {
      functor_cases::with(job_.f, [&](const auto& f) { write_all(f, count, places); });
    };
#pragma unroll 1
    for (int batch = plan_.batches - 1; batch >= 0; --batch) {
      more.prefetch(batch - 1);  // These views are not in the ring, so they come a batch early to the L2.
      (readers.look_ahead(batch - 1, batch - 2), ...);
      read_batch(walk, batch, held.backwards(), take, readers...);
      held.leave(batch);
      across.end_batch();
    }
  }

  const Job& job_;
  const resident_plan& plan_;
  const resident_operand* operands_;
  combiner<Crosswise, Width, Job> combiner_;
  resident_share share_;
};

template <bool Crosswise, bool HasAttic, int Width, class Job>
__global__ void __launch_bounds__((resident_block<Crosswise, HasAttic, Width, Job>::most_threads), 1)
    normalize_kernel(const __grid_constant__ Job job,
                     const __grid_constant__ resident_arguments<Job::operand_count> arguments) {
  resident_block<Crosswise, HasAttic, Width, Job>(job, arguments).run();
}

}  // namespace weft::detail

#pragma GCC visibility pop
