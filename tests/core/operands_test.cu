// Positions and constants as inputs, and rounded outputs.
#include <weft/map.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct both_ways {
  struct result {
    float first, second;
  };
  WEFT_HOST_DEVICE result operator()(float x) const { return {x, x}; }
};

}  // namespace

TEST_ON_BOTH("the flat index is row-major in every layout") {
  generator random(13);
  for (int round = 0; round < 80; ++round) {
    const dims shape = random_shape(random, 0, 70'000);
    const tensor<int> out(on, random_placement(random, shape));
    INFO(shown(shape), shown(out.view().strides()));
    weft::copy(on, out.view(), weft::flat_index());
    check_equal(out.read(), iota(size_of(shape)));
  }
}

TEST_ON_BOTH("constants along an axis reach their own elements, in every layout") {
  generator random(14);
  const std::array<float, 3> offsets = {100, 200, 300};
  for (int round = 0; round < 60; ++round) {
    const dims shape{pick(random, 1, 4), 3, pick(random, 1, 90), pick(random, 60, 130)};
    const values x = random_integers(random, size_of(shape), 0, 99);
    const tensor<std::uint8_t> in(on, round % 2 == 0 ? channels_last(shape) : random_placement(random, shape), x);
    const tensor<__half> out(on, round % 3 == 0 ? channels_last(shape) : random_placement(random, shape));
    INFO(shown(shape), shown(out.view().strides()), shown(in.view().strides()));
    weft::map(on, out.view(), weft::plus{}, in.view(), weft::along(-3, offsets));
    values expected = x;
    for (std::int64_t i = 0; i < size_of(shape); ++i) expected[i] += offsets.at(i / (shape[2] * shape[3]) % 3);
    check_equal(out.read(), expected);
  }
}

TEST_ON_BOTH("constants come from braces, and must be as many as the axis is long") {
  const tensor<float> out(on, dims{2, 3});
  check_error(weft::error_code::bad_shape, "input 0 with shape (3) does not lie along axis 0",
              [&] { weft::copy(on, out.view(), weft::along(0, {1.0F, 2.0F, 3.0F})); });
  check_equal(out.read(), filled(6, 77));
  weft::copy(on, out.view(), weft::along(1, {1.0F, 2.0F, 3.0F}));
  check_equal(out.read(), {1, 2, 3, 1, 2, 3});
}

TEST_ON_BOTH("a rounded output goes to the nearest integer, ties to even, and saturates") {
  const tensor<float> x(on, {9}, {-0.6, 0.5, 1.5, 2.5, 2.51, 254.5, 254.6, 1e9, NAN});
  const tensor<std::uint8_t> nearest(on, dims{9});
  const tensor<std::uint8_t> truncated(on, dims{9});
  weft::map(on, weft::outs(weft::rounded(nearest.view()), truncated.view()), both_ways{}, x.view());
  check_equal(nearest.read(), {0, 0, 2, 2, 3, 254, 255, 255, 0});
  check_equal(truncated.read(), {0, 0, 1, 2, 2, 254, 254, 255, 0});

  const tensor<__half> halves(on, {4}, {-1.5, -2.5, -2.75, -300});
  const tensor<std::int8_t> signed_bytes(on, dims{4});
  weft::copy(on, weft::rounded(signed_bytes.view()), halves.view());
  check_equal(signed_bytes.read(), {-2, -2, -3, -128});
}
