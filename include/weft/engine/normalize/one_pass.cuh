// The kernels that take a normalize in one pass, as far as its types allow them.
#pragma once

#include <type_traits>
#include <weft/engine/normalize/cells.cuh>
#include <weft/engine/normalize/resident.cuh>
#include <weft/engine/normalize/rows.cuh>
#include <weft/engine/normalize/segments.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Job, class = typename Job::outputs, class = typename Job::summed_inputs,
          class = typename Job::more_inputs>
class one_pass_kernels;

template <class Job, class... Outputs, class... Summed, class... More>
class one_pass_kernels<Job, output_list<Outputs...>, input_list<Summed...>, input_list<More...>> {
  using group = typename Job::group_type;
  using totals = typename Job::totals_type;
  static constexpr int width =
      tuning::vector_width({int{sizeof(typename Outputs::element)}..., Summed::view_bytes..., More::view_bytes...},
                           {Summed::element_bytes..., More::element_bytes...});
  static constexpr int state_bytes = sizeof(typename Job::state);
  static constexpr int coefficient_bytes = sizeof(typename Job::coefficients);
  /// An asynchronous copy moves four bytes at least.
  template <class... Inputs>
  static constexpr bool copies = ((Inputs::streamed_bytes == 0 || Inputs::streamed_bytes * width >= 4) && ...);
  static constexpr bool takes_position =
      totals::takes_position || (std::is_same_v<typename Summed::source_type, ordinal> || ...);
  static constexpr bool possible = sizeof...(Outputs) > 0 && views_among<Summed...> > 0 && !takes_position &&
                                   tuning::fits_resident(width, state_bytes, coefficient_bytes) &&
                                   totals::state_bytes <= tuning::max_cell_bytes;
  static constexpr int choices =
      int{cases_of<decltype(Job::reducer)>::several} + int{cases_of<decltype(Job::f)>::several};
  /// The kernels for rows are unrolled too far for these.
  static constexpr bool needs_slabs =
      choices > 0 || (is_bits<typename Summed::source_type> || ...) || (is_bits<typename More::source_type> || ...);
  /// Totals, and inputs that differ from column to column, need the registers themselves.
  static constexpr bool has_attic = !Job::has_totals && !(can_vary<Summed> || ...) && !(can_vary<More> || ...) &&
                                    views_among<Summed...> <= 2 && width >= 4;

 public:
  /// Only those for rows.
  static one_pass_code for_rows([[maybe_unused]] const Job& job) {
    one_pass_code code{.job = bytes_of_job(job)};
    constexpr int views = views_among<Summed..., More...>;
    constexpr int count = tuning::row_vectors(width, views_among<Summed...>, totals::state_bytes);
    code.row_kernels = rows_kernels{width, count, views, state_bytes, totals::state_bytes};
    if constexpr (possible && !Job::has_totals) {
      code.rows = erase_kernel(normalize_rows_kernel<width, count, Job>);
    } else if constexpr (possible) {
      code.cells = erase_kernel(merge_cells_kernel<totals>);
      if constexpr (copies<Summed..., More...>) code.rows = erase_kernel(normalize_segments_kernel<width, count, Job>);
    }
    return code;
  }

  static one_pass_code all(const Job& job) {
    one_pass_code code{.job = bytes_of_job(job)};
    if constexpr (!needs_slabs) code = for_rows(job);
    if constexpr (possible && Job::has_totals) code.cells = erase_kernel(merge_cells_kernel<totals>);
    if constexpr (possible && copies<Summed...>) {
      // Without the type's name, nvcc 13.0 drops the designators here, and so fills the member that is skipped.
      code.kernels = resident_kernels{
          .width = width,
          .views = views_among<Summed...>,
          .state_bytes = state_bytes,
          .group_input_bytes = group::operand_count == group::output_count ? 0 : int{sizeof(typename group::values)},
          .coefficient_bytes = coefficient_bytes,
          .lengthwise_threads = resident_block<false, false, width, Job>::most_threads,
          .cell_bytes = totals::state_bytes,
          .choices = choices,
          .has_attic = has_attic};
      code.lengthwise = erase_kernel(normalize_kernel<false, false, width, Job>);
      code.crosswise = erase_kernel(normalize_kernel<true, false, width, Job>);
      if constexpr (has_attic) code.with_attic = erase_kernel(normalize_kernel<true, true, width, Job>);
      code.seats = erase_kernel(free_seats_kernel<>);
    }
    return code;
  }
};

}  // namespace weft::detail

#pragma GCC visibility pop
