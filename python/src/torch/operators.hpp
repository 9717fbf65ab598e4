// An operator for each norm. It runs weft's kernels where they can run the call, and else ATen's operators.
#pragma once

#include <ATen/native/Normalization.h>
#include <ATen/record_function.h>

#include "activation_names.hpp"
#include "autograd.hpp"

namespace weft::python {

inline activation activation_named(std::string_view name) {
  const std::optional<activation> found = find_activation(name);
  TORCH_CHECK_VALUE(found || name == "none", "weft: activation is '", name, "', not 'none', ", activation_names);
  return found.value_or(activation::none);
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
                       double slope, std::string_view group, bool keeps_output) {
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
          training ? group : "",
          0,
          slope,
          keeps_output};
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
                       double eps, double weight_offset) {
  return {.kind = norm_kind::layer,
          .input = input,
          .weight = weight,
          .bias = bias,
          .size = count_axes(input, normalized_shape),
          .eps = eps,
          .weight_offset = weight_offset};
}

inline norm rms_norm(const Tensor& input, at::IntArrayRef normalized_shape, const maybe& weight,
                     std::optional<double> eps, double weight_offset) {
  norm call = layer_norm(input, normalized_shape, weight, {}, eps.value_or(default_rms_eps(input)), weight_offset);
  call.kind = norm_kind::rms;
  return call;
}

/// A call whose operator returns the sum too.
struct adding_norm : norm {
  adding_norm(norm plain, const Tensor& added) : norm(std::move(plain)) {
    TORCH_CHECK_VALUE(is_like(added, input), "weft: residual must have the input's shape and dtype");
    residual = added;
  }
};

inline adding_norm add_layer_norm(const Tensor& input, const Tensor& residual, at::IntArrayRef normalized_shape,
                                  const maybe& weight, const maybe& bias, double eps, double weight_offset) {
  return {layer_norm(input, normalized_shape, weight, bias, eps, weight_offset), residual};
}

inline adding_norm add_rms_norm(const Tensor& input, const Tensor& residual, at::IntArrayRef normalized_shape,
                                const maybe& weight, std::optional<double> eps, double weight_offset) {
  return {rms_norm(input, normalized_shape, weight, eps, weight_offset), residual};
}

inline norm group_norm(const Tensor& input, std::int64_t groups, const maybe& weight, const maybe& bias, double eps,
                       std::string_view last, double slope) {
  return {.kind = norm_kind::group,
          .input = input,
          .weight = weight,
          .bias = bias,
          .activation = activation_named(last),
          .size = groups,
          .eps = eps,
          .negative_slope = slope};
}

inline norm instance_norm(const Tensor& input, const maybe& weight, const maybe& bias, double eps,
                          std::string_view last, double slope) {
  norm call = group_norm(input, 0, weight, bias, eps, last, slope);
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

/// Autocast must not widen the sum, so where it widens the norm's input there is no fusing the two.
inline bool can_run(const adding_norm& call) {
  const bool is_widened = call.input.element_size() == 2 && autocast_widens(call);
  return !is_widened && can_run(static_cast<const norm&>(call));
}

inline adding_norm under_autocast(adding_norm call) { return call; }

/// Whether the dispatcher would only lead to weft's own kernels: no mode, profiler or lazy view has a part in the call.
inline bool is_ordinary(const norm& call) {
  using enum c10::DispatchKey;
  constexpr c10::DispatchKeySet usual(
      {CPU, CUDA, AutogradCPU, AutogradCUDA, AutocastCPU, AutocastCUDA, ADInplaceOrView, BackendSelect});
  const c10::impl::LocalDispatchKeySet local = c10::impl::tls_local_dispatch_key_set();
  if (!usual.isSupersetOf(local.included_)) return false;
  const bool may_skip_autograd = local.excluded_.has(AutogradFunctionality) || call.input.is_inference();
  if (may_skip_autograd && at::GradMode::is_enabled()) return false;
  return !call.has_tensor([&](const Tensor& one) { return !usual.isSupersetOf(one.key_set()); }) &&
         !at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
}

/// For a call that `can_run`. An ordinary one skips two rounds through the dispatcher.
inline forward_results results_of(const norm& call) {
  const at::MemoryFormat layout = layout_of_output(call);
  return is_ordinary(call) ? recorded<run_forward>(call, layout, false) : dispatch_forward(call, layout, false);
}

inline Tensor run(const norm& call) { return std::get<0>(results_of(call)); }

inline std::tuple<Tensor, Tensor> run(const adding_norm& call) {
  auto [output, statistics, sum] = results_of(call);
  return {std::move(output), std::move(sum)};
}

inline Tensor run_somehow(const norm& given) {
  const norm call = under_autocast(given);
  return can_run(call) ? run(call) : decomposed(call);
}

inline std::tuple<Tensor, Tensor> run_somehow(const adding_norm& call) {
  if (can_run(call)) return run(call);
  const norm rest = after_adding(call);
  return {run_somehow(rest), rest.input};
}

template <auto Describe>
struct composite;

/// The operator's kernel, for one of the functions above.
template <class Call, class... Arguments, Call (*Describe)(Arguments...)>
struct composite<Describe> {
  static constexpr const char* results = std::is_same_v<Call, norm> ? "Tensor" : "(Tensor, Tensor)";
  static decltype(run(std::declval<Call>())) kernel(Arguments... arguments) {
    return run_somehow(Describe(arguments...));
  }
};

}  // namespace weft::python
