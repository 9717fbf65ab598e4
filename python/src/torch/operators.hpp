// An operator for each norm. It runs weft's kernels where they can run the call, and else ATen's operators.
#pragma once

#include <ATen/native/Normalization.h>

#include "autograd.hpp"

namespace weft::python {

inline activation activation_named(std::string_view name) {
  if (name == "relu") return activation::relu;
  if (name == "silu") return activation::silu;
  TORCH_CHECK_VALUE(name == "none", "weft: activation is '", name, "', not 'none', 'relu' or 'silu'");
  return activation::none;
}

/// Which of ATen's norms autocast runs in fp32 differs between devices, and between PyTorch's versions.
inline bool autocast_widens(const norm& call) {
  const c10::DispatchKey key = call.input.is_cuda() ? c10::DispatchKey::AutocastCUDA : c10::DispatchKey::AutocastCPU;
  if (c10::impl::tls_is_dispatch_key_excluded(key)) return false;
  const auto find = [](const char* name) { return c10::Dispatcher::singleton().findSchemaOrThrow(name, ""); };
  static const std::array by_kind{find("aten::batch_norm"), find("aten::batch_norm"), find("aten::layer_norm"),
                                  find("aten::rms_norm"),   find("aten::group_norm"), find("aten::instance_norm")};
  return by_kind[static_cast<std::size_t>(call.kind)].hasKernelForDispatchKey(key);
}

inline norm under_autocast(norm call) {
  if (!autocast_widens(call)) return call;
  const auto widen = [](Tensor& one) {
    if (one.scalar_type() == at::kHalf || one.scalar_type() == at::kBFloat16) one = one.to(at::kFloat);
  };
  widen(call.input);
  if (call.weight) widen(*call.weight);
  if (call.bias) widen(*call.bias);
  return call;
}

// Each of these takes its operator's arguments.

inline norm batch_norm(const Tensor& input, const maybe& weight, const maybe& bias, const maybe& residual,
                       const maybe& running_mean, const maybe& running_var, bool training, double momentum,
                       const maybe& device_momentum, const maybe& batches, double eps, std::string_view last,
                       std::string_view group) {
  return {training ? norm_kind::batch : norm_kind::frozen_batch,
          input,
          weight,
          bias,
          residual,
          running_mean,
          running_var,
          training ? device_momentum : maybe{},
          training ? batches : maybe{},
          activation_named(last),
          0,
          training ? momentum : 0,
          eps,
          training ? group : ""};
}

inline std::int64_t count_axes(const Tensor& input, at::IntArrayRef normalized_shape) {
  const c10::SymIntArrayRef shape = input.sym_sizes();
  const std::size_t count = normalized_shape.size();
  TORCH_CHECK_VALUE(count > 0 && count <= shape.size() &&
                        shape.slice(shape.size() - count) == c10::fromIntArrayRefSlow(normalized_shape),
                    "weft: input with shape ", shape, " does not end in ", normalized_shape);
  return static_cast<std::int64_t>(count);
}

inline norm layer_norm(const Tensor& input, at::IntArrayRef normalized_shape, const maybe& weight, const maybe& bias,
                       double eps) {
  const std::int64_t axes = count_axes(input, normalized_shape);
  return {.kind = norm_kind::layer, .input = input, .weight = weight, .bias = bias, .size = axes, .eps = eps};
}

inline norm rms_norm(const Tensor& input, at::IntArrayRef normalized_shape, const maybe& weight,
                     std::optional<double> eps) {
  return {.kind = norm_kind::rms,
          .input = input,
          .weight = weight,
          .size = count_axes(input, normalized_shape),
          .eps = eps.value_or(default_rms_eps(input))};
}

inline norm group_norm(const Tensor& input, std::int64_t groups, const maybe& weight, const maybe& bias, double eps,
                       std::string_view last) {
  return {.kind = norm_kind::group,
          .input = input,
          .weight = weight,
          .bias = bias,
          .activation = activation_named(last),
          .size = groups,
          .eps = eps};
}

inline norm instance_norm(const Tensor& input, const maybe& weight, const maybe& bias, double eps,
                          std::string_view last) {
  norm call = group_norm(input, 0, weight, bias, eps, last);
  call.kind = norm_kind::instance;
  return call;
}

/// Channels-last stays. Any other input gives the strides that PyTorch's norm gives, on which models call `view`.
inline at::MemoryFormat layout_of_output(const norm& call) {
  if (call.is_by_row()) return at::MemoryFormat::Contiguous;
  const Tensor& input = call.input;
  const at::MemoryFormat nearest = input.suggest_memory_format();
  if (!call.is_batch() || !call.group.empty() || !input.is_cuda() || input.is_contiguous(nearest)) return nearest;
  const auto backend = at::native::_select_batch_norm_backend(
      input, call.weight.value_or(Tensor()), call.bias.value_or(Tensor()), call.running_mean.value_or(Tensor()),
      call.running_var.value_or(Tensor()), call.kind == norm_kind::batch, call.eps);
  return backend == at::native::BatchNormBackend::Native ? at::MemoryFormat::Preserve : nearest;
}

inline bool can_run(const norm& call) {
  // PyTorch differentiates no running statistic, and says so. The dispatcher would resolve a negated one in a copy.
  const auto is_unusual = [](const maybe& running) {
    return running && (running->requires_grad() || running->is_neg());
  };
  if (is_unusual(call.running_mean) || is_unusual(call.running_var)) return false;
  return !is_transforming() && !call.has_tensor(is_transformed) && fits(call);
}

inline Tensor run(const norm& call) { return std::get<0>(dispatch_forward(call, layout_of_output(call), false)); }

template <auto Describe>
struct composite;

/// The operator's kernel, for one of the functions above.
template <class... Arguments, norm (*Describe)(Arguments...)>
struct composite<Describe> {
  static Tensor kernel(Arguments... arguments) {
    const norm call = under_autocast(Describe(arguments...));
    return can_run(call) ? run(call) : decomposed(call);
  }
};

}  // namespace weft::python
