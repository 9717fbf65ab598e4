// Lists with members past 2^31 and 2^32 elements.
#include <weft/each.cuh>

#include "../support/huge.cuh"

using namespace testing;

namespace {

constexpr std::int64_t dense = (std::int64_t{1} << 32) + 5;
constexpr std::int64_t stepped = (std::int64_t{1} << 31) + 3;
constexpr std::int64_t size = 1 + dense + 2 * stepped + 9;

/// The members leave out the first element, and every second one after the dense member, until the last nine.
WEFT_HOST_DEVICE bool is_in_a_member(std::int64_t i) {
  return i > 0 && (i <= dense || i >= size - 9 || (i - dense) % 2 == 1);
}

/// i % 251 differs between indices that are 2^31 or 2^32 apart.
struct pattern {
  int added = 0;
  __device__ float operator()(std::int64_t i) const {
    return static_cast<float>(i % 251 + (is_in_a_member(i) ? added : 0));
  }
};

/// Of `count` indices that are `step` apart. The pattern repeats after 251 of them.
std::int64_t pattern_sum(std::int64_t first, std::int64_t count, std::int64_t step) {
  std::int64_t total = count / 251 * (250 * 251 / 2);
  for (std::int64_t k = 0; k < count % 251; ++k) total += (first + k * step) % 251;
  return total;
}

}  // namespace

LARGE_TEST("a map and a sum cover a dense member of 2^32 + 5 bytes, a strided one of 2^31 + 3, and one after them") {
  const weft::gpu on;
  const huge<std::uint8_t> x({size}, pattern{});
  const auto list = weft::each(
      {x.view.slice(0, 1, 1 + dense), x.view.slice(0, 1 + dense, size - 9, 2), x.view.slice(0, size - 9, size)});
  const tensor<std::int64_t> total(on, weft::dims{});
  weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, list);
  CHECK(total.elements()[0] ==
        pattern_sum(1, dense, 1) + pattern_sum(1 + dense, stepped, 2) + pattern_sum(size - 9, 9, 1));
  weft::map(on, list, weft::plus{}, list, 1);
  weft::map(on.with_limits({65535, 65535, 65535}), list, weft::plus{}, list, 1);
  x.check(pattern{2});
}
