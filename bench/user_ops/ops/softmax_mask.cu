// softmax(x * scale) under a bool mask of (batch, 1, tokens, tokens) or (batch, 1, 1, tokens), passed as a plain view.
#include <weft/normalize.cuh>

#include "../harness.hpp"
#include "softmax.hpp"

namespace user_ops {
namespace {

struct score {
  float scale;
  WEFT_HOST_DEVICE float operator()(float x, bool hidden) const { return hidden ? -INFINITY : x * scale; }
};

struct apply {
  score scored;
  WEFT_HOST_DEVICE float operator()(float log_total, float x, bool hidden) const {
    return expf(scored(x, hidden) - log_total);
  }
};

void masked_softmax(out<bf16> y, in<bf16> x, in<bool> mask, float scale) {
  weft::normalize(on, y, weft::summarize(weft::mapped(score{scale}, weft::logsumexp{}), {-1}, x, mask),
                  weft::per_element(apply{{scale}}));
}

job make(const weft::dims& shape, i64 mask_rows) {
  const i64 tokens = shape[3];
  const auto x = tensor<bf16>(shape, -30, 30);
  const auto y = tensor<bf16>(shape);
  const auto mask = tensor<bool>({shape[0], 1, mask_rows, tokens}, 0, 1.3);
  const auto run = [=] { masked_softmax(y, x, mask, softmax_scale); };
  const auto check = [=] {
    const values flags = read(mask);
    const auto hidden = [&](i64 sample, i64 i, i64 j) {
      return flags[(sample * mask_rows + i % mask_rows) * tokens + j] != 0;
    };
    const values ys = plain_softmax(x, hidden);
    run();
    expect("y", y, ys, {0.01, 1e-7});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  list.checked.push_back({"softmax_bool_mask", [] { return make({2, 3, 256, 256}, 256); }});
  list.checked.push_back({"softmax_bool_padding", [] { return make({2, 3, 197, 197}, 1); }});
  const auto add_timed = [&](const std::string& name, const weft::dims& shape, i64 mask_rows) {
    const i64 mask_bytes = mask_rows == 1 ? 0 : shape[0] * mask_rows * shape[3];  // One row is too little to count.
    const i64 bytes = shape[0] * shape[1] * shape[2] * shape[3] * 4 + mask_bytes;
    list.timed.push_back({with_shape(name, shape), bytes, [=] { return make(shape, mask_rows); }});
  };
  add_timed("softmax_bool_mask", {4, 16, 1024, 1024}, 1024);
  add_timed("softmax_bool_padding", {4, 16, 1024, 1024}, 1);
  add_timed("softmax_bool_padding", {128, 12, 197, 197}, 1);
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
