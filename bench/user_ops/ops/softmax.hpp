// The plain loop that both masked softmaxes are checked against.
#pragma once

#include "../harness.hpp"

namespace user_ops {

inline constexpr float softmax_scale = 0.125F;

/// The softmax of scaled scores of (batch, heads, tokens, tokens). `hidden(sample, i, j)` says which are masked.
values plain_softmax(in<bf16> scores, const auto& hidden) {
  const i64 heads = scores.extent(1);
  const i64 tokens = scores.extent(2);
  values ys = read(scores);
  for (i64 row = 0; row < scores.size() / tokens; ++row) {
    double total = 0;
    for (i64 j = 0; j < tokens; ++j) {
      double& y = ys[row * tokens + j];
      y = hidden(row / tokens / heads, row % tokens, j) ? 0 : std::exp(y * softmax_scale);
      total += y;
    }
    for (i64 j = 0; j < tokens; ++j) ys[row * tokens + j] /= total;
  }
  return ys;
}

}  // namespace user_ops
