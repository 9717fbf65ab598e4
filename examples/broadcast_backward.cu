// The backward of y = x * scale + shift, where scale and shift have shape (C, 1, 1). It takes one pass, and the
// gradients of those two accumulate.
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "harness.hpp"

struct gradients {
  struct result {
    float dx, dscale, dshift;
  };
  WEFT_HOST_DEVICE result operator()(float dy, float x, float scale) const { return {dy * scale, dy * x, dy}; }
};

int main(int argc, char** argv) {
  return example::run("broadcast_backward", argc, argv, [](auto on) {
    constexpr std::int64_t batch = 64;
    constexpr std::int64_t channels = 96;
    constexpr std::int64_t side = 49;
    const weft::dims shape{batch, channels, side, side};
    const auto x = example::tensor_of<__half>(on, shape, [](std::int64_t i) { return i / (side * side) % channels; });
    const auto dy = example::tensor_of<__half>(on, shape, 0.5F);
    const example::tensor scale(on, {channels, 1, 1}, 3.0F);
    auto dx = example::tensor_of<__half>(on, shape, 0.0F);
    example::tensor grad_scale(on, {channels, 1, 1}, 1.0F);
    example::tensor grad_shift(on, {channels, 1, 1}, 1.0F);

    const auto backward = [&] {
      weft::map(on,
                weft::outs(dx.view(), weft::reduce_into(weft::add_to(grad_scale.view())),
                           weft::reduce_into(weft::add_to(grad_shift.view()))),
                gradients{}, dy.view(), x.view(), scale.view());
    };

    backward();
    constexpr double sum_of_dy = 0.5 * batch * side * side;
    grad_scale.expect("grad_scale", 1, [](std::int64_t c) { return 1 + sum_of_dy * static_cast<double>(c); });
    grad_shift.expect("grad_shift", 0, [](std::int64_t) { return 1 + sum_of_dy; });
    dx.expect("dx", 0, [](std::int64_t) { return 1.5; });
    example::measure(on, "three gradients, 64 x 96 x 49 x 49 fp16", 3 * x.bytes(), backward);
  });
}
