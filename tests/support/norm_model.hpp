// Any norm as a plain fp64 loop, and its gradients by finite differences.
#pragma once

#include "activations.hpp"
#include "layouts.hpp"
#include "testing.hpp"

namespace testing {

struct norm_model {
  std::vector<std::int64_t> group{};    ///< of each element, in row-major order
  std::vector<std::int64_t> channel{};  ///< its place among the weights
  std::int64_t groups = 0;
  bool centered = true;
  weft::activation activation = weft::activation::none;
  values x{}, weight{}, bias{};
  values residual{};                      ///< may be empty
  values given_mean{}, given_variance{};  ///< if not empty, they stand in for the groups' own

  struct result {
    values y, mean, invstd;
  };

  [[nodiscard]] result forward() const;
  /// Of the sum of y * dy.
  [[nodiscard]] values gradient(values norm_model::* of, const values& dy) const;
};

}  // namespace testing
