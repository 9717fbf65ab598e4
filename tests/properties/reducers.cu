// Random reductions by the other built-in reducers. Each has one element type, which keeps the kernels few.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <weft/reduce.cuh>

#include "trial.hpp"

namespace testing {
namespace {

/// The elements of each group, in row-major order.
std::vector<values> members_of(const grouping& by, const values& all) {
  std::vector<values> members(by.groups);
  for (std::size_t i = 0; i < all.size(); ++i) members[by.group[i]].push_back(all[i]);
  return members;
}

template <class T, class Reducer, class Out>
void reduces(trial& t, const Out& out, const grouping& by, const known_tensor& x) {
  t.calls([out, axes = by.axes, input = x.view.as<T>()](const auto& on, purpose aim) {
    if (aim != purpose::run) return weft::reduce_scratch_bytes(on, out, Reducer{}, axes, input);
    weft::reduce(on, out, Reducer{}, axes, input);
    return std::size_t{0};
  });
}

/// `result_of(members)` is exact unless it has a `scale`.
template <class T, class Result, class Reducer>
void some_case(trial& t, const char* name, const value_grid& grid, double (*result_of)(const values&),
               double scale = 0) {
  t.description += std::string(", ") + name;
  const grouping by(t, !weft::detail::needs_elements<Reducer>);
  const known_tensor x = t.input("x", weft::dtype_of<T>, by.shape, grid);
  expectation expected{{}, values(by.groups, scale)};
  for (const values& members : members_of(by, x.data)) expected.results.push_back(result_of(members));
  reduces<T, Reducer>(t, t.output("output", weft::dtype_of<Result>, by.output_shape, expected).template as<Result>(),
                      by, x);
}

void some_moments(trial& t) {
  t.description += ", moments";
  const grouping by(t, true);
  const known_tensor x = t.input("x", dtype::float32, by.shape, {8000, 8064, 0.125});
  const expectation means = by.sums(x.data, 1 / by.count);
  values squares = x.data;
  for (std::size_t i = 0; i < squares.size(); ++i) squares[i] = std::pow(squares[i] - means.results[by.group[i]], 2);
  expectation variances = by.sums(squares, 1 / by.count);
  for (double& scale : variances.scales) scale = 4 * scale + 1e-9;
  const auto mean = t.output("mean", dtype::float32, by.output_shape, means).as<float>();
  const auto variance = t.output("variance", dtype::float32, by.output_shape, variances).as<float>();
  reduces<float, weft::moments>(t, weft::outs(mean, variance), by, x);
}

void some_softmax_terms(trial& t) {
  t.description += ", softmax_terms";
  const grouping by(t, true);
  const known_tensor x = t.input("x", dtype::float32, by.shape, {-8'000'064, -8'000'000, 0.125});
  expectation peaks, totals;
  for (const values& members : members_of(by, x.data)) {
    const double peak = members.empty() ? -std::numeric_limits<double>::infinity() : std::ranges::max(members);
    double total = 0;
    for (const double value : members) total += std::exp(value - peak);
    peaks.results.push_back(peak);
    totals.results.push_back(total);
    totals.scales.push_back(4 * total);
  }
  const auto peak = t.output("peak", dtype::float32, by.output_shape, peaks).as<float>();
  const auto total = t.output("total", dtype::float32, by.output_shape, totals).as<float>();
  reduces<float, weft::softmax_terms>(t, weft::outs(peak, total), by, x);
}

/// Modulo 2^64, and then 2^8.
double low_byte_of_product(const values& all) {
  std::uint8_t product = 1;
  for (const double value : all) product = static_cast<std::uint8_t>(product * static_cast<int>(value));
  return product;
}

double greatest_magnitude(const values& all) {
  return std::accumulate(all.begin(), all.end(), 0.0,
                         [](double most, double x) { return std::max(most, std::abs(x)); });
}

double log_of_powers(const values& all) {
  return std::log(std::accumulate(all.begin(), all.end(), 0.0, [](double sum, double x) { return sum + std::exp(x); }));
}

}  // namespace

void any_built_in_reducer(trial& t) {
  constexpr value_grid wide{-30'000, 30'000};
  switch (t.number(0, 8)) {
    case 0:
      return some_case<std::int8_t, std::uint8_t, weft::prod>(t, "prod", {3, t.one_of({3, 7})}, low_byte_of_product);
    case 1:
      return some_case<std::int16_t, std::int16_t, weft::min>(t, "min", wide,
                                                              [](const values& all) { return std::ranges::min(all); });
    case 2:
      return some_case<double, double, weft::max>(t, "max", wide,
                                                  [](const values& all) { return std::ranges::max(all); });
    case 3:
      return some_case<std::int32_t, std::int32_t, weft::absmax>(t, "absmax", wide, greatest_magnitude);
    case 4:
      return some_case<float, std::int64_t, weft::argmin>(t, "argmin", wide, [](const values& all) {
        return static_cast<double>(std::ranges::min_element(all) - all.begin());
      });
    case 5:
      return some_case<__nv_bfloat16, std::int64_t, weft::argmax>(t, "argmax", eighths, [](const values& all) {
        return static_cast<double>(std::ranges::max_element(all) - all.begin());
      });
    case 6:
      return some_case<__half, float, weft::logsumexp>(t, "logsumexp", eighths, log_of_powers, 4);
    case 7:
      return some_softmax_terms(t);
    default:
      return some_moments(t);
  }
}

}  // namespace testing
