// Cross-entropy: a loss for each row, and the gradient in the place of the logits.
#include <weft/normalize.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

/// One reducer for both the logsumexp and the label's logit.
struct online {
  struct state {
    float top, total, target;
  };
  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {-3e38F, 0, 0}; }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    const float e = expf(-fabsf(a.top - b.top));
    return {fmaxf(a.top, b.top), a.top > b.top ? a.total + b.total * e : a.total * e + b.total, a.target + b.target};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, float x, int label, i64 j) const {
    return merge(s, {x, 1, j == label ? x : 0});
  }
};

struct row {
  struct result {
    float log_total, loss;
  };
  WEFT_HOST_DEVICE result operator()(online::state s) const {
    const float log_total = s.top + logf(s.total);
    return {log_total, log_total - s.target};
  }
};

struct apply {
  float scale;
  WEFT_HOST_DEVICE float operator()(float log_total, float x, int label, i64 j) const {
    return (expf(x - log_total) - static_cast<float>(j == label)) * scale;
  }
};

void cross_entropy(out<float> loss, out<bf16> logits, in<int> labels, float scale) {
  weft::normalize(on, logits, weft::summarize(online{}, {1}, logits, weft::along(0, labels), weft::index(1)),
                  weft::per_group(weft::outs(loss), row{}), weft::per_element(apply{scale}));
}

job make(i64 rows, i64 classes) {
  const auto logits = tensor<bf16>({rows, classes}, -8, 8);
  const auto labels = tensor<int>({rows}, 0, static_cast<double>(classes - 1));
  const auto loss = tensor<float>({rows});
  const auto run = [=] { cross_entropy(loss, logits, labels, 0.5F); };
  const auto check = [=] {
    const values xs = read(logits);
    const values targets = read(labels);
    values losses(rows);
    values gradients(xs.size());
    for (i64 i = 0; i < rows; ++i) {
      const i64 start = i * classes;
      const auto label = static_cast<i64>(targets[i]);
      double total = 0;
      for (i64 j = 0; j < classes; ++j) total += std::exp(xs[start + j]);
      losses[i] = std::log(total) - xs[start + label];
      for (i64 j = 0; j < classes; ++j) {
        gradients[start + j] = (std::exp(xs[start + j]) / total - (j == label ? 1 : 0)) * 0.5;
      }
    }
    run();
    expect("loss", loss, losses, {1e-5, 1e-4});
    expect("gradient", logits, gradients, {0.01, 0});
  };
  return {run, check};
}

cases list_cases() {
  const std::string name = "cross_entropy_own_reducer";
  cases list;
  for (const weft::dims& shape : {weft::dims{5, 1000}, {40, 131072}, {9, 50257}}) {
    list.checked.push_back({with_shape(name, shape), [=] { return make(shape[0], shape[1]); }});
  }
  for (const weft::dims& shape : {weft::dims{2048, 131072}, {4096, 50257}, {4096, 32000}, {32, 131072}}) {
    list.timed.push_back({with_shape(name, shape), shape[0] * shape[1] * 4, [=] { return make(shape[0], shape[1]); }});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
