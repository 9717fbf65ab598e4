// The kernels that take a normalize in one pass, as far as its types allow them.
#pragma once

#include <type_traits>
#include <weft/engine/normalize/boxes.cuh>
#include <weft/engine/normalize/cells.cuh>
#include <weft/engine/normalize/resident.cuh>
#include <weft/engine/normalize/rows.cuh>
#include <weft/engine/normalize/segments.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// A source as a one-pass kernel with vectors of `Width` reads it. No axis there has 2^31 elements. A view that is too
/// wide for a vector's 16 bytes is mostly a broadcast one, and is left to the caches.
template <class Source, int Width>
struct in_one_pass : std::type_identity<Source> {};
template <int Width>
struct in_one_pass<coordinate, Width> : std::type_identity<short_coordinate> {};
template <class T, int Width>
  requires(sizeof(T) * Width > tuning::vector_bytes)
struct in_one_pass<streamed<T>, Width> : std::type_identity<cached<T>> {};

template <class Inputs, int Width>
struct inputs_in_one_pass;
template <class... Inputs, int Width>
struct inputs_in_one_pass<input_list<Inputs...>, Width>
    : std::type_identity<inputs_of<typename in_one_pass<typename Inputs::source_type, Width>::type...>> {};

/// The job with those sources. It has the same bytes.
template <class Job, int Width>
using job_in_one_pass =
    normalize_job<typename Job::outputs, typename Job::totals_type, decltype(Job::reducer), typename Job::group_type,
                  decltype(Job::f), typename inputs_in_one_pass<typename Job::summed_inputs, Width>::type,
                  typename inputs_in_one_pass<typename Job::more_inputs, Width>::type>;

/// What the kernels' planners and conditions share.
template <class Job>
struct job_sizes {
  using group = typename Job::group_type;
  static constexpr int state_bytes = sizeof(typename Job::state);
  static constexpr int coefficient_bytes = sizeof(typename Job::coefficients);
  static constexpr int cell_bytes = Job::totals_type::state_bytes;
  static constexpr int group_input_bytes =
      group::operand_count == group::output_count ? 0 : int{sizeof(typename group::values)};
  static constexpr int choices =
      int{cases_of<decltype(Job::reducer)>::several} + int{cases_of<decltype(Job::f)>::several};
};

/// The kernels for rows and for slabs, which take whole vectors.
template <class Job, int Width, class = typename Job::summed_inputs, class = typename Job::more_inputs>
class vector_kernels;

template <class Job, int Width, class... Summed, class... More>
class vector_kernels<Job, Width, input_list<Summed...>, input_list<More...>> {
  using sizes = job_sizes<Job>;
  static constexpr int views = views_among<Summed...>;
  /// An asynchronous copy moves four bytes at least.
  template <class... Inputs>
  static constexpr bool copies = ((Inputs::streamed_bytes == 0 || Inputs::streamed_bytes * Width >= 4) && ...);
  static constexpr bool has_columns = tuning::fits_registers(Width, sizes::state_bytes, sizes::coefficient_bytes);
  /// Totals, and inputs that differ from column to column, need the registers themselves.
  static constexpr bool has_attic = has_columns && !Job::has_totals && !(can_vary<Summed> || ...) &&
                                    !(can_vary<More> || ...) && views <= 2 && Width >= 4;

 public:
  static void add_rows(one_pass_code& code) {
    constexpr int count = tuning::row_vectors(Width, views, sizes::cell_bytes);
    code.row_kernels =
        rows_kernels{Width, count, views_among<Summed..., More...>, sizes::state_bytes, sizes::cell_bytes};
    if constexpr (!Job::has_totals) {
      code.rows = erase_kernel(normalize_rows_kernel<Width, count, Job>);
    } else if constexpr (copies<Summed..., More...>) {
      code.rows = erase_kernel(normalize_segments_kernel<Width, count, false, Job>);
    }
  }

  static void add_ragged_rows([[maybe_unused]] one_pass_code& code) {
    if constexpr (copies<Summed..., More...>) {
      constexpr int count = tuning::ragged_vectors(Width, views, sizes::cell_bytes);
      code.ragged_kernels = code.row_kernels;
      code.ragged_kernels.vectors = count;
      code.ragged_kernels.ragged = true;
      code.ragged_rows = erase_kernel(normalize_segments_kernel<Width, count, true, Job>);
    }
  }

