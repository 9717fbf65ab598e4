// RMS norm's backward, with one weight for all samples, and with a scale for each as in a diffusion transformer.
#include "harness.hpp"
#include "rms_backward.cuh"

int main(int argc, char** argv) {
  return example::run("rms_backward", argc, argv, [](auto on) {
    constexpr std::int64_t samples = 4;
    constexpr std::int64_t tokens = 1024;
    constexpr std::int64_t length = 2048;
    const weft::dims shape{samples, tokens, length};
    // A row of x alternates between -2 and 14, so its root mean square is 10. dy is 1 where x is -2, and else 0.
    const auto x = example::tensor_of<__half>(on, shape, [](std::int64_t i) { return i % 2 == 0 ? -2 : 14; });
    const auto dy = example::tensor_of<__half>(on, shape, [](std::int64_t i) { return i % 2 == 0 ? 1 : 0; });
    const example::tensor invstd(on, {samples, tokens}, 0.1F);
    auto dx = example::tensor_of<__half>(on, shape, 0.0F);

    for (const std::int64_t scales : {std::int64_t{1}, samples}) {
      const auto weight = example::tensor_of<__half>(on, {scales, 1, length}, [](auto i) { return 1 + i / length; });
      example::tensor dweight(on, {scales, 1, length});
      const auto backward = [&] {
        rms::backward(on, dx.view(), dweight.view(), dy.view(), x.view(), weight.view(), invstd.view());
      };

      backward();
      const std::int64_t rows = samples * tokens / scales;
      dweight.expect("dweight", 1e-2, [=](auto i) { return i % 2 == 0 ? -0.2 * static_cast<double>(rows) : 0; });
      dx.expect("dx", 1e-3, [=](std::int64_t i) {
        const std::int64_t scale = 1 + i / length / rows;
        return static_cast<double>(scale) * (i % 2 == 0 ? 0.098 : 0.014);
      });
      const char* const name = scales == 1 ? "one weight, 4 x 1024 x 2048 fp16" : "a scale for each sample";
      example::measure(on, name, 3 * x.bytes(), backward);
    }
  });
}
