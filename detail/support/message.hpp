// The wording of errors and plans.
#pragma once

#include <cstdint>
#include <string>
#include <weft/dims.hpp>
#include <weft/dtype.hpp>
#include <weft/engine/core/operand.hpp>

namespace weft::detail {

inline std::string to_text(const char* words) { return words; }
inline std::string to_text(const std::string& words) { return words; }

template <integer T>
std::string to_text(T number) {
  return std::to_string(number);
}

std::string to_text(double number);
std::string to_text(const dims& values);
std::string to_text(dtype type);
std::string to_text(const operand& named);

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  ((result += to_text(parts)), ...);
  return result;
}

/// Throws "weft::<op>: <parts>".
template <class... Parts>
[[noreturn]] void fail(error_code code, const char* op, const Parts&... parts) {
  throw error(code, text("weft::", op, ": ", parts...));
}

}  // namespace weft::detail
