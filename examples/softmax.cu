// Softmax along rows and its backward, each reading memory once.
#include <cmath>
#include <weft/normalize.cuh>

#include "harness.hpp"

struct probability {
  WEFT_HOST_DEVICE float operator()(auto terms, float x) const { return std::exp(x - terms.peak) / terms.total; }
};

struct logit_gradient {
  WEFT_HOST_DEVICE float operator()(float expected_dy, float y, float dy) const { return y * (dy - expected_dy); }
};

int main(int argc, char** argv) {
  return example::run("softmax", argc, argv, [](auto on) {
    const weft::dims shape{4096, 1000};
    // Odd columns are three times as likely as even ones. Without the peak taken out, exp would overflow. The first
    // row is all masked, and so even.
    const auto is_masked = [](std::int64_t i) { return i < 1000; };
    const example::tensor x(on, shape, [&](std::int64_t i) {
      return is_masked(i) ? -1e9 : 100 + static_cast<double>(i % 2) * std::log(3.0);
    });
    const example::tensor dy(on, shape, [](std::int64_t i) { return i % 2; });
    example::tensor y(on, shape);
    example::tensor dx(on, shape);

    const auto forward = [&] {
      weft::normalize(on, y.view(), weft::summarize(weft::softmax_terms{}, {-1}, x.view()),
                      weft::per_element(probability{}));
    };
    const auto backward = [&] {
      weft::normalize(on, dx.view(),
                      weft::summarize(weft::mapped(weft::multiplies{}, weft::sum{}), {-1}, y.view(), dy.view()),
                      weft::per_element(logit_gradient{}));
    };

    forward();
    backward();
    const auto odd_share = [&](std::int64_t i) { return is_masked(i) ? 0.5 : 0.75; };
    const auto y_at = [&](std::int64_t i) { return (i % 2 == 0 ? 1 - odd_share(i) : odd_share(i)) / 500; };
    y.expect("y", 1e-7, y_at);
    dx.expect("dx", 1e-7, [&](std::int64_t i) { return y_at(i) * (static_cast<double>(i % 2) - odd_share(i)); });
    example::measure(on, "softmax, 4096 x 1000", 2 * x.bytes(), forward);
    example::measure(on, "its backward", 3 * x.bytes(), backward);
  });
}
