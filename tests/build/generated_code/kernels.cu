// The kernels whose generated code check.cmake reads.
#include <weft/normalize.cuh>

struct center {
  WEFT_HOST_DEVICE float operator()(float mean, float x) const { return x - mean; }
};

void instantiate(const weft::view<__half>& x, const weft::view<float>& per_channel) {
  weft::map(weft::gpu{}, x, weft::plus{}, x, weft::along(1, per_channel));
  weft::reduce(weft::gpu{}, weft::outs(per_channel, per_channel), weft::moments{}, {0}, x);
  weft::normalize(weft::gpu{}, x, weft::summarize(weft::mean{}, {0}, x), weft::per_element(center{}));
}
