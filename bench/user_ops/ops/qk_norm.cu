// RMSNorm in place on each of the 32 Q and 8 K heads of a packed (tokens, 48, 128).
#include <weft/normalize.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct square {
  WEFT_HOST_DEVICE float operator()(float x) const { return x * x; }
};

struct inverse_root {
  WEFT_HOST_DEVICE float operator()(float mean_square) const { return 1 / sqrtf(mean_square + 1e-6F); }
};

struct apply {
  WEFT_HOST_DEVICE float operator()(float rstd, float x, float w) const { return x * rstd * w; }
};

void normalize_heads(out<bf16> x, in<bf16> w) {
  weft::normalize(on, x, weft::summarize(weft::mapped(square{}, weft::mean{}), {-1}, x),
                  weft::per_group(inverse_root{}), weft::per_element(apply{}, weft::along(-1, w)));
}

void qk_norm(out<bf16> qkv, in<bf16> q_weight, in<bf16> k_weight) {
  normalize_heads(qkv.slice(1, 0, 32), q_weight);
  normalize_heads(qkv.slice(1, 32, 40), k_weight);
}

job make(i64 tokens) {
  const auto qkv = tensor<bf16>({tokens, 48, 128});
  const auto w = tensor<bf16>({2, 128});
  const auto run = [=] { qk_norm(qkv, w.select(0, 0), w.select(0, 1)); };
  const auto check = [=] {
    const values ws = read(w);
    values xs = read(qkv);
    for (i64 token = 0; token < tokens; ++token) {
      for (i64 head = 0; head < 40; ++head) {
        const i64 start = (token * 48 + head) * 128;
        const i64 weight_start = head < 32 ? 0 : 128;
        double mean_square = 0;
        for (i64 j = 0; j < 128; ++j) mean_square += xs[start + j] * xs[start + j] / 128;
        for (i64 j = 0; j < 128; ++j) xs[start + j] *= ws[weight_start + j] / std::sqrt(mean_square + 1e-6);
      }
    }
    run();
    expect("qkv", qkv, xs, {0.01, 1e-5});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  list.checked.push_back({"qk_norm", [] { return make(19); }});
  for (const i64 tokens : {8192, 32}) {
    const i64 bytes = tokens * 40 * 128 * 4;
    list.timed.push_back({with_shape("qk_norm", {tokens, 40, 128}), bytes, [=] { return make(tokens); }});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
