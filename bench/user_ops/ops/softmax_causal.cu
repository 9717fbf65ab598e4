// softmax(x * scale) under a causal mask from the coordinates. The floor counts the whole input, though half is masked.
#include <weft/normalize.cuh>

#include "../harness.hpp"
#include "softmax.hpp"

namespace user_ops {
namespace {

struct score {
  float scale;
  WEFT_HOST_DEVICE float operator()(float x, i64 i, i64 j) const { return j > i ? -INFINITY : x * scale; }
};

struct apply {
  score scored;
  WEFT_HOST_DEVICE float operator()(float log_total, float x, i64 i, i64 j) const {
    return expf(scored(x, i, j) - log_total);
  }
};

void causal_softmax(out<bf16> y, in<bf16> x, float scale) {
  weft::normalize(
      on, y, weft::summarize(weft::mapped(score{scale}, weft::logsumexp{}), {-1}, x, weft::index(-2), weft::index(-1)),
      weft::per_element(apply{{scale}}));
}

job make(const weft::dims& shape) {
  const auto x = tensor<bf16>(shape, -30, 30);
  const auto y = tensor<bf16>(shape);
  const auto run = [=] { causal_softmax(y, x, softmax_scale); };
  const auto check = [=] {
    const values ys = plain_softmax(x, [](i64 /*sample*/, i64 i, i64 j) { return j > i; });
    run();
    expect("y", y, ys, {0.01, 1e-7});
  };
  return {run, check};
}

cases list_cases() {
  const weft::dims shape{4, 16, 1024, 1024};
  const i64 bytes = shape[0] * shape[1] * shape[2] * shape[3] * 4;
  cases list;
  list.checked.push_back({"softmax_causal", [] { return make({2, 3, 256, 256}); }});
  list.timed.push_back({with_shape("softmax_causal", shape), bytes, [=] { return make(shape); }});
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
