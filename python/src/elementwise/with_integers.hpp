// Functions of a float and an integer, which a user's source finds beside those of <cmath>. Without them `max(x, 0)`
// is ambiguous, and `pow(x, 2)` and `fmax(x, 0)` work in double, which is many times slower on a GPU.
#pragma once

#include <cmath>
#include <concepts>
#include <weft/config.hpp>

namespace weft::python::with_integers {

template <std::integral Integer>
WEFT_HOST_DEVICE float pow(float base, Integer exponent) {
  if (exponent == 2) return base * base;
  if (exponent == 3) return base * base * base;
  return std::pow(base, static_cast<float>(exponent));
}

template <std::integral Integer>
WEFT_HOST_DEVICE float pow(Integer base, float exponent) {
  return std::pow(static_cast<float>(base), exponent);
}

#define WEFT_WITH_INTEGER(name, Real, function)   \
  template <std::integral Integer>                \
  WEFT_HOST_DEVICE Real name(Real a, Integer b) { \
    return function(a, static_cast<Real>(b));     \
  }                                               \
  template <std::integral Integer>                \
  WEFT_HOST_DEVICE Real name(Integer a, Real b) { \
    return function(static_cast<Real>(a), b);     \
  }

// CUDA's max and min of floats are fmax and fmin.
WEFT_WITH_INTEGER(max, float, std::fmax)
WEFT_WITH_INTEGER(min, float, std::fmin)
WEFT_WITH_INTEGER(max, double, std::fmax)
WEFT_WITH_INTEGER(min, double, std::fmin)
WEFT_WITH_INTEGER(fmax, float, std::fmax)
WEFT_WITH_INTEGER(fmin, float, std::fmin)

#undef WEFT_WITH_INTEGER

}  // namespace weft::python::with_integers
