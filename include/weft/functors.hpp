// The built-in functors. Operands meet under C++'s promotion rules; integers wrap, and NaN propagates.
#pragma once

#include <type_traits>
#include <weft/config.hpp>
#include <weft/engine/values/arithmetic.hpp>
#include <weft/engine/values/choice.hpp>

namespace weft {

struct plus {
  template <class A, class B>
  WEFT_HOST_DEVICE constexpr auto operator()(A a, B b) const {
    using result = decltype(a + b);
    return static_cast<result>(detail::wrapping<result>(a) + detail::wrapping<result>(b));
  }
};

struct minus {
  template <class A, class B>
  WEFT_HOST_DEVICE constexpr auto operator()(A a, B b) const {
    using result = decltype(a - b);
    return static_cast<result>(detail::wrapping<result>(a) - detail::wrapping<result>(b));
  }
};

struct multiplies {
  template <class A, class B>
  WEFT_HOST_DEVICE constexpr auto operator()(A a, B b) const {
    using result = decltype(a * b);
    return static_cast<result>(detail::wrapping<result>(a) * detail::wrapping<result>(b));
  }
};

/// Integer division truncates and never traps: x / 0 is 0, and the lowest value over -1 is itself.
struct divides {
  template <class A, class B>
  WEFT_HOST_DEVICE constexpr auto operator()(A a, B b) const {
    using result = decltype(a / b);
    if constexpr (std::is_integral_v<result>) {
      const auto divisor = static_cast<result>(b);
      if (divisor == 0) return result{0};
      if (std::is_signed_v<result> && divisor == static_cast<result>(-1)) return minus{}(result{0}, a);
      return static_cast<result>(a) / divisor;
    } else {
      return detail::wrapping<result>(a) / detail::wrapping<result>(b);
    }
  }
};

struct minimum {
  template <class A, class B, class Result = std::common_type_t<A, B>>
  WEFT_HOST_DEVICE constexpr Result operator()(A a, B b) const {
    const auto first = static_cast<Result>(a);
    const auto second = static_cast<Result>(b);
    if constexpr (detail::has_derivatives<Result>) {
      return extreme_of<false>(first, second);
    } else {
      return second < first || detail::is_nan(second) ? second : first;
    }
  }
};

struct maximum {
  template <class A, class B, class Result = std::common_type_t<A, B>>
  WEFT_HOST_DEVICE constexpr Result operator()(A a, B b) const {
    const auto first = static_cast<Result>(a);
    const auto second = static_cast<Result>(b);
    if constexpr (detail::has_derivatives<Result>) {
      return extreme_of<true>(first, second);
    } else {
      return first < second || detail::is_nan(second) ? second : first;
    }
  }
};

struct relu {
  template <class T>
  WEFT_HOST_DEVICE constexpr T operator()(T x) const {
    if constexpr (detail::has_derivatives<T>) {
      return x <= 0 ? T{0} : x;  // At 0 it has no slope, where a maximum has half.
    } else {
      return maximum{}(T{0}, x);
    }
  }
};

/// A functor that is number `which` of these named functors, which return one type. They share an op's kernels, so
/// each adds little to the build, and those branch once for a vector. A number out of range throws `weft::error`.
template <class... Fs>
auto choose(int which, const Fs&... each) {
  return detail::make_choice(std::make_integer_sequence<int, sizeof...(Fs)>{}, which, each...);
}

}  // namespace weft
