// Makes the erased half of each argument.
#include <weft/engine/core/operand.hpp>
#include <weft/engine/values/choice.hpp>

#include "../support/message.hpp"

namespace weft::detail {

operand memory_operand(operand_kind kind, const void* data, const layout& own, std::int64_t size,
                       std::int64_t alignment, std::int64_t axis) {
  return {.kind = kind, .data = data, .element_size = size, .alignment = alignment, .own = own, .axis = axis};
}

operand computed_operand(operand_kind kind, std::int64_t axis) {
  // The ordinal is not among the caller's inputs, so it must not take one of their numbers.
  return {.kind = kind, .axis = axis, .name = kind == operand_kind::ordinal ? "position" : nullptr};
}

operand constants_along(std::int64_t axis, std::int64_t count) {
  return {.kind = operand_kind::constants, .own = {{count}, {1}}, .axis = axis};
}

std::int64_t converted_size(dtype type, dtype real) {
  if (type == dtype::float16 || type == dtype::bfloat16) return 2;
  if (type != real) fail_dtype("read_as or write_as", type, {real, dtype::float16, dtype::bfloat16});
  return real == dtype::float64 ? 8 : 4;
}

int checked_case(int which, int count) {
  if (which >= 0 && which < count) return which;
  fail(error_code::invalid_argument, "choose", "which is ", which, ", but there are ", count, " functors");
}

}  // namespace weft::detail