  static void add_slabs([[maybe_unused]] one_pass_code& code) {
    if constexpr (copies<Summed...>) {
      // Without the type's name, nvcc 13.0 drops the designators here, and so fills the member that is skipped.
      code.kernels = resident_kernels{.width = Width,
                                      .views = views,
                                      .state_bytes = sizes::state_bytes,
                                      .group_input_bytes = sizes::group_input_bytes,
                                      .coefficient_bytes = sizes::coefficient_bytes,
                                      .lengthwise_threads = resident_block<false, false, Width, Job>::most_threads,
                                      .cell_bytes = sizes::cell_bytes,
                                      .choices = sizes::choices,
                                      .has_attic = has_attic,
                                      .has_columns = has_columns};
      code.lengthwise = erase_kernel(normalize_kernel<false, false, Width, Job>);
      if constexpr (has_columns) code.crosswise = erase_kernel(normalize_kernel<true, false, Width, Job>);
      if constexpr (has_attic) code.with_attic = erase_kernel(normalize_kernel<true, true, Width, Job>);
      code.seats = erase_kernel(free_seats_kernel<>);
    }
  }
};

/// What an element of an input takes in a box.
template <class Input>
inline constexpr int boxed_bytes = Input::view_bytes > 0
                                       ? Input::view_bytes
                                       : (is_boxed<typename Input::source_type> ? int{sizeof(typename Input::value)}
                                                                                : 0);

template <class Job, class = typename Job::outputs, class = typename Job::summed_inputs,
          class = typename Job::more_inputs>
class one_pass_kernels;

template <class Job, class... Outputs, class... Summed, class... More>
class one_pass_kernels<Job, output_list<Outputs...>, input_list<Summed...>, input_list<More...>> {
  using sizes = job_sizes<Job>;
  using totals = typename Job::totals_type;
  static constexpr int width =
      tuning::vector_width({int{sizeof(typename Outputs::element)}...}, {Summed::view_bytes..., More::view_bytes...},
                           {Summed::element_bytes..., More::element_bytes...});
  using vectors = vector_kernels<job_in_one_pass<Job, width>, width>;
  static_assert(sizeof(job_in_one_pass<Job, width>) == sizeof(Job));

  static constexpr bool takes_position =
      totals::takes_position || (std::is_same_v<typename Summed::source_type, ordinal> || ...);
  static constexpr bool possible = sizeof...(Outputs) > 0 && views_among<Summed...> > 0 && !takes_position &&
                                   width > 1 &&
                                   tuning::fits_registers(1, sizes::state_bytes, sizes::coefficient_bytes) &&
                                   sizes::cell_bytes <= tuning::max_cell_bytes;
  static constexpr bool has_bits =
      (is_bits<typename Summed::source_type> || ...) || (is_bits<typename More::source_type> || ...);
  static constexpr bool has_boxes = !has_bits && alignof(typename Job::state) <= tuning::vector_bytes &&
                                    ((alignof(typename Summed::value) <= tuning::vector_bytes) && ...) &&
                                    ((alignof(typename More::value) <= tuning::vector_bytes) && ...);
  static constexpr int input_bytes[] = {boxed_bytes<Summed>..., boxed_bytes<More>...};

  static one_pass_code common(const Job& job) {
    one_pass_code code{.job = bytes_of_job(job)};
    if constexpr (possible && Job::has_totals) code.cells = erase_kernel(merge_cells_kernel<totals>);
    return code;
  }

 public:
  /// Only those for rows.
  static one_pass_code for_rows(const Job& job) {
    one_pass_code code = common(job);
    if constexpr (possible) vectors::add_rows(code);
    return code;
  }

  template <kernel_set Set>
  static one_pass_code of(const Job& job) {
    one_pass_code code = common(job);
    if constexpr (possible && Set != kernel_set::general) {
      // The kernels for rows are unrolled too far for choices and bits.
      if constexpr (Set == kernel_set::all && sizes::choices == 0 && !has_bits)
        vectors::add_rows(code), vectors::add_ragged_rows(code);
      vectors::add_slabs(code);
    }
    if constexpr (possible && has_boxes) {
      code.boxed =
          box_kernels{input_bytes,       sizes::state_bytes, sizes::group_input_bytes, sizes::coefficient_bytes,
                      sizes::cell_bytes, sizes::choices};
      code.boxes = erase_kernel(normalize_boxes_kernel<job_in_one_pass<Job, 1>>);
    }
    return code;
  }
};

}  // namespace weft::detail

#pragma GCC visibility pop
