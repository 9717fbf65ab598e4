// Global norm clipping and AdamW over the 300 tensors of 25 transformer layers, each in one call on lists.
#include <weft/each.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct model {
  std::vector<out<float>> master, first, second;
  std::vector<out<bf16>> value, gradient;
};

struct square {
  WEFT_HOST_DEVICE float operator()(float g) const { return g * g; }
};

struct adam {
  struct result {
    float master, value, first, second;
  };
  WEFT_HOST_DEVICE result operator()(float p, float g, float m, float v, float norm_squared) const {
    g *= fminf(1, 1 / (sqrtf(norm_squared) + 1e-6F));
    m = 0.9F * m + 0.1F * g;
    v = 0.999F * v + 0.001F * g * g;
    p -= 1e-3F * (m / (sqrtf(v) + 1e-8F) + 0.1F * p);
    return {p, p, m, v};
  }
};

void squared_norm(const model& all, out<float> total) {
  weft::reduce(on, total, weft::mapped(square{}, weft::sum{}), weft::all_axes, weft::each(all.gradient));
}

void step(const model& all, in<float> total) {
  using weft::each;
  weft::map(on, weft::outs(each(all.master), each(all.value), each(all.first), each(all.second)), adam{},
            each(all.master), each(all.gradient), each(all.first), each(all.second), total);
}

constexpr int layers = 25;

/// `d` is the model's width.
i64 element_count(i64 d) { return layers * (12 * d * d + 13 * d); }

model make_model(i64 d) {
  model all;
  for (int layer = 0; layer < layers; ++layer) {
    for (const i64 size : {d, d, 3 * d * d, 3 * d, d * d, d, d, d, 4 * d * d, 4 * d, 4 * d * d, d}) {
      all.master.push_back(tensor<float>({size}));
      all.first.push_back(tensor<float>({size}));
      all.second.push_back(tensor<float>({size}, 0.1, 1));
      all.value.push_back(tensor<bf16>({size}));
      all.gradient.push_back(tensor<bf16>({size}));
    }
  }
  return all;
}

enum class phases { norm, step, both };

job make(i64 d, phases wanted) {
  const model all = make_model(d);
  const auto total = tensor<float>({}, 4, 4);
  const auto run = [=] {
    if (wanted != phases::step) squared_norm(all, total);
    if (wanted != phases::norm) step(all, total);
  };
  const auto check = [=] {
    double square_sum = 0;
    for (const out<bf16>& gradient : all.gradient) {
      for (const double g : read(gradient)) square_sum += g * g;
    }
    std::vector<values> masters, firsts, seconds;
    for (std::size_t k = 0; k < all.master.size(); ++k) {
      const values gradient = read(all.gradient[k]);
      values& master = masters.emplace_back(read(all.master[k]));
      values& first = firsts.emplace_back(read(all.first[k]));
      values& second = seconds.emplace_back(read(all.second[k]));
      for (std::size_t i = 0; i < master.size(); ++i) {
        const double g = gradient[i] / std::sqrt(square_sum);
        first[i] = 0.9 * first[i] + 0.1 * g;
        second[i] = 0.999 * second[i] + 0.001 * g * g;
        master[i] -= 1e-3 * (first[i] / (std::sqrt(second[i]) + 1e-8) + 0.1 * master[i]);
      }
    }
    run();
    expect("norm", total, {square_sum}, {1e-5, 0});
    for (std::size_t k = 0; k < all.master.size(); ++k) {
      const std::string number = std::to_string(k).insert(0, 1, ' ');
      expect("master" + number, all.master[k], masters[k], {1e-6, 1e-6});
      expect("value" + number, all.value[k], masters[k], {4e-3, 1e-6});
      expect("first" + number, all.first[k], firsts[k], {1e-6, 1e-6});
      expect("second" + number, all.second[k], seconds[k], {1e-6, 1e-6});
    }
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  list.checked.push_back({"adam_lists", [] { return make(50, phases::both); }});
  for (const i64 d : {768, 192}) {
    const std::string suffix = with_shape("_lists_d", {d});
    list.timed.push_back({"grad_norm" + suffix, element_count(d) * 2, [=] { return make(d, phases::norm); }});
    list.timed.push_back({"adam" + suffix, element_count(d) * 28, [=] { return make(d, phases::step); }});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
