// The kernels whose generated code check.cmake reads.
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

void instantiate(const weft::view<__half>& x, const weft::view<float>& per_channel) {
  weft::map(weft::gpu{}, x, weft::plus{}, x, weft::along(1, per_channel));
  weft::reduce(weft::gpu{}, weft::outs(per_channel, per_channel), weft::moments{}, {0}, x);
  weft::normalize(weft::gpu{}, x, weft::summarize(weft::mean{}, {0}, x), weft::per_element(center{}));
  weft::normalize(weft::gpu{}, weft::outs(x, weft::reduce_into(per_channel)), weft::summarize(weft::mean{}, {1}, x),
                  weft::per_element(center_twice{}));
}
