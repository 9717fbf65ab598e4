// A norm in ATen's own operators, and its gradients by way of those.
#pragma once

#include <ATen/Context.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/instance_norm.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/relu6.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>
#include <torch/csrc/autograd/autograd.h>

#include <array>

#include "norm.hpp"

namespace weft::python {

/// Of the input, the weight, the bias and the residual.
template <class T>
using per_gradient = std::array<T, 4>;

inline Tensor batch_norm_in_aten(const norm& call) {
  const auto run = [&](const maybe& mean, const maybe& variance, double momentum) {
    return at::batch_norm(call.input, call.weight, call.bias, mean, variance, call.kind == norm_kind::batch, momentum,
                          call.eps, at::globalContext().userEnabledCuDNN());
  };
  if (!call.device_momentum || !call.running_mean || !call.running_var)
    return run(call.running_mean, call.running_var, call.momentum);
  const Tensor mean = call.running_mean->clone(), variance = call.running_var->clone();
  Tensor result = run(mean, variance, 1);
  call.running_mean->lerp_(mean, call.device_momentum->to(mean.scalar_type()));
  call.running_var->lerp_(variance, call.device_momentum->to(variance.scalar_type()));
  return result;
}

inline Tensor norm_without_offset(const norm& call) {
  switch (call.kind) {
    case norm_kind::layer:
      return at::layer_norm_symint(call.input, call.weight_shape(), call.weight, call.bias, call.eps);
    case norm_kind::rms:
      return at::rms_norm_symint(call.input, call.weight_shape(), call.weight, call.eps).contiguous();
    case norm_kind::group:
      return at::group_norm(call.input, call.size, call.weight, call.bias, call.eps);
    case norm_kind::instance:
      return at::instance_norm(call.input, call.weight, call.bias, {}, {}, true, 0, call.eps,
                               at::globalContext().userEnabledCuDNN());
    default:
      return batch_norm_in_aten(call);
  }
}

inline Tensor norm_in_aten(const norm& call) {
  if (call.weight_offset == 0) return norm_without_offset(call);
  const at::ScalarType full = full_type(call.input);  // In 16 bits the offset would swallow most of a small weight.
  norm wide = call;
  wide.input = call.input.to(full);
  wide.weight =
      (call.weight ? call.weight->to(full) : wide.input.new_ones_symint(call.weight_shape())).add(call.weight_offset);
  if (call.bias) wide.bias = call.bias->to(full);
  return norm_without_offset(wide).to(call.input.scalar_type());
}

inline Tensor activated(const Tensor& z, const norm& call) {
  switch (call.activation) {
    case activation::relu:
      return z.relu();
    case activation::silu:
      return at::silu(z);
    case activation::leaky_relu:
      return at::leaky_relu(z, call.negative_slope);
    case activation::relu6:
      return at::relu6(z);
    case activation::gelu:
      return at::gelu(z);
    case activation::hardswish:
      return at::hardswish(z);
    default:
      return z;
  }
}

/// It takes no call that `gives_sum`.
inline Tensor decomposed(const norm& call) {
  TORCH_CHECK(call.group.empty(), "weft::batch_norm: this call cannot be synchronized across ranks");
  // ATen's operators would take these, and spoil the running statistics.
  TORCH_CHECK_VALUE(has_valid_scalars(call),
                    "weft: momentum, eps, weight_offset and negative_slope must be finite, and eps not negative");
  const bool needs_variance = call.kind == norm_kind::batch || call.kind == norm_kind::instance;
  TORCH_CHECK_VALUE(!needs_variance || !axes_fit(call) || !has_one_value_in_a_group(call),
                    "weft: there is one value in each group");
  Tensor result = norm_in_aten(call);
  if (call.batches) call.batches->add_(1);
  if (call.residual) result = result.add(*call.residual);
  return activated(result, call);
}

/// For double backward, and for a gradient that the kernels cannot read. `call` has no residual: after one, the ReLU's
/// gradient passes where `output` is positive.
inline torch::autograd::variable_list gradients_in_aten(norm call, const Tensor& output, const Tensor& grad_output,
                                                        const per_gradient<bool>& wanted) {
  const Tensor passed = output.defined() ? grad_output.mul(output.gt(0)) : grad_output;
  if (output.defined()) call.activation = activation::none;

  const bool keeps_graph = at::GradMode::is_enabled();
  const at::AutoGradMode recording(true);
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const at::ScalarType full = full_type(call.input);
  torch::autograd::variable_list sources;
  // An alias stops one tensor's gradient from flowing on into another that it was computed from.
  const auto prepare = [&](Tensor& tensor, bool is_wanted) {
    if (is_wanted) tensor = sources.emplace_back(keeps_graph ? tensor.alias() : tensor.detach().requires_grad_());
    tensor = tensor.to(full);  // ATen takes fewer mixtures of dtypes than weft does.
  };
  prepare(call.input, wanted[0]);
  if (call.weight) prepare(*call.weight, wanted[1]);
  if (call.bias) prepare(*call.bias, wanted[2]);
  if (call.running_mean) prepare(*call.running_mean, false);
  if (call.running_var) prepare(*call.running_var, false);

  torch::autograd::variable_list result{Tensor(), Tensor(), Tensor(), wanted[3] ? passed : Tensor()};
  if (sources.empty()) return result;
  const auto found = torch::autograd::grad({decomposed(call)}, sources, {passed.to(full)}, true, keeps_graph);
  for (std::size_t place = 0, next = 0; place < 3; ++place) {
    if (wanted[place]) result[place] = found[next++];
  }
  return result;
}

/// The same for a batch norm in eval whose vectors are constants, which needs no input.
inline torch::autograd::variable_list scaled_gradients_in_aten(const norm& call, const Tensor& output,
                                                               const Tensor& grad_output,
                                                               const per_gradient<bool>& wanted) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const Tensor passed = output.defined() ? grad_output.mul(output.gt(0)) : grad_output;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): eval has running statistics
  Tensor scale = call.running_var->to(full_type(passed)).add(call.eps).rsqrt();
  if (call.weight) scale = scale.mul(*call.weight);
  while (scale.dim() < passed.dim() - 1) scale = scale.unsqueeze(1);
  return {wanted[0] ? passed.mul(scale).to(passed.scalar_type()) : Tensor(), Tensor(), Tensor(),
          wanted[3] ? passed : Tensor()};
}

}  // namespace weft::python
