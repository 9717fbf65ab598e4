// RoPE in place on the 40 Q and K heads of a packed (tokens, 48, 128), by halves or by even and odd columns.
#include <weft/map.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct rotate {
  struct result {
    float a, b;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float c, float s) const {
    return {a * c - b * s, b * c + a * s};
  }
};

void rope(out<bf16> qk, in<float> cos, in<float> sin, bool interleaved) {
  const auto a = interleaved ? qk.slice(2, 0, 128, 2) : qk.slice(2, 0, 64);
  const auto b = interleaved ? qk.slice(2, 1, 128, 2) : qk.slice(2, 64, 128);
  weft::map(on, weft::outs(a, b), rotate{}, a, b, cos.unsqueeze(1), sin.unsqueeze(1));
}

/// With a position for each token, as in serving, the tables are read through pointers.
struct rotate_at {
  const float* cos;
  const float* sin;
  WEFT_HOST_DEVICE rotate::result operator()(float a, float b, int position, i64 j) const {
    // NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result): the tables are far below 2^31 elements
    return rotate{}(a, b, cos[position * 64 + j], sin[position * 64 + j]);
  }
};

void rope_at(out<bf16> qk, in<float> cos, in<float> sin, in<int> positions) {
  const auto a = qk.slice(2, 0, 64);
  const auto b = qk.slice(2, 64, 128);
  weft::map(on, weft::outs(a, b), rotate_at{cos.data(), sin.data()}, a, b, weft::along(0, positions), weft::index(2));
}

enum class variant { halves, interleaved, positions };

job make(i64 tokens, variant kind) {
  const bool interleaved = kind == variant::interleaved;
  const auto qkv = tensor<bf16>({tokens, 48, 128});
  const auto cos = tensor<float>({tokens, 64}, -0.7, 0.7);
  const auto sin = tensor<float>({tokens, 64}, -0.7, 0.7);
  const auto positions = tensor<int>({tokens}, 0, static_cast<double>(tokens - 1));
  const auto run = [=] {
    if (kind == variant::positions) {
      rope_at(qkv.slice(1, 0, 40), cos, sin, positions);
    } else {
      rope(qkv.slice(1, 0, 40), cos, sin, interleaved);
    }
  };
  const auto check = [=] {
    const values xs = read(qkv);
    const values cosines = read(cos);
    const values sines = read(sin);
    const values table_rows = read(positions);
    values ys = xs;
    for (i64 token = 0; token < tokens; ++token) {
      const i64 position = kind == variant::positions ? static_cast<i64>(table_rows[token]) : token;
      for (i64 head = 0; head < 40; ++head) {
        for (i64 j = 0; j < 64; ++j) {
          const i64 a = (token * 48 + head) * 128 + (interleaved ? 2 * j : j);
          const i64 b = a + (interleaved ? 1 : 64);
          const i64 angle = position * 64 + j;
          ys[a] = xs[a] * cosines[angle] - xs[b] * sines[angle];
          ys[b] = xs[b] * cosines[angle] + xs[a] * sines[angle];
        }
      }
    }
    run();
    expect("qkv", qkv, ys, {0.01, 1e-5});
  };
  return {run, check};
}

cases list_cases() {
  constexpr i64 tokens = 8192;
  constexpr i64 bytes = tokens * (40 * 128 * 4 + 512);  // A token also reads a row of each table.
  cases list;
  const auto add = [&](const std::string& name, variant kind) {
    list.checked.push_back({name, [=] { return make(19, kind); }});
    list.timed.push_back({with_shape(name, {tokens, 40, 128}), bytes, [=] { return make(tokens, kind); }});
  };
  add("rope_halves", variant::halves);
  add("rope_interleaved", variant::interleaved);
  add("rope_positions", variant::positions);
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
