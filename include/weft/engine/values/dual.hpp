// Dual numbers: a value with its partial derivatives, and their arithmetic and comparisons.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <weft/config.hpp>
#include <weft/engine/values/arithmetic.hpp>

namespace weft::detail {

// A namespace of their own, so that only argument-dependent lookup finds an `exp` or a `max` of dual numbers.
namespace duals {

/// The derivative by one input. It is *absent* where the value does not depend on that input. That differs from 0,
/// since it stays absent when it meets an infinite or NaN slope.
///
/// All of a functor's inputs must have one type, so the type cannot say which are absent. But `present` starts as a
/// constant, and so once the functor is inlined, the compiler drops both the flags and the absent partials' arithmetic.
template <class Real>
struct partial {
  Real rate = -Real{0};  ///< If it is absent, this is the one zero that a compiler may drop from a sum.
  bool present = false;

  [[nodiscard]] WEFT_HOST_DEVICE constexpr partial times(Real slope) const {
    return {present ? rate * slope : -Real{0}, present};
  }
  [[nodiscard]] WEFT_HOST_DEVICE constexpr partial plus(partial other) const {
    return {rate + other.rate, present || other.present};
  }
};

template <class Real, int Count>
struct dual {
  using real = Real;
  static constexpr int count = Count;

  Real value{};
  partial<Real> by[Count]{};

  constexpr dual() = default;

  /// A constant.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  WEFT_HOST_DEVICE constexpr dual(Number constant) : value(static_cast<Real>(constant)) {}

  /// An integer has no derivative to lose.
  template <class Integer>
    requires std::is_integral_v<Integer>
  WEFT_HOST_DEVICE constexpr explicit operator Integer() const {
    return static_cast<Integer>(value);
  }

