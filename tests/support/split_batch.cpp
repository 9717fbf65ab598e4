#include "split_batch.hpp"

#include <cmath>
#include <numeric>

namespace testing {
namespace {

values eighths(generator& random, std::int64_t count, std::int64_t low = -24) {
  values result = random_integers(random, count, low, 24);
  for (double& value : result) value /= 8;
  return result;
}

}  // namespace

split_batch::split_batch(std::vector<std::int64_t> samples_of_each, std::int64_t channel_count, std::int64_t length,
                         int form)
    : samples(std::move(samples_of_each)),
      channels(channel_count),
      inner(length),
      activation((form & 1) != 0 ? weft::activation::relu : weft::activation::none),
      has_residual((form & 2) != 0) {
  const std::int64_t size = std::reduce(samples.begin(), samples.end()) * channels * inner;
  const double count = static_cast<double>(size) / static_cast<double>(channels);
  const auto channel = [&](std::int64_t i) { return i / inner % channels; };
  generator random(size + form);
  x = eighths(random, size);
  for (std::int64_t i = 0; i < size; ++i) x[i] += 2 * i < size ? 0 : 2;  // So that the ranks' means differ.
  residual = has_residual ? eighths(random, size) : filled(size, 0);
  dy = eighths(random, size);
  weight = eighths(random, channels, 1);
  bias = eighths(random, channels);

  mean = filled(channels, 0);
  values variance(channels);
  for (std::int64_t i = 0; i < size; ++i) mean[channel(i)] += x[i] / count;
  for (std::int64_t i = 0; i < size; ++i) variance[channel(i)] += std::pow(x[i] - mean[channel(i)], 2) / count;
  for (std::int64_t c = 0; c < channels; ++c) {
    invstd.push_back(1 / std::sqrt(variance[c] + 1e-5));
    running_mean.push_back(momentum * mean[c]);
    running_var.push_back(1 - momentum + momentum * variance[c] * count / (count - 1));
  }

  const auto normalized = [&](std::int64_t i) { return (x[i] - mean[channel(i)]) * invstd[channel(i)]; };
  values mean_passed(channels);
  values slope(channels);
  for (std::int64_t i = 0; i < size; ++i) {
    const double before = normalized(i) * weight[channel(i)] + bias[channel(i)] + residual[i];
    const bool blocked = activation == weft::activation::relu && before <= 0;
    if (std::abs(before) < 1e-3) dy[i] = 0;  // So that rounding cannot decide at ReLU's corner.
    y.push_back(blocked ? 0 : before);
    passed.push_back(blocked ? 0 : dy[i]);
    passed_times_normalized.push_back(passed[i] * normalized(i));
    mean_passed[channel(i)] += passed[i] / count;
    slope[channel(i)] += passed_times_normalized[i] / count;
  }
  for (std::int64_t i = 0; i < size; ++i) {
    const std::int64_t c = channel(i);
    dx.push_back((passed[i] - mean_passed[c] - normalized(i) * slope[c]) * weight[c] * invstd[c]);
  }
}

values split_batch::part(const values& whole, std::int64_t rank) const {
  const auto first = whole.begin() + std::reduce(samples.begin(), samples.begin() + rank) * channels * inner;
  return {first, first + size_of(shape_of(rank))};
}

values split_batch::sums(const values& whole, std::int64_t rank) const {
  const values own = part(whole, rank);
  values result(channels);
  for (std::int64_t i = 0; i < std::ssize(own); ++i) result[i / inner % channels] += own[i];
  return result;
}

}  // namespace testing
