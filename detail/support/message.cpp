#include "message.hpp"

#include <array>
#include <charconv>
#include <weft/view.hpp>

#include "dtypes.hpp"

namespace weft::detail {

std::string to_text(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

std::string to_text(const dims& values) {
  std::string list;
  for (const std::int64_t value : values) list += text(list.empty() ? "" : ", ", value);
  return text("(", list, ")");
}

std::string to_text(dtype type) {
  return is_known(type) ? all_dtypes[static_cast<std::size_t>(type)].name
                        : text("unknown (", static_cast<int>(type), ")");
}

std::string to_text(const operand& named) {
  const char* const name = named.name == nullptr ? "input" : named.name;
  return named.number < 0 ? text(name) : text(name, " ", named.number);
}

void fail_too_many_axes() { fail(error_code::bad_shape, "dims", "more than ", max_rank, " axes"); }

void fail_axis(const char* op, std::int64_t axis, std::int64_t rank) {
  fail(error_code::invalid_argument, op, "axis ", axis, " is out of range for rank ", rank);
}

void fail_position(const dims& position, const dims& shape) {
  fail(error_code::invalid_argument, "view", "position ", position, " is outside shape ", shape);
}

void fail_absent_view() { fail(error_code::missing_argument, "any_view::as", "the view is absent"); }

void fail_dtype(const char* op, dtype found, std::initializer_list<dtype> accepted) {
  std::string list;
  for (const dtype type : accepted) list += text(list.empty() ? "" : " or ", type);
  fail(error_code::bad_dtype, op, "the dtype is ", found, ", not ", list);
}

}  // namespace weft::detail
