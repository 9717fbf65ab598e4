// An op's operands with their types erased, and the checks on them. It is all that the planner knows of a call.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <weft/engine/layout.hpp>
#include <weft/executor.hpp>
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
  rank,        ///< the same, for `argmin` and `argmax`
  scalar,      ///< a value that the kernel gets as a parameter
};

/// An output may replace only an input of its own role, since the others are read at another time.
enum class operand_role : std::uint8_t { per_element, per_group, parameter, scratch };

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
  operand_role role = operand_role::per_element;
  dims strides{};  ///< along the axes of the op's shape, in elements; `bind_map` or `bind_reduce` sets them

  [[nodiscard]] bool in_memory() const { return broadcasts() || kind == operand_kind::along; }
  [[nodiscard]] bool broadcasts() const { return kind == operand_kind::tensor || kind == operand_kind::lookup; }
};

struct problem {
  const char* op;
  std::span<const operand> operands;  ///< the outputs, then the inputs
  int outputs;
  dims shape;
  unsigned reduced;              ///< a bit for each reduced axis
  bool follows_a_sweep = false;  ///< its inputs were just read from start to end, so their ends are in the L2

  [[nodiscard]] bool reduces(std::int64_t axis) const { return ((reduced >> axis) & 1U) != 0; }
};

/// Checks the operands' shapes and broadcasts them to the outputs'. The result refers to `operands`.
problem bind_map(const char* op, std::span<operand> operands, int outputs);

/// Broadcasts the inputs against each other, and checks the axes and the outputs' shapes. An input that is marked as
/// written is an output with the inputs' shape.
problem bind_reduce(const char* op, std::span<operand> operands, int outputs, const axes& reduced, bool needs_elements);

/// How many operands of each kind a `normalize` has. They come in this order.
struct normalize_counts {
  std::size_t group_outputs, group_inputs, outputs, summed, more;

  [[nodiscard]] constexpr std::size_t per_group() const { return group_outputs + group_inputs; }
};

/// Broadcasts the inputs to the outputs' shape, and lays the per-group operands along the kept axes. The problem's
/// `outputs` are the per-group operands.
problem bind_normalize(const char* op, std::span<operand> operands, const normalize_counts& counts, const axes& reduced,
                       bool needs_elements);

/// The size of an element that is converted to or from `real`. Any dtype but that, fp16 and bf16 is an error.
std::int64_t converted_size(dtype type, dtype real);

/// An op that is built from several stages checks its memory once, and its stages only their shapes.
enum class checks : bool { shapes_only, all };

/// Refuses null, misaligned and unreachable memory, spans that overflow, and outputs that overlap anything other than
/// an identical input. The caller's scratch memory counts as an output.
void check_memory(const host& on, const char* op, std::span<const operand> operands);
void check_memory(const gpu& on, const char* op, std::span<const operand> operands);

/// The host executor has one way to run each op, so its plan is the problem itself.
std::string explain_host(const problem& work);

}  // namespace weft::detail
