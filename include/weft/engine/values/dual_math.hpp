// The functions of <cmath> on dual numbers. Where one has no derivative, it takes the one that PyTorch does.
#pragma once

#include <cmath>
#include <numbers>
#include <type_traits>
#include <weft/engine/values/arithmetic.hpp>
#include <weft/engine/values/dual.hpp>

namespace weft::detail::duals {

template <class Real>
WEFT_HOST_DEVICE Real reciprocal_root(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    return ::rsqrtf(x);
  } else {
    return ::rsqrt(x);
  }
#else
  return 1 / std::sqrt(x);
#endif
}

template <class Real>
WEFT_HOST_DEVICE Real erf_slope(Real x) {
  return 2 * std::numbers::inv_sqrtpi_v<Real> * std::exp(-x * x);
}

// Smooth functions of one number.

template <dual_number D>
WEFT_HOST_DEVICE D exp(const D& x) {
  const auto y = std::exp(x.value);
  return chain(y, x, y);
}

template <dual_number D>
WEFT_HOST_DEVICE D exp2(const D& x) {
  const auto y = std::exp2(x.value);
  return chain(y, x, y * std::numbers::ln2_v<typename D::real>);
}

/// The slope is not the value plus 1, which cancels for a negative x.
template <dual_number D>
WEFT_HOST_DEVICE D expm1(const D& x) {
  return chain(std::expm1(x.value), x, std::exp(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D log(const D& x) {
  return chain(std::log(x.value), x, reciprocal(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D log2(const D& x) {
  return chain(std::log2(x.value), x, reciprocal(x.value) * std::numbers::log2e_v<typename D::real>);
}

template <dual_number D>
WEFT_HOST_DEVICE D log10(const D& x) {
  return chain(std::log10(x.value), x, reciprocal(x.value) * std::numbers::log10e_v<typename D::real>);
}

template <dual_number D>
WEFT_HOST_DEVICE D log1p(const D& x) {
  return chain(std::log1p(x.value), x, reciprocal(1 + x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D sqrt(const D& x) {
  const auto y = std::sqrt(x.value);
  return chain(y, x, reciprocal(2 * y));
}

template <dual_number D>
WEFT_HOST_DEVICE D cbrt(const D& x) {
  const auto y = std::cbrt(x.value);
  return chain(y, x, reciprocal(3 * y * y));
}

template <dual_number D>
WEFT_HOST_DEVICE D sin(const D& x) {
  return chain(std::sin(x.value), x, std::cos(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D cos(const D& x) {
  return chain(std::cos(x.value), x, -std::sin(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D tan(const D& x) {
  const auto y = std::tan(x.value);
  return chain(y, x, 1 + y * y);
}

template <dual_number D>
WEFT_HOST_DEVICE D asin(const D& x) {
  return chain(std::asin(x.value), x, reciprocal_root((1 - x.value) * (1 + x.value)));
}

template <dual_number D>
WEFT_HOST_DEVICE D acos(const D& x) {
  return chain(std::acos(x.value), x, -reciprocal_root((1 - x.value) * (1 + x.value)));
}

template <dual_number D>
WEFT_HOST_DEVICE D atan(const D& x) {
  return chain(std::atan(x.value), x, reciprocal(1 + x.value * x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D sinh(const D& x) {
  return chain(std::sinh(x.value), x, std::cosh(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D cosh(const D& x) {
  return chain(std::cosh(x.value), x, std::sinh(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D tanh(const D& x) {
  const auto y = std::tanh(x.value);
  return chain(y, x, 1 - y * y);
}

template <dual_number D>
WEFT_HOST_DEVICE D asinh(const D& x) {
  return chain(std::asinh(x.value), x, reciprocal_root(x.value * x.value + 1));
}

template <dual_number D>
WEFT_HOST_DEVICE D acosh(const D& x) {
  return chain(std::acosh(x.value), x, reciprocal_root((x.value - 1) * (x.value + 1)));
}

template <dual_number D>
WEFT_HOST_DEVICE D atanh(const D& x) {
  return chain(std::atanh(x.value), x, reciprocal((1 - x.value) * (1 + x.value)));
}

template <dual_number D>
WEFT_HOST_DEVICE D erf(const D& x) {
  return chain(std::erf(x.value), x, erf_slope(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D erfc(const D& x) {
  return chain(std::erfc(x.value), x, -erf_slope(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D rsqrt(const D& x) {
  const auto y = reciprocal_root(x.value);
  return chain(y, x, -y * y * y / 2);
}

template <dual_number D>
WEFT_HOST_DEVICE D ldexp(const D& x, int exponent) {
  return chain(std::ldexp(x.value, exponent), x, std::ldexp(typename D::real{1}, exponent));
}

// These two would need the digamma function.

template <dual_number D>
WEFT_HOST_DEVICE D lgamma(const D& x) {
  static_assert(!dual_number<D>, "weft::gradient: lgamma has no derivative here");
  return x;
}

template <dual_number D>
WEFT_HOST_DEVICE D tgamma(const D& x) {
  static_assert(!dual_number<D>, "weft::gradient: tgamma has no derivative here");
  return x;
}

// Steps, which are constants, and tests.

template <dual_number D>
WEFT_HOST_DEVICE D floor(const D& x) {
  return std::floor(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE D ceil(const D& x) {
  return std::ceil(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE D trunc(const D& x) {
  return std::trunc(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE D round(const D& x) {
  return std::round(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE D rint(const D& x) {
  return std::rint(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE D nearbyint(const D& x) {
  return std::nearbyint(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE bool isnan(const D& x) {
  return std::isnan(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE bool isinf(const D& x) {
  return std::isinf(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE bool isfinite(const D& x) {
  return std::isfinite(x.value);
}

template <dual_number D>
WEFT_HOST_DEVICE bool signbit(const D& x) {
  return std::signbit(x.value);
}

// Functions of several numbers, of which any may be plain.

/// The slope of pow by its base. The compiler does not work out small powers, even where it knows the exponent.
template <class Real>
WEFT_HOST_DEVICE Real power_slope(Real base, Real exponent) {
  if (exponent == 0) return 0;
  if (exponent == 2) return 2 * base;
  if (exponent == 3) return 3 * base * base;
  return exponent * std::pow(base, exponent - 1);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D pow(A a, B b) {
  const D x = a;
  const D y = b;
  const auto power = std::pow(x.value, y.value);
  const bool flat = x.value == 0 && y.value >= 0;
  return chain(power, x, power_slope(x.value, y.value), y, flat ? 0 : power * std::log(x.value));
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D hypot(A a, B b) {
  const D x = a;
  const D y = b;
  const auto length = std::hypot(x.value, y.value);
  return chain(length, x, x.value / length, y, y.value / length);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D atan2(A a, B b) {
  const D x = a;
  const D y = b;
  const auto square = x.value * x.value + y.value * y.value;
  const auto scale = square == 0 ? 0 : reciprocal(square);
  return chain(std::atan2(x.value, y.value), x, y.value * scale, y, -x.value * scale);
}

/// `rest` is what is left of `x` after a whole number of `y`. That number comes from it, since x / y may round up to
/// the next.
template <dual_number D>
WEFT_HOST_DEVICE D left_over(typename D::real rest, const D& x, const D& y) {
  return chain(rest, x, 1, y, std::rint((rest - x.value) / y.value));
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D fmod(A a, B b) {
  const D x = a;
  const D y = b;
  return left_over(std::fmod(x.value, y.value), x, y);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D remainder(A a, B b) {
  const D x = a;
  const D y = b;
  return left_over(std::remainder(x.value, y.value), x, y);
}

template <class A, class B, class C>
  requires dual_pair<A, B> || dual_pair<B, C>
WEFT_HOST_DEVICE auto fma(A a, B b, C c) {
  using number = std::conditional_t<dual_number<A>, A, std::conditional_t<dual_number<B>, B, C>>;
  const number x = a;
  const number y = b;
  const number z = c;
  number result = x * y + z;
  result.value = std::fma(x.value, y.value, z.value);
  return result;
}

// Functions with kinks.

/// It is 0 for a zero and for NaN.
template <class Real>
WEFT_HOST_DEVICE Real sign_of(Real x) {
  return x > 0 ? Real{1} : x < 0 ? Real{-1} : Real{0};
}

template <dual_number D>
WEFT_HOST_DEVICE D fabs(const D& x) {
  return chain(std::fabs(x.value), x, sign_of(x.value));
}

template <dual_number D>
WEFT_HOST_DEVICE D abs(const D& x) {
  return fabs(x);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D copysign(A a, B b) {
  const D x = a;
  const D y = b;
  return chain(std::copysign(x.value, y.value), x, sign_of(x.value) * std::copysign(typename D::real{1}, y.value));
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D fdim(A a, B b) {
  const D x = a;
  const D y = b;
  return x.value <= y.value ? D{} : x - y;
}

/// A tie goes to the first.
template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D fmax(A a, B b) {
  const D x = a;
  const D y = b;
  return x.value >= y.value || is_nan(y.value) ? x : y;
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D fmin(A a, B b) {
  const D x = a;
  const D y = b;
  return x.value <= y.value || is_nan(y.value) ? x : y;
}

/// The greater or lesser of two, with NaN if either is. Equals have half of the slope each, and at a NaN both have all.
template <bool Greatest, dual_number D>
WEFT_HOST_DEVICE D extreme_of(const D& x, const D& y) {
  if (x.value < y.value) return Greatest ? y : x;
  if (y.value < x.value) return Greatest ? x : y;
  const auto share = static_cast<typename D::real>(x.value == y.value ? 0.5F : 1.0F);
  return chain(is_nan(y.value) ? y.value : x.value, x, share, y, share);
}

/// CUDA's, which passes over a NaN as fmax does. Equals share the slope, as in PyTorch's max.
template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D max(A a, B b) {
  const D x = a;
  const D y = b;
  return is_nan(x.value) || is_nan(y.value) ? fmax(x, y) : extreme_of<true>(x, y);
}

template <class A, class B, class D = dual_of<A, B>>
WEFT_HOST_DEVICE D min(A a, B b) {
  const D x = a;
  const D y = b;
  return is_nan(x.value) || is_nan(y.value) ? fmin(x, y) : extreme_of<false>(x, y);
}

}  // namespace weft::detail::duals

// NOLINTBEGIN(bugprone-std-namespace-modification): the standard allows these for a program's own types
// `std::numbers::pi_v<T>` and its kin are plain numbers.
#define WEFT_DETAIL_CONSTANT(name) \
  template <class Real, int Count> \
  inline constexpr Real name<weft::detail::duals::dual<Real, Count>> = name<Real>;
namespace std::numbers {
WEFT_DETAIL_CONSTANT(e_v)
WEFT_DETAIL_CONSTANT(log2e_v)
WEFT_DETAIL_CONSTANT(log10e_v)
WEFT_DETAIL_CONSTANT(pi_v)
WEFT_DETAIL_CONSTANT(inv_pi_v)
WEFT_DETAIL_CONSTANT(inv_sqrtpi_v)
WEFT_DETAIL_CONSTANT(ln2_v)
WEFT_DETAIL_CONSTANT(ln10_v)
WEFT_DETAIL_CONSTANT(sqrt2_v)
WEFT_DETAIL_CONSTANT(sqrt3_v)
WEFT_DETAIL_CONSTANT(inv_sqrt3_v)
WEFT_DETAIL_CONSTANT(egamma_v)
WEFT_DETAIL_CONSTANT(phi_v)
}  // namespace std::numbers
#undef WEFT_DETAIL_CONSTANT
// NOLINTEND(bugprone-std-namespace-modification)
