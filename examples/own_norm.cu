// RMS norm with an activation of one's own, which also saves each row's scale.
#include <cmath>
#include <weft/normalize.cuh>

#include "harness.hpp"

struct square {
  WEFT_HOST_DEVICE float operator()(float x) const { return x * x; }
};

struct row_scale {
  float eps;

  struct result {
    float coefficient, saved;
  };
  WEFT_HOST_DEVICE result operator()(float mean_square) const {
    const float scale = 1 / std::sqrt(mean_square + eps);
    return {scale, scale};
  }
};

struct scale_and_leak {
  WEFT_HOST_DEVICE float operator()(float scale, float x, float weight) const {
    const float y = x * scale * weight;
    return y < 0 ? 0.125F * y : y;
  }
};

int main(int argc, char** argv) {
  return example::run("own_norm", argc, argv, [](auto on) {
    constexpr std::int64_t rows = 2048;
    constexpr std::int64_t length = 4096;
    const auto x = example::tensor_of<__half>(on, {rows, length}, [](std::int64_t i) { return i % 2 == 0 ? -2 : 14; });
    const example::tensor weight(on, {length}, 5.0F);
    auto y = example::tensor_of<__half>(on, {rows, length}, 0.0F);
    example::tensor scales(on, {rows});

    const auto norm = [&] {
      weft::normalize(on, y.view(), weft::summarize(weft::mapped(square{}, weft::mean{}), {1}, x.view()),
                      weft::per_group(weft::outs(scales.view()), row_scale{1e-6F}),
                      weft::per_element(scale_and_leak{}, weft::along(1, weight.view())));
    };

    norm();
    scales.expect("scales", 1e-6, [](std::int64_t) { return 0.1; });
    y.expect("y", 0, [](std::int64_t i) { return i % 2 == 0 ? -0.125 : 7; });
    example::measure(on, "RMS norm and leaky ReLU, 2048 x 4096 fp16", 2 * x.bytes(), norm);
  });
}
