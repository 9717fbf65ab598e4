// The kernels whose generated code check.cmake reads.
#include <weft/each.cuh>
#include <weft/gradient.hpp>
#include <weft/normalize.cuh>

struct center {
  WEFT_HOST_DEVICE float operator()(float mean, float x) const { return x - mean; }
};

struct center_twice {
  struct result {
    float element, summed;
  };
  WEFT_HOST_DEVICE result operator()(float mean, float x) const { return {x - mean, x - mean}; }
};

struct hide {
  WEFT_HOST_DEVICE float operator()(float x, bool hidden) const { return hidden ? -INFINITY : x; }
};

struct masked_softmax {
  WEFT_HOST_DEVICE float operator()(auto terms, float x, bool hidden) const {
    return hidden ? 0 : expf(x - terms.peak) / terms.total;
  }
};

struct rotation {
  struct result {
    float a, b;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float c, float s) const {
    return {a * c - b * s, b * c + a * s};
  }
};

struct stencil {
  WEFT_HOST_DEVICE float operator()(float x, float north, float south, float west, float east) const {
    return north + south + west + east - 4 * x;
  }
};

struct embedding {
  WEFT_HOST_DEVICE float operator()(float x) const { return x; }
};

void instantiate_as_users_would(const weft::view<__half>& x, const weft::view<float>& wide,
                                const weft::view<bool>& mask, const weft::view<int>& ids) {
  weft::normalize(weft::gpu{}, x, weft::summarize(weft::mapped(hide{}, weft::softmax_terms{}), {1}, x, mask),
                  weft::per_element(masked_softmax{}));
  weft::map(weft::gpu{}, weft::outs(x, x), rotation{}, x, x, wide, wide);
  weft::map(weft::gpu{}, wide, stencil{}, wide, wide, wide, wide, wide);
  weft::map(weft::gpu{}, x, embedding{}, weft::take(x, 0, ids));
}

struct scale_and_subtract {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b, T c) const {
    return a * b - c;
  }
};

extern "C" __global__ void three_gradients(float* p) {
  const auto [da, db, dc] = weft::gradient(scale_and_subtract{})(p[0], p[1], p[2], p[3]);
  p[1] = da;
  p[2] = db;
  p[3] = dc;
}

void instantiate(const weft::view<__half>& x, const weft::view<float>& per_channel) {
  weft::map(weft::gpu{}, x, weft::plus{}, x, weft::along(1, per_channel));
  weft::reduce(weft::gpu{}, weft::outs(per_channel, per_channel), weft::moments{}, {0}, x);
  weft::map(weft::gpu{}, weft::each({x}), weft::plus{}, weft::each({x}), per_channel);
  weft::reduce(weft::gpu{}, per_channel, weft::sum{}, weft::all_axes, weft::each({x}));
  weft::normalize(weft::gpu{}, x, weft::summarize(weft::mean{}, {0}, x), weft::per_element(center{}));
  weft::normalize(weft::gpu{}, weft::outs(x, weft::reduce_into(per_channel)), weft::summarize(weft::mean{}, {1}, x),
                  weft::per_element(center_twice{}));
}
