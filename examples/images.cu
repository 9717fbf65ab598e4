// uint8 NHWC images to normalised fp16 NCHW, and back. The constants need no GPU memory.
#include <array>
#include <weft/map.cuh>

#include "harness.hpp"

struct standardize {
  WEFT_HOST_DEVICE float operator()(std::uint8_t pixel, float mean, float deviation) const {
    return (static_cast<float>(pixel) - mean) / deviation;
  }
};

struct restore {
  WEFT_HOST_DEVICE float operator()(float x, float mean, float deviation) const { return x * deviation + mean; }
};

int main(int argc, char** argv) {
  return example::run("images", argc, argv, [](auto on) {
    constexpr std::int64_t count = 32;
    constexpr std::int64_t side = 224;
    constexpr std::int64_t plane = side * side;
    const std::array means{123.7F, 116.3F, 103.5F};
    const std::array deviations{58.4F, 57.1F, 57.4F};
    const auto pixel_at = [](std::int64_t i) { return i % 251; };
    const auto pixels = example::tensor_of<std::uint8_t>(on, {count, side, side, 3}, pixel_at);
    auto restored = example::tensor_of<std::uint8_t>(on, {count, side, side, 3}, 255.0F);
    auto x = example::tensor_of<__half>(on, {count, 3, side, side}, 0.0F);
    const weft::dims as_nchw{0, 3, 1, 2};

    const auto forward = [&] {
      weft::map(on, x.view(), standardize{}, pixels.view().permute(as_nchw), weft::along(1, means),
                weft::along(1, deviations));
    };

    forward();
    x.expect("x", 2e-3, [&](std::int64_t i) {
      const std::int64_t channel = i / plane % 3;
      const auto pixel = static_cast<float>(pixel_at((i / (3 * plane) * plane + i % plane) * 3 + channel));
      return (pixel - means.at(static_cast<std::size_t>(channel))) / deviations.at(static_cast<std::size_t>(channel));
    });
    // Truncation would turn 99.99 into 99.
    weft::map(on, weft::rounded(restored.view().permute(as_nchw)), restore{}, x.view(), weft::along(1, means),
              weft::along(1, deviations));
    restored.expect("restored", 0, pixel_at);
    example::measure(on, "uint8 NHWC to fp16 NCHW, 32 x 224 x 224 x 3", pixels.bytes() + x.bytes(), forward);
  });
}
