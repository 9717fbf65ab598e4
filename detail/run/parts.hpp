// What the verbs share, and what a normalize in two passes takes from the other two.
#pragma once

#include <span>
#include <string>
#include <weft/engine/plan/tiling.hpp>

#include "../checks/memory_checks.hpp"
#include "remembered.hpp"

namespace weft::detail {

using operand_list = short_list<operand, max_operands + 1>;

inline operand_list concatenated(std::span<const operand_span> parts) {
  operand_list operands;
  for (const operand_span part : parts) {
    for (const operand& one : part) operands.push_back(one);
  }
  return operands;
}

/// Checks the memory behind bound operands if the request asks for that. To measure, it forgets their addresses.
template <class On>
void check_for(const On& on, const request& wanted, std::span<operand> operands) {
  if (wanted.checks_memory()) check_memory(on, wanted.op, operands);
  if (wanted.aim != purpose::measure) return;
  for (operand& one : operands) one.data = nullptr;
}

/// The members of a `tile_operand` that are addresses.
inline constexpr std::initializer_list<std::size_t> tile_addresses = {
    offsetof(tile_operand, base), offsetof(tile_operand, copy.lowest), offsetof(tile_operand, copy.first_inner_origin)};

/// CUDA loads a kernel at its first use, which may fail. An op with several launches does that before it writes.
void load_kernels(const char* op, std::initializer_list<const void*> kernels);

// If `explanation` is set, these two put the plan there.

shared_schedule schedule_map(const gpu& on, const problem& work, const map_code<gpu>& code,
                             std::string* explanation = nullptr);

/// It loads all the reduction's kernels.
shared_schedule schedule_reduce(const gpu& on, const problem& work, const reduce_code<gpu>& code,
                                std::string* explanation = nullptr);

}  // namespace weft::detail
