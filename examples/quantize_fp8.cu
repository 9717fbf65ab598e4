// Quantises bf16 to fp8 with the scale of an earlier step, and finds the amax for the next one, in one pass.
#include <weft/map_reduce.cuh>

#include "harness.hpp"

struct quantize {
  struct result {
    float scaled;    // is stored as fp8, which saturates
    float observed;  // is reduced
  };
  WEFT_HOST_DEVICE result operator()(float x, float scale) const { return {x * scale, x}; }
};

int main(int argc, char** argv) {
  return example::run("quantize_fp8", argc, argv, [](auto on) {
    const weft::dims shape{2048, 4096};
    constexpr std::int64_t outlier = 1'234'567;
    const auto x =
        example::tensor_of<__nv_bfloat16>(on, shape, [](std::int64_t i) { return i == outlier ? -96 : i % 15 - 7; });
    const example::tensor scale(on, {}, 8.0F);
    auto q = example::tensor_of<__nv_fp8_e4m3>(on, shape, 0.0F);
    example::tensor amax(on, {});

    const auto step = [&] {
      weft::map_reduce(on, q.view(), amax.view(), quantize{}, weft::absmax{}, weft::all_axes, x.view(), scale.view());
    };

    step();
    q.expect("q", 0, [](std::int64_t i) { return i == outlier ? -448 : 8 * (i % 15 - 7); });
    amax.expect("amax", 0, [](std::int64_t) { return 96; });
    example::measure(on, "bf16 to fp8 with its amax, 2048 x 4096", x.bytes() + q.bytes(), step);
  });
}
