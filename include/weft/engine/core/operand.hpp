// A call with its types erased: all that the compiled layer knows of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <weft/engine/values/layout.hpp>
#include <weft/operands.hpp>

namespace weft::detail {

enum class operand_kind : std::uint8_t {
  tensor,      ///< a view
  lookup,      ///< a small view, which is read where it is needed
  along,       ///< a rank-1 view laid along `axis`
  coordinate,  ///< the position along `axis`
  constants,   ///< the same, into a list of values that the kernel gets as a parameter
  flat,        ///< the row-major position in the op's shape
  position,    ///< the row-major position within the reduced axes
  ordinal,     ///< the same, for `argmin` and `argmax`
  scalar,      ///< a value that the kernel gets as a parameter
  bits,        ///< the number of each element's bit in a `bit_array`
  taken,       ///< the number of each element among those of a `take`
};

/// An output may replace only an input of its own role, since the others are read at another time.
enum class operand_role : std::uint8_t { per_element, per_group, total, parameter, scratch };

/// One of the two views behind a `take`, laid along the shape of both.
struct taken_view {
  const void* data = nullptr;
  std::int64_t element_size = 1;
  std::int64_t alignment = 1;
  dims strides{};
};

/// The operand's `axis` is the one that the indices choose along.
struct taken_views {
  taken_view table, indices;
  std::int64_t extent = 0;  ///< these two of the table along that axis
  std::int64_t stride = 0;
};

struct operand {
  operand_kind kind = operand_kind::scalar;
  const void* data = nullptr;
  std::int64_t element_size = 1;
  std::int64_t alignment = 1;
  layout own{};  ///< as the caller gave it
  std::int64_t axis = 0;
  const char* name = nullptr;  ///< with `number`, unless that is negative, what an error calls it
  int number = -1;
  bool written = false;
  bool discarded = false;  ///< an output whose values are computed, but not stored by this pass
  operand_role role = operand_role::per_element;
  dims strides{};  ///< along the axes of the op's shape, in elements; binding sets them
  taken_views behind{};

  [[nodiscard]] bool in_memory() const {
    return kind == operand_kind::tensor || kind == operand_kind::lookup || kind == operand_kind::along;
  }
  /// Whether it is memory that a kernel streams through, a vector at a time.
  [[nodiscard]] bool streams() const { return kind == operand_kind::tensor || kind == operand_kind::bits; }
  [[nodiscard]] bool broadcasts() const {
    return kind == operand_kind::tensor || kind == operand_kind::lookup || kind == operand_kind::taken;
  }
};

/// What is known of an output that reduces. Its views are operands that follow each other.
struct total_facts {
  std::size_t views;
  bool needs_elements;
  bool adds;  ///< to its one view
};

/// Of one call. A kernel for tiles has room in its parameters for fewer.
inline constexpr std::size_t max_operands = 72;

// These are compiled, since a file would otherwise hold a copy of them for each operand.

operand memory_operand(operand_kind kind, const void* data, const layout& own, std::int64_t size,
                       std::int64_t alignment, std::int64_t axis = 0);
operand computed_operand(operand_kind kind, std::int64_t axis = 0);
operand constants_along(std::int64_t axis, std::int64_t count);

/// The size of an element that is converted to or from `real`. Any dtype but that, fp16 and bf16 is an error.
std::int64_t converted_size(dtype type, dtype real);

/// How far a call goes.
enum class purpose : std::uint8_t {
  measure,      ///< checks all but the memory, loads every kernel that a run may launch, and finds the scratch bytes
  check,        ///< makes every check, and writes nothing
  run,          ///< makes every check, and runs
  run_checked,  ///< runs, as one part of an op that has checked the memory of all its parts
};

/// What is wanted of a call. Each returns the scratch bytes that it uses, if the purpose is to measure.
struct request {
  const char* op;  ///< as errors name it
  purpose aim = purpose::run;
  std::string* explanation = nullptr;  ///< if set, a check puts the plan there
  bool follows_a_sweep = false;        ///< the inputs were just read from start to end, so their ends are in the L2

  [[nodiscard]] bool runs() const { return aim == purpose::run || aim == purpose::run_checked; }
  [[nodiscard]] bool checks_memory() const { return aim == purpose::run || aim == purpose::check; }
};

/// Scratch memory starts on this boundary, and the arrays within it are laid out in multiples of it.
inline constexpr std::size_t scratch_alignment = 256;

constexpr std::size_t aligned_scratch(std::size_t bytes) {
  return (bytes + scratch_alignment - 1) / scratch_alignment * scratch_alignment;
}

/// What a caller must provide, at any alignment, for an op that uses `bytes`.
constexpr std::size_t scratch_to_provide(std::size_t bytes) { return bytes == 0 ? 0 : bytes + scratch_alignment - 1; }

}  // namespace weft::detail
