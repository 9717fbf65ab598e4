// Layer, RMS, group and instance norm in their common form, on checked arguments. Each function's purpose is to
// measure, or to run with the memory checked.
#pragma once

#include <cstddef>
#include <weft/activation.hpp>
#include <weft/engine/core/operand.hpp>
#include <weft/view.hpp>

namespace weft::detail {

/// Layer, RMS, group and instance norm are one op, whose weights broadcast to the input and may vary within a group.
struct sample_norm {
  dims reduced{};
  any_const_view input{}, weight{}, bias{};
  bool centered = true;
  weft::activation activation = activation::none;
  double negative_slope = 0;
  double weight_offset = 0;
};

struct sample_forward : sample_norm {
  any_view output{}, save_mean{}, save_invstd{}, sum{};
  any_const_view residual{};
  double eps = 0;
};

struct sample_backward : sample_norm {
  any_const_view grad_output{}, save_mean{}, save_invstd{}, grad_sum{};
  any_view grad_input{}, grad_weight{}, grad_bias{};
};

template <class On>
std::size_t run_sample_norm(const On& on, const request& wanted, const sample_forward& args);
template <class On>
std::size_t run_sample_norm(const On& on, const request& wanted, const sample_backward& args);

}  // namespace weft::detail
