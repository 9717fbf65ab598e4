#include "norm_model.hpp"

#include <cmath>

namespace testing {

norm_model::result norm_model::forward() const {
  const double count = static_cast<double>(x.size()) / static_cast<double>(groups);
  result found{{}, values(groups), {}};
  values variance(groups);
  for (std::size_t i = 0; centered && i < x.size(); ++i) found.mean[group[i]] += x[i] / count;
  for (std::size_t i = 0; i < x.size(); ++i) variance[group[i]] += std::pow(x[i] - found.mean[group[i]], 2) / count;
  if (!given_mean.empty()) found.mean = given_mean;
  for (const double one : given_variance.empty() ? variance : given_variance)
    found.invstd.push_back(1 / std::sqrt(one + 1e-5));
  for (std::size_t i = 0; i < x.size(); ++i) {
    double y = (x[i] - found.mean[group[i]]) * found.invstd[group[i]] * weight[channel[i]] + bias[channel[i]];
    if (!residual.empty()) y += residual[i];
    found.y.push_back(activated(activation, y));
  }
  return found;
}

values norm_model::gradient(values norm_model::* of, const values& dy) const {
  constexpr double step = 1e-6;
  norm_model moved = *this;
  values slopes;
  for (double& one : moved.*of) {
    const double original = one;
    one = original + step;
    const values above = moved.forward().y;
    one = original - step;
    const values below = moved.forward().y;
    one = original;
    double slope = 0;
    for (std::size_t i = 0; i < dy.size(); ++i) slope += (above[i] - below[i]) * dy[i] / (2 * step);
    slopes.push_back(slope);
  }
  return slopes;
}

}  // namespace testing
