// The normalize kernel for groups that are each one aligned row, as in layer norm and softmax. A thread loads a few
// vectors of one row into registers, and ends with that row. So blocks are small, and sweep memory as a copy's do.
#pragma once

#include <cstdint>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/normalize/row_readers.cuh>
#include <weft/engine/normalize/row_steps.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <int Width, int Count, class Job, class = typename Job::outputs, class = typename Job::summed_inputs,
          class = typename Job::more_inputs, class = typename Job::group_type::input_types>
struct row_block;

template <int Width, int Count, class Job, class Lead, class... Others, class... Summed, class... More, class... Given>
struct row_block<Width, Count, Job, output_list<Lead, Others...>, input_list<Summed...>, input_list<More...>,
                 input_list<Given...>> {
  template <class Input, bool Held = false, bool Varies = !is_steady<typename Input::source_type>>
  using reader = reader_for<Input, row_reader<typename Input::source_type, Width, Count, Held, Varies>>;

  __device__ __forceinline__ static void run(const Job& job, const rows_plan& plan, const row_operand* operands) {
    row_steps<Width, Count, Job> steps(job, plan);
    const int number = steps.team * plan.slots + steps.slot;
    const bool present = number < plan.rows.size;
    const short_index row = plan.rows.at(present ? number : 0);
    if (!present) steps.share.end = 0;
    // Load.
    reader_set<reader<Summed, (Summed::streamed_bytes > 0)>...> summed{
        {source_in<Summed>(job.summed), operands[Job::first_summed + Summed::index], steps.share, row}...};
    reader_set<reader<More>...> more{
        {source_in<More>(job.more), operands[Job::first_more + More::index], steps.share, row}...};
    reader_set<reader<Given, false, false>...> given{
        {source_in<Given>(job.group.inputs), operands[Job::first_given + Given::index], steps.share, row}...};
    const std::uint64_t origins[] = {operands[Job::first_output].at(row),
                                     operands[Job::first_output + Others::index].at(row)...};
    admit_next_kernel();
    await_earlier_kernels();
    const auto begin = [](auto& one) { one.begin(); };
    summed.each(begin), given.each(begin), more.each(begin);
    steps.begin();
    // Accumulate, combine.
    const auto own =
        steps.combine(steps.accumulate(summed), given, [&](int i) { return operands[i].at(row); }, present, 0);
    const auto zero = static_cast<unsigned>(plan.stages);
    summed.each([&](auto& one) { one.rest(zero); });
    if constexpr ((std::is_same_v<typename Summed::source_type, short_coordinate> || ...)) steps.share.first ^= zero;

    // Apply. Each vector of the inputs that are not held is on its way while the one before it is used.
    const auto apply = [&]<class Known, int Ahead>() {
      const auto fetch = [&](int v) {
        if (v >= Count || !steps.share.has(v)) return;
        summed.each([&](auto& one) { one.fetch(v); });
        more.each([&](auto& one) { one.template fetch<Known>(v); });
      };
#pragma unroll
      for (int v = 0; v < Ahead; ++v) fetch(v);
#pragma unroll
      for (int v = 0; v < Count; ++v) {
        if (!steps.share.has(v)) break;
        fetch(v + Ahead);
        summed.each([&](auto& one) { one.unpack(v); });
        more.each([&](auto& one) { one.template unpack<Known>(v); });
        steps.apply(own, v, origins, summed, more, [](int /*j*/, const auto& /*result*/) {});
      }
    };
    // Weights mostly have the data's dtype.
    using data = typename Lead::element;
    constexpr bool converts = (is_converted<typename More::source_type> || ...);
    if constexpr (converts && one_of<data, __half, __nv_bfloat16>) {
      if ((reader_in<More>(more).template holds<data>() && ...)) return apply.template operator()<data, 1>();
    }
    apply.template operator()<void, converts ? 0 : 1>();
  }
};

template <int Width, int Count, class Job>
__global__ void __launch_bounds__(tuning::max_row_threads)
    normalize_rows_kernel(const __grid_constant__ Job job,
                          const __grid_constant__ rows_arguments<Job::operand_count> arguments) {
  row_block<Width, Count, Job>::run(job, arguments.plan, arguments.operands);
}

}  // namespace weft::detail

#pragma GCC visibility pop
