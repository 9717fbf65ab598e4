// A call's operands, checked and laid along its shape. It is all that the planner knows of the call.
#pragma once

#include <cstdint>
#include <span>
#include <weft/engine/plan/calls.hpp>

namespace weft::detail {

struct problem {
  const char* op;
  std::span<const operand> operands;  ///< the outputs, then the inputs
  int outputs;
  dims shape;
  unsigned reduced;              ///< a bit for each reduced axis
  bool follows_a_sweep = false;  ///< as in a `request`

  [[nodiscard]] bool reduces(std::int64_t axis) const { return ((reduced >> axis) & 1U) != 0; }
};

inline std::uint64_t address_of(const operand& of) { return reinterpret_cast<std::uint64_t>(of.data); }

/// 1 if the second begins one element after the first, -1 if it begins one before, and else 0.
inline int elements_between(const operand& first, const operand& second) {
  const auto size = static_cast<std::uint64_t>(first.element_size);
  return int{address_of(second) - address_of(first) == size} - int{address_of(first) - address_of(second) == size};
}

/// Checks the operands' shapes and broadcasts them to `shape`, which the outputs must have. The result refers to
/// `operands`.
problem bind_map(const char* op, std::span<operand> operands, int outputs, const dims& shape);

/// Broadcasts the inputs against each other, and checks the axes and the outputs' shapes. An input that is marked as
/// written is an output with the inputs' shape.
problem bind_reduce(const char* op, std::span<operand> operands, int outputs, const axes& reduced, bool needs_elements);

/// The operands are `elements` outputs, the inputs, and the views of `totals`. With no such output, the inputs
/// broadcast against each other.
problem bind_reducing_map(const char* op, std::span<operand> operands, std::size_t elements,
                          std::span<const total_facts> totals);

/// Broadcasts the inputs to the outputs' shape, or with no outputs against each other, and lays the per-group operands
/// along the kept axes. The problem's `outputs` are the per-group operands.
problem bind_normalize(const char* op, std::span<operand> operands, const normalize_form& form);

std::size_t views_of(std::span<const total_facts> totals);

/// A bit for each axis of more than one element along which a total's view broadcasts.
unsigned axes_reduced_by(const problem& work, const operand& total);

/// The position that `argmin` and `argmax` take.
operand ordinal_in(const problem& work);

}  // namespace weft::detail
