// The code of docs/tutorial.md, which explains it. A test fails if the two differ.
#pragma once

#include <cuda_bf16.h>

#include <cmath>
#include <weft/gradient.hpp>
#include <weft/map.cuh>
#include <weft/normalize.cuh>
#include <weft/reduce.cuh>

using bf16 = __nv_bfloat16;
using input = weft::view<const bf16>;
using output = weft::view<bf16>;

struct scaled_silu {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x, T weight) const {
    using std::exp;
    return weight * x / (1 + exp(-x));
  }
};

void activate(const auto& on, bf16* y, const bf16* x, const bf16* weight, std::int64_t rows, std::int64_t length) {
  weft::map(on, output{y, {rows, length}}, scaled_silu{}, input{x, {rows, length}}, input{weight, {length}});
}

void input_gradient(const auto& on, output dx, input dy, input x, input weight) {
  weft::map(on, dx, weft::gradient<0>(scaled_silu{}), dy, x, weight);
}

void both_gradients(const auto& on, output dx, weft::view<float> dweight, input dy, input x, input weight) {
  weft::map(on, weft::outs(dx, weft::reduce_into(dweight)), weft::gradient(scaled_silu{}), dy, x, weight);
}

struct inverse_rms {
  float eps;

  [[nodiscard]] WEFT_HOST_DEVICE float identity() const { return 0; }
  [[nodiscard]] WEFT_HOST_DEVICE float step(float sum, float x) const { return sum + x * x; }
  [[nodiscard]] WEFT_HOST_DEVICE float merge(float a, float b) const { return a + b; }
  [[nodiscard]] WEFT_HOST_DEVICE float finish(float sum, std::int64_t count) const {
    return 1 / std::sqrt(sum / static_cast<float>(count) + eps);
  }
};

void row_scales(const auto& on, weft::view<float> invstd, input x, float eps) {
  weft::reduce(on, invstd, inverse_rms{eps}, weft::axes{-1}, x);
}

struct rescale {
  WEFT_HOST_DEVICE float operator()(float invstd, float x, float weight) const { return x * invstd * weight; }
};

void norm_in_two_passes(const auto& on, output y, weft::view<float> invstd, input x, input weight, float eps) {
  row_scales(on, invstd, x, eps);
  weft::map(on, y, rescale{}, invstd.unsqueeze(-1), x, weight);
}

void norm_in_one_pass(const auto& on, output y, input x, input weight, float eps) {
  weft::normalize(on, y, weft::summarize(inverse_rms{eps}, {-1}, x), weft::per_element(rescale{}, weight));
}

struct use_and_save {
  struct result {
    float coefficient, saved;
  };
  WEFT_HOST_DEVICE result operator()(float invstd) const { return {invstd, invstd}; }
};

void norm_for_training(const auto& on, output y, weft::view<float> invstd, input x, input weight, float eps) {
  weft::normalize(on, y, weft::summarize(inverse_rms{eps}, {-1}, x),
                  weft::per_group(weft::outs(invstd), use_and_save{}), weft::per_element(rescale{}, weight));
}
