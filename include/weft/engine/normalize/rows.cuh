// The normalize kernel for groups that are each one short, aligned row, as in layer norm and softmax.
//
// A thread has only a few vectors there, so what it spends on finding them and on merging decides the speed. This
// kernel has no teams, keeps the whole row, and does not divide.
#pragma once

#include <cstdint>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/device/writing.cuh>
#include <weft/engine/normalize/job.hpp>
#include <weft/engine/normalize/row_readers.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <int Width, class Job, class = typename Job::outputs, class = typename Job::summed_inputs,
          class = typename Job::passed_inputs, class = typename Job::more_inputs>
class row_block;

template <int Width, class Job, class Lead, class... Others, class... Summed, class... Passed, class... More>
class row_block<Width, Job, output_list<Lead, Others...>, input_list<Summed...>, input_list<Passed...>,
                input_list<More...>> {
  using group_step = typename Job::group_type;
  using state = pack<typename Job::state>;
  using coefficients = pack<typename Job::coefficients>;
  static constexpr unsigned vector_bytes = views_among<Summed...> * ring_row_bytes;

 public:
  __device__ __forceinline__ row_block(const Job& job, const resident_arguments<Job::operand_count>& arguments)
      : job_(job),
        plan_(arguments.plan),
        operands_(arguments.operands),
        lane_(threadIdx.x & (plan_.lanes.value - 1)),
        start_(ring_of(plan_, shared_base(), threadIdx.x)) {
    const int row =
        static_cast<int>(blockIdx.x) * plan_.slots.value + plan_.lanes.quotient(static_cast<int>(threadIdx.x));
    const bool present = row < plan_.columns.size;
    row_ = plan_.columns.at(present ? row : 0);
    end_ = present ? plan_.steps * Width : 0;
  }

  __device__ __forceinline__ void run() const {
    await_earlier_kernels();
    run_with(row_reader<Summed, Width, views_before<Summed, Summed...>>(
        job_.summed, operands_[Job::first_summed + Summed::index], row_)...);
  }

 private:
  template <class... Readers>
  __device__ __forceinline__ void run_with(Readers... readers) const {
    // Load.
    for_vectors([&](unsigned element, unsigned in_ring) {
      (readers.copy(element, in_ring, l2_policy(plan_.evicts_inputs)), ...);
      (prefetch<More>(element), ...);
    });
    (readers.begin(), ...);
    pack<typename group_step::values> given{};
    std::uint64_t addresses[group_step::operand_count + 1];
#pragma unroll
    for (int i = 0; i < group_step::operand_count; ++i) addresses[i] = operands_[i].at(row_);
    if (finishes()) given = decltype(given)::of(job_.group.read(addresses));
    await_copies();
    // Accumulate, combine, apply.
    const state total = merge_adjacent(job_.reducer, plan_.lanes.value, accumulate(readers...),
                                       reinterpret_cast<state*>(shared_memory() + plan_.warp_states_offset));
    coefficients own{};
    if (finishes())
      own = coefficients::of(
          job_.group.finish(result_of(job_.reducer, total.get(), plan_.count), given.get(), addresses, true));
    own = shared_with_row(own);
    admit_next_kernel();
    // Weights mostly have the data's dtype, and asking for theirs at each vector would nearly double its cost.
    using data = typename Lead::element;
    if constexpr (one_of<data, __half, __nv_bfloat16> && (is_converted<typename More::source_type> || ...)) {
      if ((reads_as(dtype_of<data>, source_in<More>(job_.more)) && ...))
        return apply(own, typename Job::outputs{}, pick<Passed::index>(readers...)..., more_reader<More, data>()...);
    }
    apply(own, typename Job::outputs{}, pick<Passed::index>(readers...)..., more_reader<More>()...);
  }

  [[nodiscard]] __device__ bool finishes() const { return lane_ == 0 && end_ > 0; }
  [[nodiscard]] __device__ unsigned pitch() const { return plan_.lanes.value * Width; }

  template <class Input, class Known = void>
  [[nodiscard]] __device__ __forceinline__ auto more_reader() const {
    row_reader<Input, Width, -1, Known> reader(job_.more, operands_[Job::first_more + Input::index], row_);
    reader.begin();
    return reader;
  }

  template <class Input>
  __device__ __forceinline__ void prefetch([[maybe_unused]] unsigned element) const {
    if constexpr (Input::streamed_bytes > 0) more_reader<Input>().copy(element, 0, 0);
  }

  template <class Take>
  __device__ __forceinline__ void for_vectors(const Take& take) const {
    unsigned in_ring = start_;
#pragma unroll 1
    for (unsigned element = lane_ * Width; element < end_; element += pitch(), in_ring += vector_bytes)
      take(element, in_ring);
  }

  template <class... Readers>
  __device__ __forceinline__ state accumulate(Readers&... readers) const {
    state total = state::of(job_.reducer.identity());
    unsigned in_ring = start_;
#pragma unroll 1
    for (unsigned element = lane_ * Width; element < end_;) {
      const bool first = in_ring == start_;
      state fresh = state::of(job_.reducer.identity());
#pragma unroll
      for (int k = 0; k < tuning::row_vectors_per_merge; ++k, element += pitch(), in_ring += vector_bytes) {
        if (k > 0 && element >= end_) break;
        (readers.fetch(element, in_ring), ...);
        (readers.unpack(), ...);
#pragma unroll
        for (int j = 0; j < Width; ++j) {
          fresh = state::of(k + j == 0 ? step_in_order<true>(job_.reducer, fresh.get(), readers.get(j)...)
                                       : step_in_order<false>(job_.reducer, fresh.get(), readers.get(j)...));
        }
      }
      total = first ? fresh : merged(job_.reducer, total, fresh);
    }
    return total;
  }

  /// A row has part of a warp, or the whole block.
  __device__ __forceinline__ coefficients shared_with_row(const coefficients& first) const {
    if (plan_.lanes.value <= tuning::warp)
      return of_thread(first, static_cast<int>(threadIdx.x % tuning::warp - lane_));
    auto& place = *reinterpret_cast<coefficients*>(shared_memory() + plan_.coefficients_offset);
    if (lane_ == 0) place = first;
    __syncthreads();
    return place;
  }

  template <class... Outputs, class... Readers>
  __device__ __forceinline__ void apply(const coefficients& own, output_list<Outputs...> /*outputs*/,
                                        Readers... readers) const {
    const std::uint64_t origins[] = {operands_[Job::first_output + Outputs::index].at(row_)...};
    for_vectors([&](unsigned element, unsigned in_ring) {
      (readers.fetch(element, in_ring), ...);
      (readers.unpack(), ...);
      output_vectors<Width, Outputs...> results(
          (origins[Outputs::index] + element * sizeof(typename Outputs::element))...);
#pragma unroll
      for (int j = 0; j < Width; ++j) results.set(j, job_.f(own.get(), readers.get(j)...));
      results.write(l2_policy(plan_.evicts_outputs));
    });
  }

  const Job& job_;
  const resident_plan& plan_;
  const resident_operand* operands_;
  unsigned lane_;
  unsigned start_;
  short_index row_{};
  unsigned end_ = 0;  ///< the row's elements, or 0 if the thread has no row
};

template <int Width, class Job>
__global__ void __launch_bounds__(tuning::max_row_lanes)
    normalize_rows_kernel(const __grid_constant__ Job job,
                          const __grid_constant__ resident_arguments<Job::operand_count> arguments) {
  row_block<Width, Job>(job, arguments).run();
}

}  // namespace weft::detail

#pragma GCC visibility pop
