// A step of AdamW with clipping by the global norm, over all of a model's tensors in four launches. The master weights
// are fp32 and the parameters bf16, so there are four outputs, three of them in place.
// The step number and the norm are rank-0 views, so a captured graph can be replayed as they change.
#include <cmath>
#include <vector>
#include <weft/each.cuh>

#include "harness.hpp"

struct square {
  WEFT_HOST_DEVICE float operator()(float gradient) const { return gradient * gradient; }
};

struct adam {
  float rate = 0.125F, beta1 = 0.9F, beta2 = 0.999F, eps = 1e-8F, decay = 0.5F, max_norm = 100;

  struct result {
    float master, parameter, first, second;
  };

  WEFT_HOST_DEVICE result operator()(float master, float gradient, float first, float second, float step_size,
                                     float clipping) const {
    gradient *= clipping;
    first = beta1 * first + (1 - beta1) * gradient;
    second = beta2 * second + (1 - beta2) * gradient * gradient;
    master -= rate * decay * master + step_size * first / (std::sqrt(second) + eps);
    return {master, master, first, second};
  }
};

/// Counts a step, corrects the rate for the bias of the moments, and finds the factor that clips the gradients.
struct next_step {
  adam settings;

  struct result {
    float number, size, clipping;
  };

  WEFT_HOST_DEVICE result operator()(float number, float squared_norm) const {
    ++number;
    return {number,
            settings.rate * std::sqrt(1 - std::pow(settings.beta2, number)) / (1 - std::pow(settings.beta1, number)),
            std::fmin(1.0F, settings.max_norm / std::sqrt(squared_norm))};
  }
};

/// One tensor for each weight and bias of some linear layers.
template <class On, class T>
struct per_parameter {
  std::vector<example::tensor<On, T>> tensors;
  std::vector<weft::view<T>> views;
  double elements = 0;

  template <class Values>
  per_parameter(const On& on, const Values& values) {
    for (int layer = 0; layer < 24; ++layer) {
      for (const weft::dims& shape : {weft::dims{256, 768}, weft::dims{256}}) {
        views.push_back(tensors.emplace_back(on, shape, values).view());
        elements += static_cast<double>(views.back().size());
      }
    }
  }
};

int main(int argc, char** argv) {
  return example::run("adam", argc, argv, []<class On>(On on) {
    const auto gradient_at = [](std::int64_t i) { return i % 2 == 0 ? 3.0F : -5.0F; };
    per_parameter<On, __nv_bfloat16> gradient(on, gradient_at), parameter(on, 1.0F);
    per_parameter<On, float> master(on, 1.0F), first(on, 0.0F), second(on, 0.0F);
    const example::tensor number(on, {}, 0.0F), squared_norm(on, {}), size(on, {}), clipping(on, {});

    const auto step = [&] {
      using weft::each;
      weft::reduce(on, squared_norm.view(), weft::mapped(square{}, weft::sum{}), weft::all_axes, each(gradient.views));
      weft::map(on, weft::outs(number.view(), size.view(), clipping.view()), next_step{}, number.view(),
                squared_norm.view());
      weft::map(on, weft::outs(each(master.views), each(parameter.views), each(first.views), each(second.views)),
                adam{}, each(master.views), each(gradient.views), each(first.views), each(second.views), size.view(),
                clipping.view());
    };

    // Under a constant gradient, each step takes 1/16 off a weight, and moves it by the rate against the gradient.
    step();
    step();
    const auto weight_at = [](std::int64_t i) { return 225.0 / 256 + (i % 2 == 0 ? -1 : 1) * 0.125 * 31 / 16; };
    const double clipped = 100 / std::sqrt(gradient.elements * (9 + 25) / 2);
    for (std::size_t k = 0; k < master.tensors.size(); ++k) {
      master.tensors[k].expect("master", 1e-4, weight_at);
      parameter.tensors[k].expect("parameter", 4e-3, weight_at);
      first.tensors[k].expect("first", 1e-7, [&](std::int64_t i) { return 0.19 * clipped * gradient_at(i); });
    }
    example::measure(on, "clipping and AdamW, 48 tensors", 30 * master.elements, step);
  });
}
