// Softmax along rows and its backward, each reading memory once.
#include <cmath>
#include <weft/normalize.cuh>

#include "harness.hpp"

struct probability {
  WEFT_HOST_DEVICE float operator()(float log_total, float x) const { return std::exp(x - log_total); }
};

struct logit_gradient {
  WEFT_HOST_DEVICE float operator()(float expected_dy, float y, float dy) const { return y * (dy - expected_dy); }
};

int main(int argc, char** argv) {
  return example::run("softmax", argc, argv, [](auto on) {
    const weft::dims shape{4096, 1000};
    // Odd columns are three times as likely as even ones. Without the maximum taken out, exp would overflow.
    const example::tensor x(on, shape, [](std::int64_t i) { return i % 2 == 0 ? 100 : 100 + std::log(3.0); });
    const example::tensor dy(on, shape, [](std::int64_t i) { return i % 2; });
    example::tensor y(on, shape);
    example::tensor dx(on, shape);

    const auto forward = [&] {
      weft::normalize(on, y.view(), weft::summarize(weft::logsumexp{}, {-1}, x.view()),
                      weft::per_element(probability{}));
    };
    const auto backward = [&] {
      weft::normalize(on, dx.view(),
                      weft::summarize(weft::mapped(weft::multiplies{}, weft::sum{}), {-1}, y.view(), dy.view()),
                      weft::per_element(logit_gradient{}));
    };

    forward();
    backward();
    y.expect("y", 1e-7, [](std::int64_t i) { return i % 2 == 0 ? 0.0005 : 0.0015; });
    dx.expect("dx", 1e-7, [](std::int64_t i) { return i % 2 == 0 ? 0.0005 * -0.75 : 0.0015 * 0.25; });
    example::measure(on, "softmax, 4096 x 1000", 2 * x.bytes(), forward);
    example::measure(on, "its backward", 3 * x.bytes(), backward);
  });
}
