// softmax_terms, alone and in a softmax.
#include <algorithm>
#include <cmath>
#include <limits>
#include <weft/normalize.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double least_float = std::numeric_limits<float>::lowest();

struct probability {
  WEFT_HOST_DEVICE float operator()(auto terms, float x) const { return std::exp(x - terms.peak) / terms.total; }
};

template <class On>
values softmax_of(const On& on, const placement& place, const values& scores) {
  const tensor<float> x(on, place, scores), y(on, place);
  weft::normalize(on, y.view(), weft::summarize(weft::softmax_terms{}, {1}, x.view()),
                  weft::per_element(probability{}));
  return y.read();
}

/// The peaks of the rows, and then their totals.
template <class In, class Out, class On>
values terms_of(const On& on, const dims& shape, const values& scores) {
  const tensor<In> x(on, shape, scores);
  const tensor<Out> both(on, {2, shape[0]});
  weft::reduce(on, weft::outs(both.view().select(0, 0), both.view().select(0, 1)), weft::softmax_terms{}, {1},
               x.view());
  return both.read();
}

}  // namespace

TEST_ON_BOTH("softmax_terms gives the greatest element, and the sum of the powers below it") {
  check_near(terms_of<float, __half>(on, {2, 3}, {1000, 1000, 1000, 0, -inf, -std::log(2.0)}), {1000, 0, 3, 1.5}, 0);
  check_near(terms_of<int, double>(on, {1, 2}, {1 << 30, (1 << 30) - 1}), {1 << 30, 1 + std::exp(-1.0)}, 1e-15);
  check_equal(terms_of<float, __half>(on, {1, 0}, {}), {-inf, 0});
  check_equal(terms_of<float, __half>(on, {5, 2}, {-inf, -inf, inf, 1, inf, inf, NAN, 1, 1, NAN}),
              {-inf, inf, inf, NAN, NAN, 0, NAN, NAN, NAN, NAN});
}

TEST_ON_BOTH("a softmax spreads evenly over a row that a finite value masks, however it is laid out") {
  // Short and aligned, misaligned, too long for a block, and across the fastest axis.
  for (const placement& place :
       {row_major({4, 4}), row_major({4, 1001}), row_major({4, 300'000}), placement{{4, 5000}, {1, 4}, 0, 20'000}}) {
    const std::int64_t length = place.shape[1];
    INFO("rows of ", length);
    values scores;
    for (const double mask : {-1e4, -1e9, least_float, 1e30}) scores.insert(scores.end(), length, mask);
    values shares = softmax_of(on, place, scores);
    for (double& share : shares) share *= static_cast<double>(length);
    check_near(shares, filled(4 * length, 1), 2e-7);
  }
}

// The values are those of torch.softmax.
TEST_ON_BOTH("a softmax is NaN throughout a row that has NaN, infinity, or nothing above minus infinity") {
  check_near(softmax_of(on, row_major({5, 2}), {-inf, -inf, inf, 1, NAN, 1, -inf, 1, least_float, -least_float}),
             {NAN, NAN, NAN, NAN, NAN, NAN, 0, 1, 0, 1}, 1e-7);
}

TEST_ON_BOTH("a softmax keeps its precision far from 0") {
  constexpr std::int64_t length = 2048;
  generator random(1);
  values scores = random_integers(random, 3 * length, -160, 0);
  for (double& score : scores) score = 1e6 + score / 8;
  values ratios = softmax_of(on, row_major({3, length}), scores);
  for (std::int64_t first = 0; first < 3 * length; first += length) {
    double total = 0;
    for (std::int64_t i = first; i < first + length; ++i) total += std::exp(scores[i] - 1e6);
    for (std::int64_t i = first; i < first + length; ++i) ratios[i] /= std::exp(scores[i] - 1e6) / total;
  }
  check_near(ratios, filled(3 * length, 1), 2e-6);
}

TEST_ON_BOTH("the total of softmax_terms is stored as any number is") {
  const tensor<float> x(on, {3}, {0, 0, std::log(0.75)}), peak(on, dims{}, {10}), added(on, dims{}, {10});
  const tensor<std::int8_t> nearest(on, dims{});
  weft::reduce(on, weft::outs(peak.view(), weft::rounded(nearest.view())), weft::softmax_terms{}, {0}, x.view());
  check_equal(nearest.read(), {3});
  weft::reduce(on, weft::outs(peak.view(), weft::add_to(added.view())), weft::softmax_terms{}, {0}, x.view());
  check_near(added.read(), {12.75}, 1e-6);
}
