// The built-in reducers' results.
#include <cmath>
#include <weft/reduce.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

template <class Out, class In = Out, class On, class Reducer>
values reduced(const On& on, Reducer reducer, const dims& shape, const values& x) {
  const tensor<In> in(on, shape, x);
  const tensor<Out> out(on, reduced_shape(shape, {shape.size() - 1}));
  weft::reduce(on, out.view(), reducer, {-1}, in.view());
  return out.read();
}

template <class On>
values moments_of(const On& on, const weft::view<float>& x) {
  const tensor<float> out(on, dims{2});
  weft::reduce(on, weft::outs(out.view().select(0, 0), out.view().select(0, 1)), weft::moments{}, weft::all_axes, x);
  return out.read();
}

values two_pass_moments(const values& x) {
  const auto n = static_cast<double>(x.size());
  double mean = 0;
  double variance = 0;
  for (const double value : x) mean += value / n;
  for (const double value : x) variance += (value - mean) * (value - mean) / n;
  return {mean, variance};
}

}  // namespace

TEST_ON_BOTH("a sum's error does not grow with its length") {
  const tensor<float> total(on, dims{});
  const tensor<float> terms(on, {2}, {1, 0.1});
  weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, terms.view().select(0, 0).broadcast_to({1 << 25}));
  check_equal(total.read(), {1 << 25});
  weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, terms.view().select(0, 1).broadcast_to({30'000'001}));
  check_near(total.read(), {3'000'000.1}, 2e-6);
}

TEST_ON_BOTH("fp16 accumulates in float, and integers in 64 bits that wrap") {
  check_equal(reduced<__half>(on, weft::sum{}, {8}, {32000, 32000, 32000, 32000, -32000, -32000, -32000, -32000}), {0});
  check_equal(reduced<std::int64_t, std::int8_t>(on, weft::sum{}, {1000}, filled(1000, -100)), {-100'000});
  check_equal(reduced<std::int64_t>(on, weft::prod{}, {2, 3}, {2, -3, 7, 0x1p62, 2, 3}), {-42, -0x1p63});
  check_equal(reduced<double, int>(on, weft::mean{}, {2}, {2147483647, 2147483646}), {2147483646.5});
}

TEST_ON_BOTH("variance keeps its precision beside a large mean or an outlier") {
  generator random(14);
  for (const std::int64_t size : {2, 37, 5000, 1'000'003}) {
    values outlier = random_normal(random, size);
    outlier[0] = 1e4;
    for (const values& x : {random_normal(random, size, 1e4), outlier}) {
      const tensor<float> in(on, {size}, x);
      check_near(moments_of(on, in.view()), two_pass_moments(in.read()), 1e-5);
    }
  }
  const tensor<float> constant(on, {5000}, filled(5000, 0x1.234p100));
  check_equal(moments_of(on, constant.view()), {0x1.234p100, 0});
}

TEST_ON_BOTH("min and max propagate NaN") {
  check_equal(reduced<float>(on, weft::min{}, {3, 3}, {1, 2, NAN, 3, -1, 2, INFINITY, INFINITY, INFINITY}),
              {NAN, -1, INFINITY});
  check_equal(reduced<float>(on, weft::max{}, {2, 3}, {NAN, 2, 1, -3, -1, -2}), {NAN, -1});
}

TEST_ON_BOTH("argmin and argmax take the first NaN, else the first best") {
  using position = std::int64_t;
  check_equal(reduced<position, float>(on, weft::argmax{}, {2, 5}, {2, 3, 0, 3, 3, 1, 3, 1, 3, 1}), {1, 1});
  check_equal(reduced<position, float>(on, weft::argmax{}, {2, 3}, {9, NAN, NAN, -INFINITY, -INFINITY, -INFINITY}),
              {1, 0});
  check_equal(reduced<position, std::int16_t>(on, weft::argmin{}, {2, 3}, {4, -2, -2, 32767, 32767, 32767}), {1, 0});
}

TEST_ON_BOTH("argmax counts row-major within the reduced axes, whatever the layout") {
  generator random(15);
  for (int round = 0; round < 150; ++round) {
    const dims shape = random_shape(random, 0, round % 8 == 0 ? 300'000 : 20'000);
    const dims axes = random_axes(random, shape.size());
    const dims kept = reduced_shape(shape, axes);
    const values x = random_integers(random, size_of(shape), 0, 50);
    const tensor<float> in(on, random_placement(random, shape), x);
    const tensor<std::int64_t> out(on, kept);
    INFO(shown(shape), shown(in.view().strides()), " over ", shown(axes));
    weft::reduce(on, out.view(), weft::argmax{}, axes, in.view());
    values best = filled(size_of(kept), -1);
    values seen(size_of(kept));
    values expected(size_of(kept));
    const std::vector<std::int64_t> groups = positions_in(shape, kept);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::int64_t group = groups[i];
      if (x[i] > best[group]) expected[group] = seen[group];
      best[group] = std::fmax(best[group], x[i]);
      ++seen[group];
    }
    check_equal(out.read(), expected);
  }
}

TEST_ON_BOTH("logsumexp does not overflow, and handles infinities") {
  const double inf = INFINITY;
  check_near(reduced<float>(on, weft::logsumexp{}, {6, 2}, {1000, 1000, 0, 1, -inf, -inf, inf, inf, NAN, 1, inf, NAN}),
             {1000 + std::log(2), std::log(1 + std::exp(1)), -inf, inf, NAN, NAN}, 1e-6);
  check_near(reduced<float>(on, weft::logsumexp{}, {50'000}, filled(50'000, -200)), {std::log(50'000) - 200}, 1e-6);
}

TEST_ON_BOTH("each reducer has its own result over nothing") {
  check_equal(reduced<__half>(on, weft::sum{}, {2, 0}, {}), {0, 0});
  check_equal(reduced<std::int64_t>(on, weft::prod{}, {2, 0}, {}), {1, 1});
  check_equal(reduced<float>(on, weft::logsumexp{}, {0}, {}), {-INFINITY});
  check_equal(reduced<double, int>(on, weft::mean{}, {0}, {}), {NAN});
  check_equal(moments_of(on, {nullptr, {3, 0}}), {NAN, NAN});
  check_equal(reduced<float>(on, weft::max{}, {0, 3}, {}), {});
  const auto bad = weft::error_code::bad_shape;
  check_error(bad, "axis 1 of shape (2, 0) is empty", [&] { reduced<float>(on, weft::min{}, {2, 0}, {}); });
  check_error(bad, "over nothing", [&] { reduced<std::int64_t, float>(on, weft::argmax{}, {0}, {}); });
}
