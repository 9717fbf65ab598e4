// Random sums and means on run-time dtypes, and the engines that build on a reduction.
#include <algorithm>
#include <cmath>
#include <weft/map_reduce.cuh>
#include <weft/normalize.cuh>

#include "../../detail/ops/ops.hpp"
#include "trial.hpp"

namespace testing {
namespace {

void some_total(trial& t) {
  const dtype type = t.one_of(
      {dtype::float16, dtype::bfloat16, dtype::float32, dtype::float64, dtype::int32, dtype::int64, dtype::uint8});
  const bool is_integer = type >= dtype::int8;
  const bool is_mean = !is_integer && t.one_in(2);
  t.description += is_mean ? ", mean" : ", sum";
  t.is_double = type == dtype::float64;
  const grouping by(t, true);
  const known_tensor x = t.input("x", type, by.shape, is_integer ? value_grid{0, 255} : eighths);
  expectation sums = by.sums(x.data, is_mean ? 1 / by.count : 1);
  if (!is_mean && by.count < 500'000) sums.scales.clear();  // No partial sum is rounded.
  if (is_integer) sums.scales.clear();
  const weft::detail::total_args args{is_mean, x.view, by.axes,
                                      t.output("output", is_integer ? dtype::int64 : type, by.output_shape, sums)};
  t.calls([args](const auto& on, purpose aim) { return weft::detail::perform(on, args, aim); });
}

struct product_and_first {
  struct result {
    float product, first;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b) const { return {a * b, a}; }
};

void some_map_reduce(trial& t) {
  t.description += ", map_reduce";
  const grouping by(t, true);
  const known_tensor a = t.input("a", dtype::float16, by.shape);
  const known_tensor b = t.input("b", dtype::float32, random_broadcast(t.random, by.shape));
  const known_tensor old =
      t.holding("totals", dtype::float32, by.output_shape, iota(static_cast<std::int64_t>(by.groups)));
  values products = repeated(b, by.shape);
  for (std::size_t i = 0; i < products.size(); ++i) products[i] *= a.data[i];
  expectation sums = by.sums(a.data);
  for (std::size_t group = 0; group < by.groups; ++group) {
    sums.results[group] += old.data[group];
    sums.scales[group] = by.count < 250'000 && by.groups < 1'000'000 ? 0 : sums.scales[group] + old.data[group];
  }
  t.expect(old, sums);
  const std::tuple arguments{t.output("products", dtype::float16, by.shape, {products}, a).as<__half>(),
                             weft::add_to(old.view.as<float>()),
                             product_and_first{},
                             weft::sum{},
                             weft::axes(by.axes),
                             a.view.as<__half>(),
                             b.view.as<float>()};
  t.calls([arguments](const auto& on, purpose aim) {
    if (aim == purpose::run) std::apply([&](const auto&... all) { weft::map_reduce(on, all...); }, arguments);
    return std::apply([&](const auto&... all) { return weft::map_reduce_scratch_bytes(on, all...); }, arguments);
  });
}

struct weighted_probability {
  struct result {
    float weighted, summed;
  };
  WEFT_HOST_DEVICE result operator()(auto terms, float x, float weight) const {
    return {std::exp(x - terms.peak) / terms.total * weight, x};
  }
};

void some_normalize(trial& t) {
  t.description += ", normalize";
  const grouping by(t, true);
  const known_tensor x = t.input("x", dtype::float32, by.shape);
  const known_tensor weight =
      t.input("weight", dtype::float16, t.one_in(3) ? random_broadcast(t.random, by.shape) : by.shape);
  values powers = x.data;
  for (double& value : powers) value = std::exp(value);
  const values totals = by.sums(powers).results;
  expectation expected{repeated(weight, by.shape)};
  for (std::size_t i = 0; i < powers.size(); ++i) {
    expected.results[i] *= powers[i] / totals[by.group[i]];
    expected.scales.push_back(4 * std::abs(expected.results[i]));
  }
  const dims summed_shape = random_broadcast(t.random, by.shape);
  const std::vector<std::int64_t> place = positions_in(by.shape, summed_shape);
  expectation sums{values(size_of(summed_shape)), values(size_of(summed_shape))};
  for (std::size_t i = 0; i < x.data.size(); ++i) {
    sums.results[place[i]] += x.data[i];
    sums.scales[place[i]] += std::abs(x.data[i]);
  }
  const auto y = weft::outs(t.output("y", dtype::float32, by.shape, expected, x).as<float>(),
                            weft::reduce_into(t.output("sums", dtype::float32, summed_shape, sums).as<float>()));
  const auto first = weft::summarize(weft::softmax_terms{}, by.axes, x.view.as<float>());
  const auto last = weft::per_element(weighted_probability{}, weight.view.as<__half>());
  t.calls([=](const auto& on, purpose aim) {
    if (aim == purpose::measure) return weft::normalize_scratch_bytes(on, y, first, last);
    weft::normalize(on, y, first, last);
    return std::size_t{0};
  });
}

}  // namespace

void any_reduction(trial& t) { t.one_of({some_total, some_total, some_map_reduce, some_normalize})(t); }

}  // namespace testing
