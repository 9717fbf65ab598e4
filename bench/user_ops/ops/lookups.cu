// Embeddings, RoPE by positions and cross-entropy, with `take`.
#include <weft/normalize.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct as_it_is {
  WEFT_HOST_DEVICE float operator()(float x) const { return x; }
};

job embedding(i64 tokens, i64 vocabulary, i64 width) {
  const auto table = tensor<bf16>({vocabulary, width});
  const auto y = tensor<bf16>({tokens, width});
  const auto ids = tensor<int>({tokens, 1}, 0, static_cast<double>(vocabulary - 1));
  const auto run = [=] { weft::map(on, y, as_it_is{}, weft::take(table, 0, ids)); };
  const auto check = [=] {
    const values entries = read(table);
    const values rows = read(ids);
    values ys(y.size());
    for (i64 i = 0; i < y.size(); ++i) ys[i] = entries[static_cast<i64>(rows[i / width]) * width + i % width];
    run();
    expect("y", y, ys, {0, 0});
  };
  return {run, check};
}

struct rotate {
  struct result {
    float a, b;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float c, float s) const {
    return {a * c - b * s, b * c + a * s};
  }
};

job rope(i64 tokens) {
  const auto qk = tensor<bf16>({tokens, 40, 128});
  const auto cos = tensor<float>({tokens, 1, 64}, -0.7, 0.7);
  const auto sin = tensor<float>({tokens, 1, 64}, -0.7, 0.7);
  const auto positions = tensor<int>({tokens, 1, 1}, 0, static_cast<double>(tokens - 1));
  const auto run = [=] {
    const auto a = qk.slice(2, 0, 64);
    const auto b = qk.slice(2, 64, 128);
    weft::map(on, weft::outs(a, b), rotate{}, a, b, weft::take(cos, 0, positions), weft::take(sin, 0, positions));
  };
  const auto check = [=] {
    const values xs = read(qk);
    const values cosines = read(cos);
    const values sines = read(sin);
    const values rows = read(positions);
    values ys = xs;
    for (i64 i = 0; i < qk.size(); ++i) {
      const i64 angle = static_cast<i64>(rows[i / 128 / 40]) * 64 + i % 64;
      ys[i] = xs[i] * cosines[angle] + (i % 128 < 64 ? -xs[i + 64] : xs[i - 64]) * sines[angle];
    }
    run();
    expect("qk", qk, ys, {0.01, 1e-5});
  };
  return {run, check};
}

struct row_terms {
  float peak, share;
};

struct row_loss {
  struct result {
    row_terms terms;
    float loss;
  };
  WEFT_HOST_DEVICE result operator()(auto found, float of_label) const {
    const float total = found.total;
    return {{found.peak, 1 / total}, found.peak - of_label + std::log(total)};
  }
};

struct logit_gradient {
  WEFT_HOST_DEVICE float operator()(row_terms row, float x, int label, i64 place) const {
    return expf(x - row.peak) * row.share - (place == label ? 1.0F : 0.0F);
  }
};

job cross_entropy(i64 rows, i64 classes) {
  const auto logits = tensor<bf16>({rows, classes}, -8, 8);
  const auto gradient = tensor<bf16>({rows, classes});
  const auto labels = tensor<int>({rows, 1}, 0, static_cast<double>(classes - 1));
  const auto loss = tensor<float>({rows});
  const auto run = [=] {
    weft::normalize(on, gradient, weft::summarize(weft::softmax_terms{}, {1}, logits),
                    weft::per_group(weft::outs(loss), row_loss{}, weft::take(logits, 1, labels)),
                    weft::per_element(logit_gradient{}, labels, weft::index(1)));
  };
  const auto check = [=] {
    values xs = read(logits);
    const values targets = read(labels);
    values losses(rows);
    for (i64 i = 0; i < rows; ++i) {
      double* const row = xs.data() + i * classes;
      const auto label = static_cast<i64>(targets[i]);
      double total = 0;
      for (i64 j = 0; j < classes; ++j) total += std::exp(row[j]);
      losses[i] = std::log(total) - row[label];
      for (i64 j = 0; j < classes; ++j) row[j] = std::exp(row[j]) / total - (j == label ? 1 : 0);
    }
    run();
    expect("loss", loss, losses, {1e-5, 1e-4});
    expect("gradient", gradient, xs, {0.01, 0});
  };
  return {run, check};
}

cases list_cases() {
  constexpr i64 tokens = 8192;
  cases list;
  list.checked.push_back({"take_embedding", [] { return embedding(33, 100, 264); }});
  list.checked.push_back({"take_rope", [] { return rope(19); }});
  list.checked.push_back({"take_cross_entropy", [] { return cross_entropy(9, 50257); }});
  for (const i64 width : {768, 4096}) {
    const i64 count = tokens * 4096 / width;
    list.timed.push_back({with_shape("take_embedding", {count, width}), count * width * 4,
                          [=] { return embedding(count, 8 * count, width); }});
  }
  list.timed.push_back(
      {with_shape("take_rope", {tokens, 40, 128}), tokens * (40 * 128 * 4 + 512), [] { return rope(tokens); }});
  for (const weft::dims& shape : {weft::dims{2048, 131072}, {4096, 50257}}) {
    list.timed.push_back({with_shape("take_cross_entropy", shape), shape[0] * shape[1] * 4,
                          [=] { return cross_entropy(shape[0], shape[1]); }});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
