// An Adam step with fp32 master weights and bf16 parameters: four outputs, three of them in place.
// The step number is a rank-0 view, so a captured graph can be replayed as it grows.
#include <cmath>
#include <weft/map.cuh>

#include "harness.hpp"

struct adam {
  float rate = 0.125F, beta1 = 0.9F, beta2 = 0.999F, eps = 1e-8F;

  struct result {
    float master, parameter, first, second;
  };

  WEFT_HOST_DEVICE result operator()(float master, float gradient, float first, float second, float step_size) const {
    first = beta1 * first + (1 - beta1) * gradient;
    second = beta2 * second + (1 - beta2) * gradient * gradient;
    master -= step_size * first / (std::sqrt(second) + eps);
    return {master, master, first, second};
  }
};

/// Counts a step, and corrects the rate for the bias of the moments.
struct next_step {
  adam settings;

  struct result {
    float number, size;
  };

  WEFT_HOST_DEVICE result operator()(float number) const {
    ++number;
    return {number,
            settings.rate * std::sqrt(1 - std::pow(settings.beta2, number)) / (1 - std::pow(settings.beta1, number))};
  }
};

int main(int argc, char** argv) {
  return example::run("adam", argc, argv, [](auto on) {
    const weft::dims shape{2048, 2048};
    const auto gradient =
        example::tensor_of<__nv_bfloat16>(on, shape, [](std::int64_t i) { return i % 2 == 0 ? 3 : -5; });
    auto parameter = example::tensor_of<__nv_bfloat16>(on, shape, 1.0F);
    example::tensor master(on, shape, 1.0F);
    const example::tensor first(on, shape, 0.0F);
    const example::tensor second(on, shape, 0.0F);
    const example::tensor number(on, {}, 0.0F);
    const example::tensor size(on, {});

    const auto step = [&] {
      weft::map(on, weft::outs(number.view(), size.view()), next_step{}, number.view());
      weft::map(on, weft::outs(master.view(), parameter.view(), first.view(), second.view()), adam{}, master.view(),
                gradient.view(), first.view(), second.view(), size.view());
    };

    // Under a constant gradient, each step moves a weight by the rate, against the gradient's sign.
    for (int i = 0; i < 3; ++i) step();
    const auto expected = [](std::int64_t i) { return i % 2 == 0 ? 1 - 3 * 0.125 : 1 + 3 * 0.125; };
    master.expect("master", 1e-4, expected);
    parameter.expect("parameter", 0, expected);
    example::measure(on, "Adam step, 2048 x 2048", 6 * master.bytes() + 2 * parameter.bytes(), step);
  });
}
