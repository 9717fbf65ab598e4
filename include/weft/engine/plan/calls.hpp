// Where the templates stop. They describe a call's code as data, and compiled functions bind, check, plan and run it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <weft/engine/core/operand.hpp>
#include <weft/executor.hpp>

namespace weft::detail {

// --- on the GPU

/// A kernel's first parameter: its functors and sources. It holds no address that weft knows of.
struct job_bytes {
  const void* data = nullptr;
  std::size_t size = 0;
};

template <class Job>
job_bytes bytes_of_job(const Job& job) {
  return {__builtin_addressof(job), sizeof(Job)};
}

/// Which kernels a call compiles. Each set takes any layout.
enum class kernel_set : std::uint8_t {
  all,
  without_rows,  ///< of a `normalize`
  general,       ///< boxes, and the narrow kernels of `map` and `reduce`. They compile in a third of the time
};

/// These are what a planner knows of the kernels that were compiled for a call's types.
struct map_kernels {
  int width = 1;  ///< elements in a vector of the wide kernel; the narrow one has 1
  int wide_depth = 1;
  int narrow_depth = 1;
  bool tiled = false;
  bool takes_pairs = false;  ///< the wide kernel has the modes `even` and `odd`
};

struct reduce_kernels {
  int row_width = 1;
  int column_width = 1;
  bool tiled = false;      ///< if not, both widths are 1
  int streamed_bytes = 0;  ///< of one element of all the views together
  int state_bytes = 0;
  int registers[3]{};  ///< by strategy; read from the loaded kernels
};

struct resident_kernels {
  int width = 1;
  int views = 0;  ///< among the reducer's inputs
  int state_bytes = 0;
  int group_input_bytes = 0;
  int coefficient_bytes = 0;
  int lengthwise_threads = 0;  ///< that an SM's registers hold
  int architecture = 0;        ///< read from the loaded kernels
  int cell_bytes = 0;          ///< of the totals' state, if there are any
  int choices = 0;             ///< how many of its two passes branch on a `choose`
  bool has_attic = false;      ///< crosswise, in a kernel of its own
  bool has_columns = true;     ///< there is a crosswise kernel
};

struct rows_kernels {
  int width = 1;
  int vectors = 1;  ///< that a thread has of a row
  int views = 0;    ///< among all the inputs
  int state_bytes = 0;
  int cell_bytes = 0;
  int architecture = 0;  ///< these two are read from the loaded kernel
  int registers = 0;
  bool ragged = false;
};

struct box_kernels {
  const int* input_bytes = nullptr;  ///< what an element of each input takes in shared memory; 0 if it is computed
  int state_bytes = 0;
  int group_input_bytes = 0;
  int coefficient_bytes = 0;
  int cell_bytes = 0;
  int choices = 0;
  int architecture = 0;  ///< these two are read from the loaded kernel
  int registers = 0;
};

// --- on the host

/// A stretch of one operand: element j has the address `first + j * step`.
struct strip {
  std::uint64_t first;
  std::uint64_t step;
};

/// How a host loop wants an operand's strips.
struct strip_format {
  bool is_array = false;  ///< the elements are adjacent, in a buffer if need be, so that the loop can be vectorized
  bool as_float = false;  ///< the array holds floats, though memory holds `stored`, so that dtypes share a loop
  dtype stored = dtype::float32;
};

// --- the code of each kind of call

template <class On>
struct map_code;

template <>
struct map_code<gpu> {
  map_kernels kernels;
  const void* wide = nullptr;
  const void* narrow = nullptr;  ///< without it, a call that has no whole vectors is not scheduled
  const void* tiles = nullptr;
  job_bytes job;
};

template <>
struct map_code<host> {
  const strip_format* formats = nullptr;  ///< for each operand
  void (*loop)(const void* job, const strip* strips, int count) = nullptr;
  const void* job = nullptr;
};

template <class On>
struct reduce_code;

template <>
struct reduce_code<gpu> {
  reduce_kernels kernels;
  const void* by_strategy[3]{};
  const void* partials = nullptr;  ///< it takes only the start of the job
  job_bytes job;
  /// For groups of one element, if the types allow. If the output `adds`, it is the map's first input too.
  const map_code<gpu>* unreduced = nullptr;
  bool adds = false;
};

/// Its functions work on `count` states side by side.
template <>
struct reduce_code<host> {
  std::size_t state_bytes;
  std::size_t state_alignment;
  const strip_format* formats;  ///< for each input
  const void* reducer;
  const void* inputs;
  const void* sink;
  void (*reset)(const void* reducer, void* states, int count);
  void (*step)(const void* reducer, void* states, int count, const void* inputs, const strip* strips);
  void (*merge)(const void* reducer, void* states, int count, const void* others);
  void (*finish)(const void* reducer, const void* state, std::int64_t elements, const void* sink,
                 const std::uint64_t* addresses);
};

/// A map with totals. Its reduction has the totals' views as outputs. Its inputs are a position if that is taken, the
/// outputs of elements, and the map's inputs.
template <class On>
struct reducing_code {
  std::span<const total_facts> totals;
  bool takes_position = false;
  reduce_code<On> summing{};
  /// For totals with nothing to reduce, if their types allow. Its outputs are the elements and then the totals. Its
  /// inputs are one for each total, which is its view if it adds, and then the map's.
  const map_code<On>* unreduced = nullptr;
};

template <class On>
struct group_code;

template <>
struct group_code<gpu> {
  const void* kernel;
  job_bytes job;
};

template <>
struct group_code<host> : map_code<host> {};

/// The kernels that take one pass. A call's types may have none, and the host has none.
struct one_pass_code {
  resident_kernels kernels{};
  const void* lengthwise = nullptr;
  const void* crosswise = nullptr;
  const void* with_attic = nullptr;
  const void* seats = nullptr;
  rows_kernels row_kernels{};
  const void* rows = nullptr;
  rows_kernels ragged_kernels{};
  const void* ragged_rows = nullptr;
  box_kernels boxed{};
  const void* boxes = nullptr;
  const void* cells = nullptr;  ///< it takes only the start of the job
  job_bytes job;
};

/// How many operands of each kind a `normalize` has. They come in this order.
struct normalize_counts {
  std::size_t group_outputs, group_inputs, outputs, summed, more;
  std::size_t totals = 0;  ///< views
  /// No element is stored, and the totals do not depend on the reducer's result, so that is the one of no elements.
  bool totals_alone = false;

