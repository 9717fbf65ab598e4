// `choose` in each verb.
#include <weft/normalize.cuh>

#include "../support/tensor.hpp"

using namespace testing;

namespace {

struct scaled_sum {
  float scale;
  WEFT_HOST_DEVICE float operator()(float a, float b) const { return scale * (a + b); }
};

}  // namespace

TEST_ON_BOTH("choose runs the functor that it names, in a map, a reduction and a normalize") {
  generator random(85);
  const weft::dims shape{130, 264};
  const values data = random_integers(random, size_of(shape), -5, 5);
  for (const placement& place : {row_major(shape), placement{shape, {1, 131}, 1, 131L * 264 + 1}}) {
    const tensor<float> x(on, place, data), y(on, shape), totals(on, weft::dims{shape[0]});
    for (int which = 0; which < 3; ++which) {
      const auto f = weft::choose(which, weft::minus{}, scaled_sum{3}, weft::multiplies{});
      const auto by_hand = [&](double a, double b) { return values{a - b, 3 * (a + b), a * b}[which]; };
      values mapped, sums(shape[0]), normalized;
      for (std::size_t i = 0; i < data.size(); ++i) sums[i / shape[1]] += mapped.emplace_back(by_hand(data[i], 2));

      weft::map(on, y.view(), f, x.view(), 2.0F);
      check_equal(y.read(), mapped);
      weft::reduce(on, totals.view(), weft::mapped(f, weft::sum{}), {1}, x.view(), 2.0F);
      check_equal(totals.read(), sums);
      const tensor<float> summed(on, shape, mapped);
      weft::normalize(on, y.view(), weft::summarize(weft::sum{}, {1}, summed.view()), weft::per_element(f));
      for (std::size_t i = 0; i < data.size(); ++i) normalized.push_back(by_hand(sums[i / shape[1]], mapped[i]));
      check_equal(y.read(), normalized);
    }
  }
}

HOST_TEST("choose refuses a number that names no functor") {
  for (const int which : {-1, 2})
    check_error(weft::error_code::invalid_argument, "but there are 2 functors",
                [&] { weft::choose(which, weft::plus{}, weft::minus{}); });
}
