// LayerNorm over the channels of NCHW, as in ConvNeXt and SAM.
#include <weft/normalize.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct affine {
  float mean, rstd;
};

struct standardize {
  WEFT_HOST_DEVICE affine operator()(auto moments) const {
    const auto [mean, variance] = moments;
    return {mean, 1 / sqrtf(variance + 1e-6F)};
  }
};

struct apply {
  WEFT_HOST_DEVICE float operator()(affine a, float x, float w, float b) const { return (x - a.mean) * a.rstd * w + b; }
};

void channel_layernorm(out<bf16> y, in<bf16> x, in<float> w, in<float> b) {
  weft::normalize(on, y, weft::summarize(weft::moments{}, {1}, x), weft::per_group(standardize{}),
                  weft::per_element(apply{}, weft::along(1, w), weft::along(1, b)));
}

job make(const weft::dims& shape) {
  const i64 channels = shape[1];
  const i64 plane = shape[2] * shape[3];
  const auto x = tensor<bf16>(shape);
  const auto y = tensor<bf16>(shape);
  const auto w = tensor<float>({channels});
  const auto b = tensor<float>({channels});
  const auto run = [=] { channel_layernorm(y, x, w, b); };
  const auto check = [=] {
    const values xs = read(x);
    const values ws = read(w);
    const values bs = read(b);
    values ys(xs.size());
    for (i64 pixel = 0; pixel < shape[0] * plane; ++pixel) {
      const auto at = [&](i64 channel) { return (pixel / plane * channels + channel) * plane + pixel % plane; };
      double mean = 0;
      double mean_square = 0;
      for (i64 c = 0; c < channels; ++c) {
        mean += xs[at(c)] / static_cast<double>(channels);
        mean_square += xs[at(c)] * xs[at(c)] / static_cast<double>(channels);
      }
      const double deviation = std::sqrt(mean_square - mean * mean + 1e-6);
      for (i64 c = 0; c < channels; ++c) ys[at(c)] = (xs[at(c)] - mean) / deviation * ws[c] + bs[c];
    }
    run();
    expect("y", y, ys, {0.01, 1e-4});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  for (const weft::dims& shape : {weft::dims{2, 96, 28, 28}, {3, 384, 7, 7}}) {
    list.checked.push_back({with_shape("channel_layernorm", shape), [=] { return make(shape); }});
  }
  for (const weft::dims& shape :
       {weft::dims{128, 96, 56, 56}, {32, 256, 64, 64}, {256, 384, 14, 14}, {512, 768, 7, 7}}) {
    const i64 bytes = shape[0] * shape[1] * shape[2] * shape[3] * 4;
    list.timed.push_back({with_shape("channel_layernorm", shape), bytes, [=] { return make(shape); }});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
