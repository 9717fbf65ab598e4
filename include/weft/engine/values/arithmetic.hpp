// What the built-in functors share.
#pragma once

#include <type_traits>
#include <weft/config.hpp>

namespace weft::detail {

/// Whether it is one of the dual numbers on which `gradient` calls a functor.
template <class T>
inline constexpr bool has_derivatives = false;

/// Gives integer arithmetic the unsigned type of its result, so that overflow wraps. Other types pass as they are.
template <class Result, class T>
WEFT_HOST_DEVICE constexpr auto wrapping(T value) {
  if constexpr (std::is_integral_v<Result>) {
    return static_cast<std::make_unsigned_t<Result>>(value);
  } else if constexpr (std::is_arithmetic_v<Result> && std::is_arithmetic_v<T>) {
    return static_cast<Result>(value);
  } else {
    return value;
  }
}

template <class T>
WEFT_HOST_DEVICE constexpr bool is_nan([[maybe_unused]] T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value != value;  // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

}  // namespace weft::detail
