// One call of any norm, and whether weft's kernels take its dtypes, shapes and scalars.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "kernels.hpp"

namespace weft::python {

using at::Tensor;
using maybe = std::optional<Tensor>;

/// It is set once, before any operator is registered.
inline const kernel_table* kernels = nullptr;

struct norm {
  norm_kind kind;
  Tensor input;
  maybe weight{}, bias{}, residual{}, running_mean{}, running_var{};
  maybe device_momentum{};  ///< of rank 0. If given, it stands for `momentum`
  maybe batches{};          ///< how many a batch norm has been trained on. It gains 1
  weft::activation activation = activation::none;
  std::int64_t size = 0;  ///< how many axes are normalized, or how many groups a sample has
  double momentum = 0, eps = 0;
  std::string_view group{};  ///< the name of the process group that shares a batch, if one does
  double weight_offset = 0;
  double negative_slope = 0;
  /// It stands for a model's own ops, whose ReLU keeps its output for backward. So it may too, and must keep no more.
  bool keeps_output = false;

  [[nodiscard]] bool is_batch() const { return kind == norm_kind::batch || kind == norm_kind::frozen_batch; }
  [[nodiscard]] bool is_by_row() const { return kind == norm_kind::layer || kind == norm_kind::rms; }
  /// Layer and RMS norm add a residual first, and batch norm last.
  [[nodiscard]] bool gives_sum() const { return is_by_row() && residual; }

  /// The input's axes along which the weight lies.
  [[nodiscard]] c10::SymIntArrayRef weight_shape() const {
    const auto axes = static_cast<std::size_t>(size);
    return is_by_row() ? input.sym_sizes().slice(input.sym_sizes().size() - axes) : input.sym_sizes().slice(1, 1);
  }

  /// How many means there are.
  [[nodiscard]] c10::SymInt group_count() const {
    if (is_batch()) return input.sym_size(1);
    if (!is_by_row()) return input.sym_size(0) * (kind == norm_kind::group ? c10::SymInt(size) : input.sym_size(1));
    c10::SymInt rows = 1;
    for (std::int64_t axis = 0; axis < input.dim() - size; ++axis) rows *= input.sym_size(axis);
    return rows;
  }

  /// Whether `test` holds for any tensor that is given.
  template <class Test>
  [[nodiscard]] bool has_tensor(const Test& test) const {
    const auto holds = [&](const maybe* one) { return *one && test(**one); };
    return test(input) ||
           std::ranges::any_of(
               std::array{&weight, &bias, &residual, &running_mean, &running_var, &device_momentum, &batches}, holds);
  }
};

/// What is left of a call that `gives_sum` after the add. Its input is the sum.
inline norm after_adding(norm call) {
  if (call.residual) call.input = call.input.add(*call.residual);
  call.residual.reset();
  return call;
}

/// ATen also says "absent" by a tensor that is not defined.
inline maybe if_defined(maybe tensor) { return tensor && tensor->defined() ? std::move(tensor) : maybe{}; }

/// Whether something else runs its operators: a subclass, or the stand-ins with which `torch.compile` traces.
inline bool is_wrapper(const Tensor& tensor) {
  return tensor.key_set().has_any(c10::DispatchKeySet({c10::DispatchKey::Python, c10::DispatchKey::Functionalize}));
}

inline std::optional<element> element_of(at::ScalarType type) {
  switch (type) {
    case at::kDouble:
      return element::float64;
    case at::kFloat:
      return element::float32;
    case at::kHalf:
      return element::float16;
    case at::kBFloat16:
      return element::bfloat16;
    default:
      return {};
  }
}

/// The type in which statistics are kept.
inline at::ScalarType full_type(const Tensor& input) {
  const at::ScalarType type = input.scalar_type();
  return type == at::kDouble || type == at::kComplexDouble ? at::kDouble : at::kFloat;
}

inline double default_rms_eps(const Tensor& input) {
  if (full_type(input) == at::kDouble) return std::numeric_limits<double>::epsilon();
  return std::numeric_limits<float>::epsilon();
}

inline bool is_like(const Tensor& tensor, const Tensor& input) {
  return tensor.scalar_type() == input.scalar_type() && tensor.sym_sizes() == input.sym_sizes();
}

inline bool has_one_value_in_a_group(const norm& call) {
  return call.input.sym_numel() == call.group_count() && call.input.sym_numel() != 0;
}

inline bool has_valid_scalars(const norm& call) {
  return std::isfinite(call.eps) && call.eps >= 0 && std::isfinite(call.momentum) &&
         std::isfinite(call.weight_offset) && std::isfinite(call.negative_slope);
}

inline bool axes_fit(const norm& call) {
  constexpr std::int64_t most = 8;
  const std::int64_t rank = call.input.dim();
  if (call.is_by_row()) return call.size >= 1 && call.size <= rank && rank <= most;
  if (call.is_batch()) return rank >= 2 && rank <= most;
  if (rank < 2 || rank >= most) return false;  // The channels become two axes.
  return call.kind == norm_kind::instance || (call.size >= 1 && call.input.sym_size(1) % call.size == 0);
}

inline bool activation_fits(const norm& call) {
  return !call.residual || call.activation == activation::none || call.activation == activation::relu;
}

inline bool fits(const norm& call) {
  const Tensor& input = call.input;
  const auto is_elsewhere = [device = input.device()](const Tensor& one) {
    return one.device() != device || one.layout() != at::kStrided || one.is_nested();
  };
  const std::optional<element> type = element_of(input.scalar_type());
  if (!type || !kernels->has_element[static_cast<int>(*type)] || !(input.is_cuda() || input.is_cpu())) return false;
  if (call.has_tensor(is_elsewhere) || !axes_fit(call) || !activation_fits(call)) return false;

  const auto suits = [&](const maybe& vector) {
    if (!vector) return true;
    const at::ScalarType own = vector->scalar_type();
    return (own == input.scalar_type() || own == full_type(input)) && vector->sym_sizes() == call.weight_shape();
  };
  if (!suits(call.weight) || !suits(call.bias) || !suits(call.running_mean) || !suits(call.running_var)) return false;
  if (call.running_mean.has_value() != call.running_var.has_value()) return false;
  if (call.kind == norm_kind::frozen_batch && !call.running_mean) return false;
  if (call.residual && !is_like(*call.residual, input)) return false;
  const maybe& blend = call.device_momentum;
  if (blend && (blend->dim() != 0 || blend->scalar_type() != full_type(input))) return false;
  // One value in a group is an error in some norms. In others the gradient is zero, which PyTorch gives exactly.
  const bool subtracts_own_mean =
      call.kind != norm_kind::rms && call.kind != norm_kind::frozen_batch && call.group.empty();
  return has_valid_scalars(call) && !(subtracts_own_mean && has_one_value_in_a_group(call));
}

}  // namespace weft::python
