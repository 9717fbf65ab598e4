// Softmax along rows as the manual has it: plain, and under a causal mask from the coordinates.
#include <weft/normalize.cuh>

#include "../harness.hpp"
#include "softmax.hpp"

namespace user_ops {
namespace {

struct scaled_score {
  float scale;
  WEFT_HOST_DEVICE float operator()(float x) const { return x * scale; }
  WEFT_HOST_DEVICE float operator()(float x, i64 i, i64 j) const { return j > i ? -INFINITY : x * scale; }
};

struct probability {
  scaled_score score;
  WEFT_HOST_DEVICE float operator()(auto terms, auto... inputs) const {
    return std::exp(score(inputs...) - terms.peak) / terms.total;
  }
};

template <class... Positions>
void softmax(out<bf16> y, in<bf16> x, float scale, Positions... positions) {
  weft::normalize(on, y,
                  weft::summarize(weft::mapped(scaled_score{scale}, weft::softmax_terms{}), {-1}, x, positions...),
                  weft::per_element(probability{{scale}}));
}

job make(const weft::dims& shape, bool causal) {
  const auto x = tensor<bf16>(shape, -30, 30);
  const auto y = tensor<bf16>(shape);
  const auto run = [=] {
    if (causal) softmax(y, x, softmax_scale, weft::index(-2), weft::index(-1));
    if (!causal) softmax(y, x, softmax_scale);
  };
  const auto check = [=] {
    const values ys = plain_softmax(x, [&](i64 /*sample*/, i64 i, i64 j) { return causal && j > i; });
    run();
    expect("y", y, ys, {0.01, 1e-7});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  const auto add_timed = [&](const std::string& name, const weft::dims& shape, bool causal) {
    const i64 bytes = shape[0] * shape[1] * shape[2] * shape[3] * 4;
    list.timed.push_back({with_shape(name, shape), bytes, [=] { return make(shape, causal); }});
  };
  list.checked.push_back({"softmax_terms", [] { return make({2, 3, 256, 256}, false); }});
  list.checked.push_back({"softmax_terms_causal", [] { return make({2, 3, 197, 197}, true); }});
  add_timed("softmax_terms", {4, 16, 1024, 1024}, false);
  add_timed("softmax_terms", {1, 4, 4096, 4096}, false);
  add_timed("softmax_terms_causal", {4, 16, 1024, 1024}, true);
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
