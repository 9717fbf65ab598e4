// What a thread of the kernels for rows does with the row that it holds: accumulate, combine, apply.
#pragma once

#include <cstdint>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/device/writing.cuh>
#include <weft/engine/normalize/job.hpp>
#include <weft/engine/normalize/row_exchange.cuh>
#include <weft/engine/plan/rows_plan.hpp>

namespace weft::detail {

/// A reader for each input of a list.
template <class Input, class Reader>
struct reader_for : Reader {
  using Reader::Reader;
};

template <class... Readers>
struct reader_set : Readers... {
  template <class Visit>
  __device__ __forceinline__ void each([[maybe_unused]] const Visit& visit) {
    (visit(static_cast<Readers&>(*this)), ...);
  }
};

template <class Input, class Reader>
__device__ __forceinline__ Reader& reader_in(reader_for<Input, Reader>& one) {
  return one;
}

template <int Width, int Count, class Job, class = typename Job::outputs, class = typename Job::summed_inputs,
          class = typename Job::passed_inputs, class = typename Job::more_inputs,
          class = typename Job::group_type::input_types>
class row_steps;

template <int Width, int Count, class Job, class... Outputs, class... Summed, class... Passed, class... More,
          class... Given>
class row_steps<Width, Count, Job, output_list<Outputs...>, input_list<Summed...>, input_list<Passed...>,
                input_list<More...>, input_list<Given...>> {
  using group_step = typename Job::group_type;
  using state = pack<typename Job::state>;
  using coefficients = pack<typename Job::coefficients>;

 public:
  __device__ __forceinline__ row_steps(const Job& job, const rows_plan& plan)
      : job_(job),
        plan_(plan),
        exchange_(plan),
        slot(plan.lanes.quotient(static_cast<int>(threadIdx.x))),
        lane(static_cast<int>(threadIdx.x) - slot * plan.lanes.value),
        member(static_cast<int>(blockIdx.x) & ((1 << plan.team_bits) - 1)),
        team(static_cast<int>(blockIdx.x >> plan.team_bits)),
        share(plan.share_of(member, lane, Width)) {}

  /// The whole team calls it, once its first loads are on their way.
  __device__ __forceinline__ void begin() const { exchange_.begin(); }

  template <class Readers>
  __device__ __forceinline__ state accumulate(Readers& summed) const {
    state total = state::of(job_.reducer.identity());
#pragma unroll
    for (int v = 0; v < Count; ++v) {
      if (!share.has(v)) break;
      summed.each([&](auto& one) { one.fetch(v); });
      summed.each([&](auto& one) { one.unpack(v); });
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        total = state::of(
            v + j == 0 ? step_in_order<true>(job_.reducer, total.get(), reader_in<Summed>(summed).get(v, j)...)
                       : step_in_order<false>(job_.reducer, total.get(), reader_in<Summed>(summed).get(v, j)...));
      }
    }
    return total;
  }

  template <class Readers>
  __device__ __forceinline__ state with_fringe(state total, Readers& summed) const {
#pragma unroll
    for (int j = 0; j < fringe_places; ++j) {
      if (share.has_fringe(j))
        total = state::of(job_.reducer.step(total.get(), reader_in<Summed>(summed).get_fringe(j)...));
    }
    return total;
  }

  /// The whole team calls it. Every thread of a row finishes the row for itself, which saves a barrier, and the first
  /// stores the group's outputs, which `address_of(number)` locates.
  template <class Readers, class AddressOf>
  __device__ __forceinline__ coefficients combine(state total, Readers& given,
                                                  [[maybe_unused]] const AddressOf& address_of, bool present,
                                                  unsigned turn) const {
    total = merge_for_all(job_.reducer, plan_.lanes_in_warp, total);
    if (plan_.mergers > 1)
      total = merge_for_all(job_.reducer, plan_.mergers, exchange_.of_warps(job_.reducer, total, slot, member, turn));
    // A group's output may replace an input, which the other blocks must have read by then.
    if (group_step::output_count > 0 && sizeof...(Given) > 0 && plan_.team_bits > 0) meet_cluster<true>();
    given.each([](auto& one) { one.unpack(0); });
    if (!present) return {};
    const bool stores = lane + member == 0;
    std::uint64_t addresses[group_step::output_count + 1]{};
#pragma unroll
    for (int i = 0; i < group_step::output_count; ++i) addresses[i] = address_of(i);
    return coefficients::of(job_.group.finish(result_of(job_.reducer, total.get(), plan_.length),
                                              {{reader_in<Given>(given).get()}...}, addresses, stores));
  }

  /// Stores vector v of the row that starts at `origins`, and shows each of the functor's results to `see(j, result)`.
  template <class SummedReaders, class MoreReaders, class See>
  __device__ __forceinline__ void apply(const coefficients& own, int v, const std::uint64_t* origins,
                                        [[maybe_unused]] SummedReaders& summed, [[maybe_unused]] MoreReaders& more,
                                        const See& see) const {
    output_vectors<Width, Outputs...> results(
        (origins[Outputs::index] + std::uint64_t{share.at(v)} * sizeof(typename Outputs::element))...);
#pragma unroll
    for (int j = 0; j < Width; ++j) {
      const auto result = job_.f(own.get(), reader_in<Passed>(summed).get(v, j)..., reader_in<More>(more).get(v, j)...);
      results.set(j, result);
      see(j, result);
    }
    results.write();
  }

  template <class SummedReaders, class MoreReaders, class See>
  __device__ __forceinline__ void apply_to_fringe(const coefficients& own, const std::uint64_t* origins,
                                                  [[maybe_unused]] SummedReaders& summed,
                                                  [[maybe_unused]] MoreReaders& more, const See& see) const {
#pragma unroll
    for (int j = 0; j < fringe_places; ++j) {
      if (!share.has_fringe(j)) continue;
      output_vectors<1, Outputs...> results(
          (origins[Outputs::index] + std::uint64_t{share.fringe[j]} * sizeof(typename Outputs::element))...);
      const auto result =
          job_.f(own.get(), reader_in<Passed>(summed).get_fringe(j)..., reader_in<More>(more).get_fringe(j)...);
      results.set(0, result);
      see(j, result);
      results.write();
    }
  }

 private:
  const Job& job_;
  const rows_plan& plan_;
  row_exchange<state> exchange_;

 public:
  int slot, lane, member, team;
  row_share share;
};

}  // namespace weft::detail
