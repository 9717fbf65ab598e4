// The activations and their slopes by their definitions, in fp64.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <weft/activation.hpp>

namespace testing {

inline constexpr std::array all_activations{
    weft::activation::none,  weft::activation::relu, weft::activation::silu,     weft::activation::leaky_relu,
    weft::activation::relu6, weft::activation::gelu, weft::activation::hardswish};

/// The one that tests pass, which is not the default.
inline constexpr double negative_slope = 0.25;

inline double activated(weft::activation kind, double z) {
  switch (kind) {
    case weft::activation::relu:
      return std::max(z, 0.0);
    case weft::activation::silu:
      return z / (1 + std::exp(-z));
    case weft::activation::leaky_relu:
      return z < 0 ? z * negative_slope : z;
    case weft::activation::relu6:
      return std::clamp(z, 0.0, 6.0);
    case weft::activation::gelu:
      return z * (1 + std::erf(z / std::numbers::sqrt2)) / 2;
    case weft::activation::hardswish:
      return z * std::clamp(z + 3, 0.0, 6.0) / 6;
    default:
      return z;
  }
}

/// At a kink it is PyTorch's.
inline double slope_of(weft::activation kind, double z) {
  switch (kind) {
    case weft::activation::relu:
      return z <= 0 ? 0 : 1;
    case weft::activation::silu:
      return (1 + z / (1 + std::exp(z))) / (1 + std::exp(-z));
    case weft::activation::leaky_relu:
      return z <= 0 ? negative_slope : 1;
    case weft::activation::relu6:
      return z <= 0 || z >= 6 ? 0 : 1;
    case weft::activation::gelu:
      return (1 + std::erf(z / std::numbers::sqrt2)) / 2 + z * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    case weft::activation::hardswish:
      return z <= -3 ? 0 : (z >= 3 ? 1 : (2 * z + 3) / 6);
    default:
      return 1;
  }
}

}  // namespace testing