  /// Every function of `<cmath>` has an overload for long double, and so one that would lose the derivative ends here,
  /// with one message. A conversion to float or double would make `x < 0 ? 0.0F : x` ambiguous.
  template <class Wide>
    requires std::is_same_v<Wide, long double>
  WEFT_HOST_DEVICE operator Wide() const {
    static_assert(sizeof(Wide) == 0,
                  "weft::gradient: the functor calls a function that has no derivative here, or calls it by a "
                  "qualified name; write exp(x), not std::exp(x)");
    return {};
  }
};

}  // namespace duals

template <class Real, int Count>
inline constexpr bool has_derivatives<duals::dual<Real, Count>> = true;

namespace duals {

template <class T>
concept dual_number = has_derivatives<T>;

/// Two dual numbers of one type, or a dual number and a plain one in either order. Functions take those by value,
/// since device code cannot refer to a host's constant.
template <class A, class B>
concept dual_pair = (dual_number<A> && (std::is_same_v<A, B> || std::is_arithmetic_v<B>)) ||
                    (std::is_arithmetic_v<A> && dual_number<B>);

template <class A, class B>
  requires dual_pair<A, B>
using dual_of = std::conditional_t<dual_number<A>, A, B>;

/// A plain number keeps its type, so that a comparison comes out as it does in the forward.
template <class T>
WEFT_HOST_DEVICE constexpr auto value_of(const T& x) {
  if constexpr (dual_number<T>) {
    return x.value;
  } else {
    return x;
  }
}

/// The chain rule: the result of a function of `x` that has this value and slope there.
template <dual_number D>
WEFT_HOST_DEVICE constexpr D chain(typename D::real value, const D& x, typename D::real slope) {
  D result(value);
  WEFT_DETAIL_UNROLL
  for (int i = 0; i < D::count; ++i) result.by[i] = x.by[i].times(slope);
  return result;
}

template <dual_number D>
WEFT_HOST_DEVICE constexpr D chain(typename D::real value, const D& x, typename D::real x_slope, const D& y,
                                   typename D::real y_slope) {
  D result(value);
  WEFT_DETAIL_UNROLL
  for (int i = 0; i < D::count; ++i) result.by[i] = x.by[i].times(x_slope).plus(y.by[i].times(y_slope));
  return result;
}

/// For slopes, which need not be rounded correctly. On the GPU it is within an ulp, and has no slow path to call.
template <class Real>
WEFT_HOST_DEVICE Real reciprocal(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    asm("rcp.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
#endif
  return 1 / x;
}

/// x / y, given the `reciprocal` of y. The GPU's division branches for each element, which keeps those of a vector from
/// overlapping. One correction gives the same bits but for about one pair in millions, and an exact quotient always.
template <class Real>
WEFT_HOST_DEVICE Real quotient_of(Real x, Real y, [[maybe_unused]] Real inverse) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    const float rough = __fmul_rn(x, inverse);
    const float corrected = fmaf(fmaf(-y, rough, x), inverse, rough);
    return fabsf(corrected) > 0 ? corrected : rough;  // The correction spoils an infinity, and a zero's sign.
  }
#endif
  return x / y;
}

template <dual_number D>
WEFT_HOST_DEVICE constexpr D operator+(const D& x) {
  return x;
}

template <dual_number D>
WEFT_HOST_DEVICE constexpr D operator-(const D& x) {
  return chain(-x.value, x, -1);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE constexpr D operator+(A a, B b) {
  const D x = a;
  const D y = b;
  return chain(x.value + y.value, x, 1, y, 1);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE constexpr D operator-(A a, B b) {
  const D x = a;
  const D y = b;
  return chain(x.value - y.value, x, 1, y, -1);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE constexpr D operator*(A a, B b) {
  const D x = a;
  const D y = b;
  return chain(x.value * y.value, x, y.value, y, x.value);
}

template <class Real>
inline constexpr Real infinity = std::numeric_limits<Real>::infinity();

/// It is (dx - quotient * dy) / y, and in that order, since quotient / y underflows long before the derivative does.
template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D operator/(A a, B b) {
  using real = typename D::real;
  const D x = a;
  D y = b;
  const real inverse = dual_number<B> ? reciprocal(y.value) : 1 / y.value;  // The compiler can work out a constant's.
  const real quotient = quotient_of(x.value, y.value, inverse);
  // Far into the tail of 1 / (1 + exp(-x)), the divisor's partials overflow where the quotient has long been flat.
  const bool flat = quotient * inverse == 0;
  WEFT_DETAIL_UNROLL
  for (partial<real>& one : y.by) {
    const bool overflowed = std::fabs(one.rate) == infinity<real>;
    one.rate = flat && overflowed ? 0 : one.rate;
  }
  return chain(quotient, chain(0, x, 1, y, -quotient), inverse);
}

template <dual_number D, dual_pair<D> B>
WEFT_HOST_DEVICE constexpr D& operator+=(D& a, B b) {
  return a = a + b;
}

template <dual_number D, dual_pair<D> B>
WEFT_HOST_DEVICE constexpr D& operator-=(D& a, B b) {
  return a = a - b;
}

template <dual_number D, dual_pair<D> B>
WEFT_HOST_DEVICE constexpr D& operator*=(D& a, B b) {
  return a = a * b;
}

template <dual_number D, dual_pair<D> B>
WEFT_HOST_DEVICE D& operator/=(D& a, B b) {
  return a = a / b;
}

/// The type in which C++ would compare the values.
template <class A, class B>
  requires dual_pair<A, B>
using compared = std::common_type_t<decltype(value_of(A{})), decltype(value_of(B{}))>;

template <class A, class B, class C = compared<A, B>>
WEFT_HOST_DEVICE constexpr bool operator==(A a, B b) {
  return static_cast<C>(value_of(a)) == static_cast<C>(value_of(b));
}

template <class A, class B, class C = compared<A, B>>
WEFT_HOST_DEVICE constexpr bool operator!=(A a, B b) {
  return static_cast<C>(value_of(a)) != static_cast<C>(value_of(b));
}

template <class A, class B, class C = compared<A, B>>
WEFT_HOST_DEVICE constexpr bool operator<(A a, B b) {
  return static_cast<C>(value_of(a)) < static_cast<C>(value_of(b));
}

template <class A, class B, class C = compared<A, B>>
WEFT_HOST_DEVICE constexpr bool operator<=(A a, B b) {
  return static_cast<C>(value_of(a)) <= static_cast<C>(value_of(b));
}

template <class A, dual_pair<A> B>
WEFT_HOST_DEVICE constexpr bool operator>(A a, B b) {
  return b < a;
}

template <class A, dual_pair<A> B>
WEFT_HOST_DEVICE constexpr bool operator>=(A a, B b) {
  return b <= a;
}

}  // namespace duals
}  // namespace weft::detail

// NOLINTBEGIN(bugprone-std-namespace-modification): the standard allows these for a program's own types
/// The limits are those of the value, and are plain numbers. Without this a functor's epsilon would be 0, in silence.
template <class Real, int Count>
struct std::numeric_limits<weft::detail::duals::dual<Real, Count>> : std::numeric_limits<Real> {};
// NOLINTEND(bugprone-std-namespace-modification)
