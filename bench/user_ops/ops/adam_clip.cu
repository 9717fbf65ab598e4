// Global norm clipping and AdamW over the 300 tensors of 25 transformer layers, and over the same as one flat buffer.
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct parameter {
  out<float> master, first, second;
  out<bf16> value, gradient;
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

void squared_norm(const std::vector<parameter>& all, out<float> partials, out<float> total) {
  for (i64 i = 0; const parameter& p : all) {
    weft::reduce(on, partials.select(0, i++), weft::mapped(square{}, weft::sum{}), weft::all_axes, p.gradient);
  }
  weft::reduce(on, total, weft::sum{}, weft::all_axes, partials);
}

void step(const std::vector<parameter>& all, in<float> total) {
  for (const parameter& p : all) {
    weft::map(on, weft::outs(p.master, p.value, p.first, p.second), adam{}, p.master, p.gradient, p.first, p.second,
              total);
  }
}

constexpr int layers = 25;

/// `d` is the model's width.
i64 element_count(i64 d) { return layers * (12 * d * d + 13 * d); }

parameter make_parameter(i64 size) {
  return {tensor<float>({size}), tensor<float>({size}), tensor<float>({size}, 0.1, 1), tensor<bf16>({size}),
          tensor<bf16>({size})};
}

std::vector<parameter> make_parameters(i64 d, bool flat) {
  if (flat) return {make_parameter(element_count(d))};
  std::vector<parameter> all;
  for (int layer = 0; layer < layers; ++layer) {
    for (const i64 size : {d, d, 3 * d * d, 3 * d, d * d, d, d, d, 4 * d * d, 4 * d, 4 * d * d, d}) {
      all.push_back(make_parameter(size));
    }
  }
  return all;
}

enum class phases { norm, step, both };

job make(i64 d, bool flat, phases wanted) {
  const std::vector<parameter> all = make_parameters(d, flat);
  const auto partials = tensor<float>({all.size()});
  const auto total = tensor<float>({}, 4, 4);
  const auto run = [=] {
    if (wanted != phases::step) squared_norm(all, partials, total);
    if (wanted != phases::norm) step(all, total);
  };
  const auto check = [=] {
    double square_sum = 0;
    for (const parameter& p : all) {
      for (const double g : read(p.gradient)) square_sum += g * g;
    }
    const parameter& matrix = all.at(2);
    const values gradient = read(matrix.gradient);
    const values second = read(matrix.second);
    values master = read(matrix.master);
    values first = read(matrix.first);
    for (std::size_t i = 0; i < master.size(); ++i) {
      const double g = gradient[i] / std::sqrt(square_sum);
      first[i] = 0.9 * first[i] + 0.1 * g;
      master[i] -= 1e-3 * (first[i] / (std::sqrt(0.999 * second[i] + 0.001 * g * g) + 1e-8) + 0.1 * master[i]);
    }
    run();
    expect("norm", total, {square_sum}, {1e-5, 0});
    expect("master", matrix.master, master, {1e-6, 1e-6});
    expect("first", matrix.first, first, {1e-6, 1e-6});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  list.checked.push_back({"adam_clip", [] { return make(24, false, phases::both); }});
  for (const i64 d : {768, 192}) {
    for (const bool flat : {false, true}) {
      const std::string suffix = with_shape(flat ? "_flat_d" : "_300_tensors_d", {d});
      list.timed.push_back({.name = "grad_norm" + suffix,
                            .bytes = element_count(d) * 2,
                            .make = [=] { return make(d, flat, phases::norm); },
                            .in_summary = flat});
      list.timed.push_back({.name = "adam" + suffix,
                            .bytes = element_count(d) * 28,
                            .make = [=] { return make(d, flat, phases::step); },
                            .in_summary = flat});
    }
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
