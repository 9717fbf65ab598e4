// The arithmetic of the activations. Each has `of(z)`, and `gradient(z, dy)`, which follows PyTorch at the kinks.
#pragma once

#include <cmath>
#include <type_traits>
#include <weft/activation.hpp>
#include <weft/engine/core/accumulators.hpp>

namespace weft::detail {

#ifdef __CUDA_ARCH__
// These two are one instruction each. They are good to a few ulps, or else below the least normal number.
__device__ __forceinline__ float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ float quick_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif

/// NaN passes.
template <class Real>
WEFT_HOST_DEVICE Real at_least(Real x, Real low) {
  return extreme<Real, true>{}.merge(x, low);
}

/// ReLU, and in forward no activation too.
template <class Real>
struct floored {
  Real floor;

  explicit floored(activation kind) : floor(kind == activation::none ? lowest<Real> : 0) {}

  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real z) const { return at_least(z, floor); }
  [[nodiscard]] WEFT_HOST_DEVICE Real gradient(Real z, Real dy) const { return z <= 0 ? 0 : dy; }
};

template <class Real>
struct relu6 {
  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real z) const { return extreme<Real, false>{}.merge(at_least(z, Real{0}), 6); }
  [[nodiscard]] WEFT_HOST_DEVICE Real gradient(Real z, Real dy) const { return z <= 0 || z >= 6 ? 0 : dy; }
};

template <class Real>
struct leaky {
  Real slope;

  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real z) const { return gradient(z, z); }
  [[nodiscard]] WEFT_HOST_DEVICE Real gradient(Real z, Real dy) const { return z > 0 ? dy : dy * slope; }
};

template <class Real>
struct silu {
  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real z) const { return z * sigmoid(z); }
  [[nodiscard]] WEFT_HOST_DEVICE Real gradient(Real z, Real dy) const {
    const Real gate = sigmoid(z);
    return dy * (gate * (1 + z * (1 - gate)));
  }

 private:
  WEFT_HOST_DEVICE static Real sigmoid(Real z) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) return quick_reciprocal(1 + quick_exp2(z * -1.442695041F));
#endif
    return 1 / (1 + std::exp(-z));
  }
};

template <class Real>
struct gelu {
  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real z) const {
#ifdef __CUDA_ARCH__
    // The polynomial is a minimax fit to the logarithm of the normal distribution's tail. The result is within 2e-7.
    if constexpr (std::is_same_v<Real, float>) {
      const float t = fminf(fabsf(z), 7);
      const float upper = -0.053413465F + t * (0.0081089324F + t * (-0.00078369549F + t * 3.5217996e-5F));
      return at_least(z, 0.0F) - t * quick_exp2(-0.99999827F + t * (-1.1511699F + t * (-0.45881329F + t * upper)));
    }
#endif
    return z * by_library(z).below;
  }

  [[nodiscard]] WEFT_HOST_DEVICE Real gradient(Real z, Real dy) const {
#ifdef __CUDA_ARCH__
    // The tail is formula 26.2.17 of Abramowitz and Stegun's handbook, whose error is below 7.5e-8.
    if constexpr (std::is_same_v<Real, float>) {
      const float density = quick_exp2(z * z * -0.72134752F - 1.32574806F);
      const float t = quick_reciprocal(1 + 0.2316419F * fabsf(z));
      const float ratio =
          0.31938153F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F)));
      return dy * (0.5F + copysignf(0.5F - density * (t * ratio - fabsf(z)), z));
    }
#endif
    const normal found = by_library(z);
    return dy * (found.below + z * found.density);
  }

 private:
  /// Of the standard normal distribution.
  struct normal {
    Real below, density;
  };

  /// Inlined for each element, it would be most of a kernel's code.
  __attribute__((noinline)) WEFT_HOST_DEVICE static normal by_library(Real z) {
    return {std::erfc(z * Real(-0.70710678118654752)) / 2, std::exp(z * z / -2) * Real(0.39894228040143268)};
  }
};

template <class Real>
struct hardswish {
  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real z) const {
    const Real gate = (z + 3) * (Real{1} / 6);
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) return z * __saturatef(gate);
#endif
    return z * (gate < 0 ? 0 : (gate < 1 ? gate : 1));
  }
  [[nodiscard]] WEFT_HOST_DEVICE Real gradient(Real z, Real dy) const {
    return z <= -3 ? 0 : (z < 3 ? dy * (z * (Real{1} / 3) + Real{0.5}) : dy);
  }
};

/// A `choose` among `make(activation)` for each one.
template <class Real, class Make>
auto choose_activation(activation kind, double negative_slope, const Make& make) {
  return choose(kind == activation::none ? 0 : static_cast<int>(kind) - 1, make(floored<Real>(kind)),
                make(silu<Real>{}), make(leaky<Real>{static_cast<Real>(negative_slope)}), make(relu6<Real>{}),
                make(gelu<Real>{}), make(hardswish<Real>{}));
}

}  // namespace weft::detail
