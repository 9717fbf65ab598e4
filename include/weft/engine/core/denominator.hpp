// A number by which every element of a group is divided.
#pragma once

#include <concepts>
#include <type_traits>
#include <weft/config.hpp>

namespace weft::detail {

/// It stands for a `Real` that is 0, NaN, or from 1 up to a count of elements. Dividing by it multiplies by a
/// reciprocal, which a thread works out once. The GPU's division would branch for each element, to a slow path for the
/// zeros that a mask leaves.
template <class Real>
struct denominator {
  Real value;

  WEFT_HOST_DEVICE operator Real() const { return value; }

  template <std::same_as<Real> Numerator>
  WEFT_HOST_DEVICE friend Real operator/(Numerator x, denominator by) {
    return x * by.reciprocal();
  }

  template <std::same_as<Real> Numerator>
  WEFT_HOST_DEVICE friend Real& operator/=(Numerator& x, denominator by) {
    return x *= by.reciprocal();
  }

 private:
  [[nodiscard]] WEFT_HOST_DEVICE Real reciprocal() const {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) {
      float result;
      asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
      return result;
    }
#endif
    return 1 / value;
  }
};

/// What an output stores of a result.
template <class T>
WEFT_HOST_DEVICE T to_store(const T& result) {
  return result;
}

template <class Real>
WEFT_HOST_DEVICE Real to_store(const denominator<Real>& result) {
  return result.value;
}

}  // namespace weft::detail
