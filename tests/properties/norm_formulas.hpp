// Any norm and its gradients in closed form, with the size of the terms behind each result.
#pragma once

#include <cmath>

#include "../support/activations.hpp"
#include "trial.hpp"

namespace testing {

struct norm_formulas {
  std::vector<std::int64_t> group{}, channel{};  ///< of each element
  std::size_t groups = 0;
  bool centered = true;
  weft::activation activation = weft::activation::none;
  values x{}, weight{}, bias{};
  expectation mean{}, variance{}, invstd{};

  [[nodiscard]] double count() const { return static_cast<double>(x.size()) / static_cast<double>(groups); }
  [[nodiscard]] double normalized(std::size_t i) const {
    return (x[i] - mean.results[group[i]]) * invstd.results[group[i]];
  }
  [[nodiscard]] double affine(std::size_t i) const { return normalized(i) * weight[channel[i]] + bias[channel[i]]; }

  void find_statistics(double eps) {
    mean = {values(groups), values(groups, 4)};
    for (std::size_t i = 0; centered && i < x.size(); ++i) mean.results[group[i]] += x[i];
    for (double& one : mean.results) one /= centered ? count() : 1;
    // A serial sum of a million doubles would be further off than weft may be.
    std::vector<long double> squares(groups);
    for (std::size_t i = 0; i < x.size(); ++i) squares[group[i]] += std::pow(x[i] - mean.results[group[i]], 2);
    for (const long double sum : squares) {
      variance.results.push_back(static_cast<double>(sum / count()));
      invstd.results.push_back(1 / std::sqrt(variance.results.back() + eps));
      invstd.scales.push_back(2 * invstd.results.back());
    }
  }

  /// `residual` may be empty.
  [[nodiscard]] expectation forward(const values& residual) const {
    expectation y;
    for (std::size_t i = 0; i < x.size(); ++i) {
      y.results.push_back(activated(activation, affine(i) + (residual.empty() ? 0 : residual[i])));
      y.scales.push_back((invstd.results[group[i]] + 2 * std::abs(normalized(i))) * std::abs(weight[channel[i]]) + 4);
    }
    return y;
  }

  struct gradients {
    expectation input, weight, bias, residual;
  };

  /// If `y` is not empty, it gives ReLU's sign. Statistics that are not `own` do not depend on x.
  [[nodiscard]] gradients backward(const values& dy, const values& y, bool own) const {
    const auto add = [](expectation& sums, std::int64_t place, double term, double size) {
      sums.results[place] += term;
      sums.scales[place] += std::abs(size);
    };
    const expectation by_channel{values(weight.size()), values(weight.size())};
    gradients found{{}, by_channel, by_channel, {}};
    expectation plain{values(groups), values(groups)};
    expectation correlated = plain;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double passed =
          dy[i] * slope_of(activation, y.empty() || activation != weft::activation::relu ? affine(i) : y[i]);
      const double share = own ? weight[channel[i]] / count() : 0;
      found.residual.results.push_back(passed);
      add(found.bias, channel[i], passed, dy[i]);
      add(found.weight, channel[i], passed * normalized(i), dy[i] * normalized(i));
      if (centered) add(plain, group[i], passed * share, dy[i] * share);
      add(correlated, group[i], passed * share * normalized(i), dy[i] * share * normalized(i));
    }
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::int64_t g = group[i];
      const double w = weight[channel[i]];
      found.input.results.push_back(invstd.results[g] * (found.residual.results[i] * w - plain.results[g] -
                                                         normalized(i) * correlated.results[g]));
      found.input.scales.push_back(
          invstd.results[g] * (std::abs(dy[i] * w) + plain.scales[g] + std::abs(normalized(i)) * correlated.scales[g]));
    }
    return found;
  }
};

}  // namespace testing
