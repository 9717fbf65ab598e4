// The checks on the memory behind an op's operands.
#pragma once

#include <algorithm>
#include <span>
#include <weft/engine/core/operand.hpp>
#include <weft/executor.hpp>

namespace weft::detail {

inline bool has_bytes(const operand& one) {
  return one.in_memory() && std::ranges::find(one.own.shape, 0) == one.own.shape.end();
}

struct byte_range {
  std::int64_t below;  ///< from the lowest byte to the first element
  std::int64_t span;
};

/// For an operand that has bytes. A span over `max_span_bytes` is an error.
byte_range bytes_around(const char* op, const operand& one);

/// Refuses null, misaligned and unreachable memory, spans that overflow, and outputs that overlap anything other than
/// an identical input. The caller's scratch memory counts as an output.
void check_memory(const host& on, const char* op, std::span<const operand> operands);
void check_memory(const gpu& on, const char* op, std::span<const operand> operands);

/// Refuses scratch memory that is null, out of reach, or overlaps an operand. Errors call it `name`.
void check_scratch(const gpu& on, const char* op, const char* name, std::span<const operand> operands);

}  // namespace weft::detail
