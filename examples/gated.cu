// y = a * sigmoid(a * b), where b has a value for each channel. The backward comes from the forward, and gives both
// gradients in one pass.
#include <cmath>
#include <weft/gradient.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "harness.hpp"

struct gated {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    using std::exp;
    return a / (1 + exp(-a * b));
  }
};

int main(int argc, char** argv) {
  return example::run("gated", argc, argv, [](auto on) {
    constexpr std::int64_t batch = 64;
    constexpr std::int64_t channels = 96;
    constexpr std::int64_t side = 56;
    const weft::dims shape{batch, channels, side, side};
    const auto a = example::tensor_of<__half>(on, shape, 2.0F);
    const auto dy = example::tensor_of<__half>(on, shape, 0.5F);
    // The sigmoid is 1/2 in even channels and 3/4 in odd ones, where its slopes are 1/4 and 3/16.
    const example::tensor b(on, {channels, 1, 1}, [](std::int64_t c) { return c % 2 == 0 ? 0 : std::log(3.0) / 2; });
    auto y = example::tensor_of<__half>(on, shape, 0.0F);
    auto da = example::tensor_of<__half>(on, shape, 0.0F);
    example::tensor db(on, {channels, 1, 1});

    const auto forward = [&] { weft::map(on, y.view(), gated{}, a.view(), b.view()); };
    const auto backward = [&] {
      weft::map(on, weft::outs(da.view(), weft::reduce_into(db.view())), weft::gradient(gated{}), dy.view(), a.view(),
                b.view());
    };

    forward();
    backward();
    const auto is_even = [](std::int64_t i) { return i / (side * side) % 2 == 0; };
    constexpr double sum_of_dy = 0.5 * batch * side * side;
    y.expect("y", 0, [&](std::int64_t i) { return is_even(i) ? 1 : 1.5; });
    da.expect("da", 2e-4, [&](std::int64_t i) { return 0.5 * (is_even(i) ? 0.5 : 0.75 + std::log(3.0) * 3 / 16); });
    db.expect("db", 1, [](std::int64_t c) { return sum_of_dy * 2 * 2 * (c % 2 == 0 ? 1.0 / 4 : 3.0 / 16); });
    example::measure(on, "y, 64 x 96 x 56 x 56 fp16", 2 * a.bytes(), forward);
    example::measure(on, "both gradients", 3 * a.bytes(), backward);
  });
}
