// Maps and reductions past 2^31 and 2^32 elements.
#include <weft/map.cuh>
#include <weft/map_reduce.cuh>

#include "../support/huge.cuh"

using namespace testing;
using weft::dims;

namespace {

/// i % 251, which differs between indices that are 2^31 or 2^32 apart, plus a constant and (i / row) % 3.
struct pattern {
  int added = 0;
  std::int64_t row = INT64_MAX;
  __device__ float operator()(std::int64_t i) const { return static_cast<float>(i % 251 + added + i / row % 3); }
};

struct add_row {
  WEFT_HOST_DEVICE std::int64_t operator()(std::uint8_t x, std::int64_t row) const { return x + row % 3; }
};

/// The pattern of a matrix with these extents, as its transpose lies in memory.
struct transposed {
  std::int64_t rows, columns;
  __device__ float operator()(std::int64_t i) const { return pattern{}(i % rows * columns + i / rows); }
};

/// The pattern's sum over `count` indices that are `step` apart, for groups that start `apart` apart.
struct pattern_sum {
  std::int64_t apart, step, count;
  __device__ float operator()(std::int64_t group) const {
    std::int64_t total = 0;
    for (std::int64_t k = 0; k < count; ++k) total += (group * apart + k * step) % 251;
    return static_cast<float>(total);
  }
};

/// Counts down from `first`.
struct backwards {
  std::int64_t first;
  __device__ std::int64_t operator()(std::int64_t i) const { return first - i; }
};

/// The pattern of a matrix with its rows in reverse.
struct upside_down {
  std::int64_t rows, columns;
  __device__ float operator()(std::int64_t i) const {
    return pattern{}((rows - 1 - i / columns) * columns + i % columns);
  }
};

struct add_one_and_pass {
  struct result {
    int more;
    std::uint8_t same;
  };
  WEFT_HOST_DEVICE result operator()(std::uint8_t x) const { return {x + 1, x}; }
};

/// Rows of whole vectors and odd ones, just past 2^31 and 2^32 elements in all.
const dims matrices[] = {{46'352, 46'352}, {46'349, 46'351}, {65'552, 65'552}, {65'539, 65'543}};

}  // namespace

LARGE_TEST("a map and a sum cover 2^32 + 5 bytes") {
  constexpr std::int64_t size = (std::int64_t{1} << 32) + 5;
  constexpr std::int64_t rest = size % 251;
  constexpr std::int64_t expected = size / 251 * (250 * 251 / 2) + rest * (rest - 1) / 2 + 2 * size;
  const weft::gpu on;
  const huge<std::uint8_t> x({size}, pattern{});
  weft::map(on, x.view, weft::plus{}, x.view, 1);
  weft::map(on.with_limits({65535, 65535, 65535}), x.view, weft::plus{}, x.view, 1);
  x.check(pattern{2});

  const tensor<std::int64_t> result(on, dims{});
  weft::reduce(on, result.view(), weft::sum{}, weft::all_axes, x.view);
  check_equal(result.read(), {static_cast<double>(expected)});
  REQUIRE_CUDA(cudaMemset(x.view.data() + size - 9, 255, 1));
  weft::reduce(on, result.view(), weft::argmax{}, weft::all_axes, x.view);
  check_equal(result.read(), {static_cast<double>(size - 9)});
}

LARGE_TEST("coordinates are right past 2^32 elements in odd rows") {
  const huge<std::uint8_t> x({4'300'000, 1001}, pattern{});
  weft::map(weft::gpu{}, x.view, add_row{}, x.view, weft::index(0));
  x.check(pattern{0, 1001});
}

LARGE_TEST("a transposing copy passes 2^31 and 2^32 elements") {
  for (const dims& shape : matrices) {
    const huge<std::uint8_t> x(shape, pattern{});
    const huge<__half> y({shape[1], shape[0]}, constant{-1});
    weft::copy(weft::gpu{}, y.view, x.view.transpose(0, 1));
    y.check(transposed{shape[0], shape[1]});
  }
}

LARGE_TEST("a table and what is taken from it pass 2^31 and 2^32 elements") {
  for (const dims& shape : matrices) {
    const huge<std::uint8_t> table(shape, pattern{}), y(shape, constant{0});
    const huge<int> ids({shape[0], 1}, backwards{shape[0] - 1});
    weft::map(weft::gpu{}, y.view, weft::plus{}, weft::take(table.view, 0, ids.view), 0);
    y.check(upside_down{shape[0], shape[1]});
  }
}

LARGE_TEST("sums along rows and down columns pass 2^31 and 2^32 elements, alone and with a map") {
  for (const dims& shape : matrices) {
    for (const int axis : {0, 1}) {
      const pattern_sum expected = axis == 0 ? pattern_sum{1, shape[1], shape[0]} : pattern_sum{shape[1], 1, shape[1]};
      const huge<std::uint8_t> x(shape, pattern{});
      const huge<float> sums({shape[1 - axis]}, constant{-1});
      weft::reduce(weft::gpu{}, sums.view, weft::sum{}, {axis}, x.view);
      sums.check(expected);
      sums.set(constant{-1});
      weft::map_reduce(weft::gpu{}, x.view, sums.view, add_one_and_pass{}, weft::sum{}, {axis}, x.view);
      sums.check(expected);
      x.check(pattern{1});
    }
  }
}

LARGE_TEST("a reduction has more than 2^32 groups") {
  constexpr std::int64_t groups = (std::int64_t{1} << 32) + 16;
  for (const int axis : {0, 1}) {
    const huge<std::uint8_t> x(axis == 0 ? dims{2, groups} : dims{groups, 2}, pattern{});
    const huge<std::int16_t> sums({groups}, constant{-1});
    weft::reduce(weft::gpu{}, sums.view, weft::sum{}, {axis}, x.view);
    sums.check(axis == 0 ? pattern_sum{1, groups, 2} : pattern_sum{2, 1, 2});
  }
}
