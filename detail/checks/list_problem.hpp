// A call on lists, with their lengths and shapes checked. It is all that the planner knows of the call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <weft/engine/plan/list_calls.hpp>

#include "../support/short_list.hpp"
#include "problem.hpp"

namespace weft::detail {

struct list_problem {
  problem whole;                       ///< of rank 0. The operand of a list has no memory
  std::span<const erased_list> lists;  ///< for each operand
  std::size_t members = 0;
  std::int64_t elements = 0;
  /// The operands that are lists, but for a map's inputs that repeat an earlier one.
  short_list<std::size_t, max_operands> distinct{};
  /// For each operand that is a list, the place in `distinct` of the one that has its members.
  short_list<std::size_t, max_operands> places{};

  [[nodiscard]] const dims& shape_of(std::size_t member) const { return lists[distinct[0]][member].own->shape; }

  /// One member of an operand, laid along its own shape. An operand that is no list is the same for all.
  [[nodiscard]] operand member_of(std::size_t place, std::size_t member) const;
  /// What an error calls that.
  [[nodiscard]] std::string name_of(std::size_t place, std::size_t member) const;
};

/// Both check that the lists agree in length and shapes, and that other inputs have rank 0. The result refers to
/// `call`'s arrays.
list_problem bind_list_map(const char* op, const list_call& call);
list_problem bind_list_reduce(const char* op, const list_call& call, const axes& reduced, bool needs_elements);

/// Whether two layouts of one shape agree on the stride of each axis that has more than one element.
inline bool have_same_strides(const layout& a, const layout& b) {
  for (std::int64_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.strides[axis] != b.strides[axis] && a.shape[axis] != 1) return false;
  }
  return true;
}

inline bool are_same_view(const member_view& a, const member_view& b) {
  return a.data == b.data && have_same_strides(*a.own, *b.own);
}

/// As `product`, which is written for kernels and takes every rank for the greatest.
inline std::int64_t elements_in(const dims& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

}  // namespace weft::detail
