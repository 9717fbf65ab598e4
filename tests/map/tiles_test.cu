// Maps whose operands disagree on their order, which the GPU takes in tiles.
#include <weft/map.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct combine {
  struct result {
    float sum, difference;
  };
  WEFT_HOST_DEVICE result operator()(float a, std::uint8_t b, float c, std::int64_t i) const {
    return {a + static_cast<float>(b) + c, a - static_cast<float>(i % 50)};
  }
};

struct triple {
  std::uint16_t parts[3];
};

placement transposed(std::int64_t rows, std::int64_t columns, std::int64_t skip = 0) {
  return {{rows, columns}, {1, rows}, skip, rows * columns + skip};
}

template <class T, class On>
void check_transpose(const On& on, std::int64_t rows, std::int64_t columns, std::int64_t skip) {
  generator random(rows);
  const values x = random_integers(random, rows * columns, 0, 200);
  const tensor<T> in(on, transposed(rows, columns, skip), x);
  const tensor<T> out(on, placement{{rows, columns}, {columns + skip, 1}, skip, rows * (columns + skip) + skip});
  INFO(rows, " x ", columns, " from element ", skip);
  if (std::is_same_v<On, weft::gpu>) {
    REQUIRE(weft::explain_map(on, out.view(), weft::relu{}, in.view()).find("tiles") != std::string::npos);
  }
  weft::map(on, out.view(), weft::relu{}, in.view());
  check_equal(out.read(), x);
}

}  // namespace

TEST_ON_BOTH("a transpose is right at sizes around its tiles, at any alignment") {
  for (const std::int64_t rows : {191, 192, 257}) {
    for (const std::int64_t columns : {255, 256, 321}) {
      for (const std::int64_t skip : {0, 1}) {
        check_transpose<std::uint8_t>(on, rows, columns, skip);
        check_transpose<__half>(on_tiny_grid(on), rows, columns, skip);
        check_transpose<double>(on, rows, columns, skip);
      }
    }
  }
  check_transpose<__half>(on, 3, 50'001, 0);
  check_transpose<__half>(on, 50'001, 3, 1);
}

GPU_TEST("a transpose is right with tiles of full size") {
  for (const std::int64_t side : {2303, 2304, 2305}) check_transpose<__half>(weft::gpu{}, side, 4608 - side, side % 2);
}

TEST_ON_BOTH("each of several inputs and outputs may have its own layout, and one may be in place") {
  generator random(12);
  int tiled = 0;
  for (int round = 0; round < 60; ++round) {
    dims shape;
    while (size_of(shape) < 33'000) shape = random_shape(random, 2, 150'000);
    const std::int64_t size = size_of(shape);
    const dims part = round % 2 == 0 ? shape : random_broadcast(random, shape);
    const std::int64_t axis = pick(random, 0, shape.size() - 1);
    const values a = random_integers(random, size, -9, 9);
    const values b = random_integers(random, size_of(part), 0, 99);
    const values c = random_integers(random, shape[axis], -9, 9);
    const tensor<float> first(on, random_placement(random, shape), a);
    const tensor<std::uint8_t> second(on, random_placement(random, part), b);
    const tensor<__half> third(on, random_placement(random, {shape[axis]}), c);
    const tensor<__half> sums(on, random_placement(random, shape));
    INFO(shown(shape), shown(sums.view().strides()), shown(first.view().strides()), shown(second.view().strides()));
    const auto out = weft::outs(sums.view(), first.view());
    const auto laid = weft::along(axis, third.view());
    const std::string plan =
        weft::explain_map(on, out, combine{}, first.view(), second.view(), laid, weft::flat_index());
    tiled += plan.find("tiles") != std::string::npos ? 1 : 0;

    weft::map(round % 3 == 0 ? on_tiny_grid(on) : on, out, combine{}, first.view(), second.view(), laid,
              weft::flat_index());

    const std::vector<std::int64_t> in_part = positions_in(shape, part);
    const std::int64_t stride = row_major(shape).strides[axis];
    values expected_sums(size);
    values expected_differences(size);
    for (std::int64_t i = 0; i < size; ++i) {
      expected_sums[i] = a[i] + b[in_part[i]] + c[i / stride % shape[axis]];
      expected_differences[i] = a[i] - static_cast<double>(i % 50);
    }
    check_equal(sums.read(), expected_sums);
    check_equal(first.read(), expected_differences);
  }
  CHECK((tiled > 20) == std::is_same_v<On, weft::gpu>);
}

TEST_ON_BOTH("structs whose size is no power of two are transposed") {
  constexpr std::int64_t rows = 201;
  constexpr std::int64_t columns = 333;
  std::vector<triple> elements;
  elements.reserve(rows * columns);
  for (std::uint16_t i = 0; i < rows; ++i) {
    for (std::uint16_t j = 0; j < columns; ++j) elements.push_back({{i, j, 7}});
  }
  const tensor<triple> in(on, transposed(rows, columns, 1), elements, std::in_place);
  const tensor<triple> out(on, row_major({rows, columns}), std::vector<triple>(elements.size()), std::in_place);
  weft::copy(on, out.view(), in.view());
  CHECK(std::memcmp(out.elements().data(), elements.data(), elements.size() * sizeof(triple)) == 0);
}
