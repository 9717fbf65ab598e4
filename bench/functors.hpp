// The cases' arithmetic, which weft and CUB share.
#pragma once

#include <cmath>
#include <cstdint>
#include <weft/config.hpp>

namespace bench {

struct square3 {
  WEFT_HOST_DEVICE float operator()(float x) const { return 3 * x * x; }
};

struct square3_grad {
  WEFT_HOST_DEVICE float operator()(float x, float dy) const { return 6 * x * dy; }
};

struct normalize_pixel {
  WEFT_HOST_DEVICE float operator()(std::uint8_t x, float mean, float scale) const {
    return (static_cast<float>(x) - mean) * scale;
  }
};

struct swiglu {
  WEFT_HOST_DEVICE float operator()(float gate, float x) const { return gate / (1 + std::exp(-gate)) * x; }
};

struct add_ids {
  WEFT_HOST_DEVICE float operator()(float x, std::int64_t env, std::int64_t agent) const {
    return x + static_cast<float>(env + agent);
  }
};

struct squared_error {
  [[nodiscard]] WEFT_HOST_DEVICE static float identity() { return 0; }
  [[nodiscard]] WEFT_HOST_DEVICE static float step(float s, float a, float b) { return s + (a - b) * (a - b); }
  [[nodiscard]] WEFT_HOST_DEVICE static float merge(float s, float t) { return s + t; }
};

}  // namespace bench
