// The backward of y = x * invstd * weight, where invstd = 1 / sqrt(mean(x * x) + eps) along the last axis. It gives
// both gradients in one pass. The weight may have any shape that broadcasts to x's.
#pragma once

#include <weft/normalize.cuh>

namespace rms {

struct product {
  WEFT_HOST_DEVICE float operator()(float dy, float x, float weight) const { return dy * x * weight; }
};
struct terms {
  float invstd, slope;
};
struct row_terms {
  WEFT_HOST_DEVICE terms operator()(float mean, float r) const { return {r, mean * r * r * r}; }
};
struct gradients {
  struct result {
    float dx, dweight;
  };
  WEFT_HOST_DEVICE result operator()(terms row, float dy, float x, float weight) const {
    return {dy * weight * row.invstd - x * row.slope, dy * x * row.invstd};
  }
};

void backward(const auto& on, auto dx, auto dweight, auto dy, auto x, auto weight, auto invstd) {
  weft::normalize(on, weft::outs(dx, weft::reduce_into(dweight)),
                  weft::summarize(weft::mapped(product{}, weft::mean{}), {-1}, dy, x, weight),
                  weft::per_group(row_terms{}, invstd), weft::per_element(gradients{}));
}

}  // namespace rms
