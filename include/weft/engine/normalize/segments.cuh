// The normalize kernel for rows that are ragged, or have totals across them, as in layer norm's backward.
//
// A thread has the same few vectors of every row that it takes, and keeps their weights and totals in registers. That
// leaves room for few threads, so the next rows are on their way through a ring in shared memory.
#pragma once

#include <cstdint>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/normalize/column_totals.cuh>
#include <weft/engine/normalize/ragged_readers.cuh>
#include <weft/engine/normalize/row_steps.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <int Width, int Count, bool Ragged, class Job, class = typename Job::outputs,
          class = typename Job::summed_inputs, class = typename Job::more_inputs,
          class = typename Job::group_type::input_types>
struct segment_block;

template <int Width, int Count, bool Ragged, class Job, class... Outputs, class... Summed, class... More,
          class... Given>
struct segment_block<Width, Count, Ragged, Job, output_list<Outputs...>, input_list<Summed...>, input_list<More...>,
                     input_list<Given...>> {
  static constexpr int view_rows = Count + int{Ragged};  // of the ring
  static constexpr unsigned stage_bytes = views_among<Summed..., More...> * view_rows * ring_row_bytes;

  template <class Input, int ViewsBefore, bool Varies = !is_steady<typename Input::source_type>,
            class Source = typename Input::source_type>
  using reader =
      reader_for<Input, std::conditional_t<Ragged, ragged_reader<Source, Width, Count, ViewsBefore * view_rows, Varies>,
                                           segment_reader<Source, Width, Count, ViewsBefore * view_rows, Varies>>>;

  __device__ __forceinline__ static void run(const Job& job, const rows_plan& plan, const row_operand* operands) {
    row_steps<Width, Count, Job> steps(job, plan);
    const auto segment = static_cast<int>(plan.by_parts.quotient(static_cast<unsigned>(steps.team)));
    const short_index start = plan.rows.at(segment * plan.segment);
    auto first = static_cast<unsigned>((steps.team - segment * plan.parts) * plan.slots);
    const auto slot = static_cast<unsigned>(steps.slot);
    constexpr unsigned output_bytes[] = {sizeof(typename Outputs::element)...};
    [[maybe_unused]] const unsigned phase =
        static_cast<unsigned>(operands[Job::first_output].at(start)) / output_bytes[0] + first * plan.row_phase;
    if constexpr (Ragged)
      steps.share = plan.ragged_share_of(phase + slot * plan.row_phase, static_cast<unsigned>(steps.lane), Width);

    reader_set<reader<Summed, views_before<Summed, Summed...>>...> summed{
        {source_in<Summed>(job.summed), operands[Job::first_summed + Summed::index], steps.share, start}...};
    reader_set<reader<More, views_among<Summed...> + views_before<More, More...>>...> more{
        {source_in<More>(job.more), operands[Job::first_more + More::index], steps.share, start}...};
    reader_set<reader<Given, 0, false>...> given{
        {source_in<Given>(job.group.inputs), operands[Job::first_given + Given::index], steps.share, start}...};
    column_totals<Width, Count, Ragged, typename Job::totals_type> totals(job.totals, plan);

    const auto end = static_cast<unsigned>(plan.segment);
    const auto stride = static_cast<unsigned>(plan.parts * plan.slots);
    const auto each_reader = [&](const auto& visit) { summed.each(visit), given.each(visit), more.each(visit); };
    const auto request = [&](unsigned row, unsigned stage, bool is_first) {
      each_reader([&](auto& one) { one.request(row, stage, row < end, is_first); });
      commit_copies();
    };
    const unsigned in_warp = plan.lanes_in_warp - 1;
    const auto ask_for = [&](unsigned row) {
      each_reader([&](auto& one) { one.ask_for(::min(row + (threadIdx.x & in_warp) * stride, end - 1)); });
    };
    const auto stock = [&] { each_reader([](auto& one) { one.stock(); }); };
    const auto origin_of = [&](int i, unsigned row) { return operands[i].at(start) + row * operands[i].across[0]; };
    const std::uint64_t starts[] = {kept_in_registers(operands[Job::first_output + Outputs::index].at(start))...};

    const unsigned ring = ring_of(plan.stages * stage_bytes, shared_base() + plan.ring_offset, threadIdx.x);
    await_earlier_kernels();
    ask_for(first + slot);
#pragma unroll 1
    for (int i = 0; i < plan.stages; ++i) request(first + slot + i * stride, ring + i * stage_bytes, i == 0);
    each_reader([](auto& one) { one.begin(); });
    stock();
    steps.begin();
    admit_next_kernel();

    unsigned stage = ring;
#pragma unroll 1
    for (unsigned turn = 0; first < end; ++turn, first += stride) {
      const unsigned row = first + slot;
      const bool present = row < end;
      const int holder = first_of(plan.lanes_in_warp) + static_cast<int>(turn & in_warp);
      await_all_but(plan.stages - 1);
      each_reader([&](auto& one) { one.open(::min(row, end - 1), stage, holder, turn == 0); });
      request(row + plan.stages * stride, stage, false);
      auto total = pack<typename Job::state>::of(job.reducer.identity());
      if (present) {
        total = steps.accumulate(summed);
        if constexpr (Ragged) total = steps.with_fringe(total, summed);
      }
      stage = stage + stage_bytes == ring + plan.stages * stage_bytes ? ring : stage + stage_bytes;
      const auto own = steps.combine(total, given, [&](int i) { return origin_of(i, row); }, present, turn);
      const std::uint64_t origins[] = {starts[Outputs::index] +
                                       row * operands[Job::first_output + Outputs::index].across[0]...};
#pragma unroll
      for (int v = 0; v < Count; ++v) {
        if (!present || !steps.share.has(v)) break;
        steps.apply(own, v, origins, summed, more, [&](int j, const auto& result) { totals.take(v, j, result); });
      }
      if constexpr (Ragged) {
        if (present)
          steps.apply_to_fringe(own, origins, summed, more,
                                [&](int j, const auto& result) { totals.take(Count, j, result); });
      }
      if ((turn + 1) % tuning::rows_per_merge == 0 || first + stride >= end)
        totals.put_away(turn < tuning::rows_per_merge);
      if (((turn + 1) & in_warp) == 0) ask_for(row + stride), stock();
    }
    if constexpr (Job::has_totals) {
      if (!plan.keeps_cells) return;
      constexpr std::uint64_t cell_size = sizeof(typename Job::totals_type::state);
      const std::uint64_t cells = plan.cells + static_cast<unsigned>(steps.team) * cell_size * plan.length;
      if constexpr (Ragged) {
        totals.leave_ragged(cells, phase);
      } else {
        totals.leave(cells, steps.member);
      }
    }
  }
};

template <int Width, int Count, bool Ragged, class Job>
__global__ void __launch_bounds__(tuning::max_row_threads)
    normalize_segments_kernel(const __grid_constant__ Job job,
                              const __grid_constant__ rows_arguments<Job::operand_count> arguments) {
  segment_block<Width, Count, Ragged, Job>::run(job, arguments.plan, arguments.operands);
}

}  // namespace weft::detail

#pragma GCC visibility pop