  [[nodiscard]] constexpr std::size_t per_group() const { return group_outputs + group_inputs; }
  [[nodiscard]] constexpr std::size_t per_element() const { return outputs + summed + more; }
  [[nodiscard]] constexpr bool has_last_step() const { return outputs + totals > 0; }
};

/// What binding needs to know of a `normalize`, beside its operands.
struct normalize_form {
  normalize_counts counts;
  const axes& reduced;
  bool needs_elements;
  std::span<const total_facts> totals{};
};

template <class On>
struct normalize_code {
  std::int64_t coefficient_bytes;
  std::int64_t coefficient_alignment;
  reduce_code<On> first_pass;  ///< its outputs are an array of coefficients, and then the per-group operands
  /// One of these two, by whether there are totals. Its inputs are that array, and then those of the element functor.
  map_code<On> second_pass{};
  reducing_code<On> reducing_pass{};
  one_pass_code one_pass{};
};

// --- the calls. Their operands are the outputs, and then the inputs.

template <class On>
std::size_t perform_map(const On& on, const request& wanted, std::span<operand> operands, int outputs,
                        const map_code<On>& code);

/// `needs_elements` says that the reducer has no result over nothing.
template <class On>
std::size_t perform_reduce(const On& on, const request& wanted, std::span<operand> operands, int outputs,
                           const axes& reduced, bool needs_elements, const reduce_code<On>& code);

using operand_span = std::span<const operand>;

template <class On>
std::size_t perform_reducing_map(const On& on, const request& wanted, operand_span elements, operand_span inputs,
                                 operand_span totals, const reducing_code<On>& code);

/// The same with one total, whose axes are named as a reduction's are.
template <class On>
std::size_t perform_map_reduce(const On& on, const request& wanted, operand_span elements, operand_span inputs,
                               operand_span totals, const axes& reduced, const reducing_code<On>& code);

/// The outputs have the shape `groups`, unless they are absent.
template <class On>
std::size_t perform_groups(const On& on, const request& wanted, std::span<operand> operands, int outputs,
                           const dims& groups, const group_code<On>& code);

/// The operands come in parts, which follow each other as `normalize_counts` lists them.
template <class On>
std::size_t perform_normalize(const On& on, const request& wanted, std::span<const operand_span> parts,
                              const normalize_form& form, const normalize_code<On>& code);

/// The same with only the kernel for rows. If that cannot take the call, it writes and returns nothing. To measure,
/// it returns the bytes in any case.
std::optional<std::size_t> perform_on_rows(const gpu& on, const request& wanted, std::span<const operand_span> parts,
                                           const normalize_form& form, const one_pass_code& code);

}  // namespace weft::detail
