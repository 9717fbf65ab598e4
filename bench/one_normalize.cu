// A file with one custom normalize, whose compile time compile_time.sh measures.
#include <cmath>
#include <weft/normalize.cuh>

struct square {
  WEFT_HOST_DEVICE float operator()(float x) const { return x * x; }
};

struct scale {
  WEFT_HOST_DEVICE float operator()(float mean_square, float x, float weight) const {
    return x * weight / std::sqrt(mean_square + 1e-6F);
  }
};

void rms_norm(const weft::gpu& on, const weft::view<__half>& y, const weft::view<const __half>& x,
              const weft::view<const float>& weight) {
  weft::normalize(on, y, weft::summarize(weft::mapped(square{}, weft::mean{}), {1}, x),
                  weft::per_element(scale{}, weft::along(1, weight)));
}
