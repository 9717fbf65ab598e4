// Three ops of a language model that look things up: embeddings, RoPE by positions, and cross-entropy.
#include <cmath>
#include <weft/normalize.cuh>

#include "harness.hpp"

using i64 = std::int64_t;

template <class On>
void embed(const On& on) {
  const i64 tokens = 2048, width = 1024, vocabulary = 1000;
  const auto id_of = [](i64 token) { return token * 7 % vocabulary; };
  const example::tensor table(on, {vocabulary, width}, [](i64 i) { return i % 4099; });
  const example::tensor places(on, {tokens, width}, 0.5F);
  const auto ids = example::tensor_of<int>(on, {tokens, 1}, id_of);
  example::tensor y(on, {tokens, width});

  const auto op = [&] {
    weft::map(on, y.view(), weft::plus{}, weft::take(table.view(), 0, ids.view()), places.view());
  };

  op();
  y.expect("y", 0, [&](i64 i) { return static_cast<double>((id_of(i / width) * width + i % width) % 4099) + 0.5; });
  example::measure(on, "embeddings, 2048 x 1024", 3 * y.bytes(), op);
}

struct rotate {
  struct result {
    float a, b;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float c, float s) const {
    return {a * c - b * s, b * c + a * s};
  }
};

template <class On>
void rope(const On& on) {
  const i64 tokens = 1024, heads = 16, half = 64;
  const auto position_of = [](i64 token) { return token % 100; };
  const auto angle = [](i64 i) {
    const i64 position = i / half;
    return static_cast<double>(position) / static_cast<double>(1 + i % half);
  };
  const example::tensor cos(on, {100, 1, half}, [&](i64 i) { return std::cos(angle(i)); });
  const example::tensor sin(on, {100, 1, half}, [&](i64 i) { return std::sin(angle(i)); });
  const auto positions = example::tensor_of<i64>(on, {tokens, 1, 1}, position_of);
  example::tensor q(on, {tokens, heads, 2 * half}, [](i64 i) { return i % (2 * half) < half; });

  const auto a = q.view().slice(2, 0, half), b = q.view().slice(2, half, 2 * half);
  const auto op = [&] {
    weft::map(on, weft::outs(a, b), rotate{}, a, b, weft::take(cos.view(), 0, positions.view()),
              weft::take(sin.view(), 0, positions.view()));
  };

  op();
  q.expect("q", 1e-6, [&](i64 i) {
    const double turned = angle(position_of(i / (heads * 2 * half)) * half + i % half);
    return i % (2 * half) < half ? std::cos(turned) : std::sin(turned);
  });
  example::measure(on, "RoPE by positions, 1024 x 16 x 128", 2 * q.bytes(), op);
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
    return std::exp(x - row.peak) * row.share - (place == label ? 1.0F : 0.0F);
  }
};

template <class On>
void cross_entropy(const On& on) {
  const i64 rows = 64, classes = 131'072;
  const auto label_of = [](i64 row) { return row * 2001; };
  // Odd classes are three times as likely as even ones.
  const auto chance = [](i64 place) { return (place % 2 == 0 ? 0.5 : 1.5) / classes; };
  const example::tensor logits(on, {rows, classes}, [](i64 i) { return i % 2 == 0 ? 0 : std::log(3.0); });
  const auto labels = example::tensor_of<int>(on, {rows, 1}, label_of);
  example::tensor loss(on, {rows}), gradient(on, {rows, classes});

  const auto op = [&] {
    weft::normalize(on, gradient.view(), weft::summarize(weft::softmax_terms{}, {1}, logits.view()),
                    weft::per_group(weft::outs(loss.view()), row_loss{}, weft::take(logits.view(), 1, labels.view())),
                    weft::per_element(logit_gradient{}, labels.view(), weft::index(1)));
  };

  op();
  loss.expect("loss", 1e-4, [&](i64 row) { return -std::log(chance(label_of(row))); });
  gradient.expect("gradient", 1e-7, [&](i64 i) { return chance(i) - (i % classes == label_of(i / classes) ? 1 : 0); });
  example::measure(on, "cross-entropy, 64 x 131072", 2 * logits.bytes(), op);
}

int main(int argc, char** argv) {
  return example::run("lookups", argc, argv, [](auto on) {
    embed(on);
    rope(on);
    cross_entropy(on);
  });
}
