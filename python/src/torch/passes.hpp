// The operators that launch kernels: a norm's forward and backward pass. They take only what `fits`.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <string>
#include <tuple>
#include <weft/engine/values/mask_length.hpp>

#include "launch.hpp"

namespace weft::python {

/// The output; if it `saves` them the statistics, which are a row of means, except in RMS norm, and one of inverse
/// deviations; and the sum if the call `gives_sum`, or the mask if it has one.
using forward_results = std::tuple<Tensor, Tensor, Tensor>;
using backward_results = std::tuple<Tensor, Tensor, Tensor, Tensor>;

using forward_signature = forward_results(const Tensor&, const maybe&, const maybe&, const maybe&, const maybe&,
                                          const maybe&, const maybe&, const maybe&, std::int64_t, std::int64_t,
                                          std::int64_t, double, double, std::string_view, double, double,
                                          at::MemoryFormat, bool, bool);
using backward_signature = backward_results(const Tensor&, const Tensor&, const maybe&, const maybe&, const maybe&,
                                            const maybe&, const maybe&, const maybe&, std::int64_t, std::int64_t,
                                            std::int64_t, double, std::string_view, double, double, const maybe&,
                                            const maybe&, std::array<bool, 4>);

/// A compiler must know whether the running statistics are written, so there are two forward operators.
inline void define_passes(torch::Library& library) {
  const std::string first = "(Tensor input, Tensor? weight, Tensor? bias, Tensor? residual, ";
  const std::string last =
      ", int kind, int activation, int size, float momentum, float eps, str group, float weight_offset,"
      " float negative_slope, MemoryFormat layout, bool saves, bool keeps_output=False) -> (Tensor, Tensor, Tensor)";
  const char* const read = "Tensor? running_mean, Tensor? running_var, Tensor? device_momentum, Tensor? batches";
  const char* const written =
      "Tensor(a!)? running_mean, Tensor(b!)? running_var, Tensor? device_momentum, Tensor(c!)? batches";
  library.def(("_norm" + first + read + last).c_str());
  library.def(("_updating_norm" + first + written + last).c_str());
  library.def(
      "_norm_backward(Tensor grad_output, Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean,"
      " Tensor? running_var, Tensor? output, Tensor? saved, int kind, int activation, int size, float eps, str group,"
      " float weight_offset, float negative_slope, Tensor? grad_sum, Tensor? mask, bool[4] wanted) -> (Tensor, Tensor, "
      "Tensor, Tensor)");
}

template <class Signature>
c10::TypedOperatorHandle<Signature> find_operator(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Signature>();
}

inline forward_results dispatch_forward(const norm& call, at::MemoryFormat layout, bool saves) {
  static const auto reading = find_operator<forward_signature>("weft::_norm");
  static const auto updating = find_operator<forward_signature>("weft::_updating_norm");
  return (call.kind == norm_kind::batch && (call.running_mean || call.batches) ? updating : reading)
      .call(call.input, call.weight, call.bias, call.residual, call.running_mean, call.running_var,
            call.device_momentum, call.batches, static_cast<std::int64_t>(call.kind),
            static_cast<std::int64_t>(call.activation), call.size, call.momentum, call.eps, call.group,
            call.weight_offset, call.negative_slope, layout, saves, call.keeps_output);
}

inline backward_results dispatch_backward(const norm& call, const Tensor& grad_output, const maybe& grad_sum,
                                          const maybe& output, const maybe& mask, const maybe& saved,
                                          std::array<bool, 4> wanted) {
  static const auto backward = find_operator<backward_signature>("weft::_norm_backward");
  return backward.call(grad_output, call.input, call.weight, call.bias, call.running_mean, call.running_var, output,
                       saved, static_cast<std::int64_t>(call.kind), static_cast<std::int64_t>(call.activation),
                       call.size, call.eps, call.group, call.weight_offset, call.negative_slope, grad_sum, mask,
                       wanted);
}

/// Makes a kernel for the forward operators of a function of a `norm`.
template <forward_results (*Run)(const norm&, at::MemoryFormat, bool)>
forward_results forward_kernel(const Tensor& input, const maybe& weight, const maybe& bias, const maybe& residual,
                               const maybe& running_mean, const maybe& running_var, const maybe& device_momentum,
                               const maybe& batches, std::int64_t kind, std::int64_t last, std::int64_t size,
                               double momentum, double eps, std::string_view group, double weight_offset,
                               double negative_slope, at::MemoryFormat layout, bool saves, bool keeps_output) {
  return Run(
      {static_cast<norm_kind>(kind), input, weight, bias, residual, running_mean, running_var, device_momentum, batches,
       static_cast<activation>(last), size, momentum, eps, group, weight_offset, negative_slope, keeps_output},
      layout, saves);
}

/// The signs after add and ReLU, where the kernels can write whole bytes of them. Else backward reads the output.
inline Tensor allocate_mask(const norm& call, at::MemoryFormat layout) {
  const Tensor& input = call.input;
  if (call.kind != norm_kind::batch || !call.residual || call.activation != activation::relu) return {};
  if (call.keeps_output || layout == at::MemoryFormat::Preserve || input.sym_numel() == 0) return {};
  const std::int64_t last = input.dim() - 1;
  const std::int64_t fastest = layout == at::MemoryFormat::Contiguous ? last : 1;
  if (fastest == 1 ? input.sym_size(1) % 8 != 0 : input.sym_size(last) == 1) return {};
  return allocate(input, {detail::mask_length(input.sym_numel(), last - fastest)}, at::kByte);
}

inline std::span<std::uint8_t> bytes_of(const Tensor& mask) {
  if (!mask.defined()) return {};
  return {const_cast<std::uint8_t*>(mask.const_data_ptr<std::uint8_t>()), static_cast<std::size_t>(mask.numel())};
}

/// The shape rule.
inline forward_results allocate_forward(const norm& call, at::MemoryFormat layout, bool saves) {
  forward_results results{
      allocate_like(call.input, layout), Tensor(),
      call.gives_sum() ? allocate_like(call.input) : (saves ? allocate_mask(call, layout) : Tensor())};
  if ((saves && call.kind != norm_kind::frozen_batch) || !call.group.empty()) {
    const c10::SymInt rows = call.kind == norm_kind::rms ? 1 : 2;
    std::get<1>(results) = allocate(call.input, {rows, call.group_count()}, full_type(call.input));
  }
  return results;
}

inline raw_statistics statistics_in(const raw_array& saved) {
  if (!saved.present) return {};
  const std::int64_t last_row = (saved.shape[0] - 1) * saved.shape[1] * (saved.type == element::float64 ? 8 : 4);
  return {true, saved.data, static_cast<char*>(saved.data) + last_row, saved.type};
}

/// Runs two steps of a synchronized batch norm, with a collective of weft/torch/_collectives.py between them.
inline void launch_across(const norm& call, raw_norm raw, step first, const char* collective, step second) {
  const Tensor local = allocate(call.input, {3, call.input.sym_size(1)}, at::kDouble);
  raw.exchanged = to_write(local);
  launch(first, local.device(), raw);
  const Tensor all = find_operator<Tensor(const Tensor&, std::string_view)>(collective).call(local, call.group);
  raw.exchanged = to_read(all);
  launch(second, local.device(), raw);
}

inline forward_results run_forward(const norm& call, at::MemoryFormat layout, bool saves) {
  const c10::DeviceGuard current(call.input.device());
  forward_results results = allocate_forward(call, layout, saves);
  raw_norm raw = raw_of(call);
  raw.output = to_write(std::get<0>(results));
  raw.saved = statistics_in(to_write(std::get<1>(results)));
  if (call.gives_sum()) raw.sum = to_write(std::get<2>(results));
  if (!call.gives_sum()) raw.mask = bytes_of(std::get<2>(results));
  if (call.group.empty()) {
    launch(step::forward, call.input.device(), raw);
  } else {
    launch_across(call, raw, step::local_statistics, "weft::_all_gather", step::merge_and_apply);
  }
  if (call.batches && call.batches->scalar_type() == at::kLong && call.batches->numel() == 1) {
    launch(step::count_batch, call.input.device(), {.batches = call.batches->mutable_data_ptr<std::int64_t>()});
  } else if (call.batches) {
    call.batches->add_(1);
  }
  return results;
}

/// Whether nothing else can see its memory. Autograd adds gradients in place on the same terms.
inline bool is_spare(const Tensor& tensor) {
  return tensor.defined() && tensor.use_count() == 1 && has_memory(tensor) && tensor.has_storage() &&
         tensor.storage().use_count() == 1 && tensor.is_non_overlapping_and_dense();
}

/// PyTorch frees a ReLU's gradient before the norm's is allocated. To peak no higher, the residual's takes its place.
inline Tensor allocate_grad_residual(const Tensor& grad_output, const Tensor& like) {
  const bool fits = is_spare(grad_output) && grad_output.is_contiguous(like.suggest_memory_format());
  return fits ? grad_output : allocate_like(like);
}

/// Without `Launches` it is the shape rule.
template <bool Launches>
backward_results backward_kernel(const Tensor& grad_output, const Tensor& input, const maybe& weight, const maybe& bias,
                                 const maybe& running_mean, const maybe& running_var, const maybe& output,
                                 const maybe& saved, std::int64_t kind, std::int64_t last, std::int64_t size,
                                 double eps, std::string_view group, double weight_offset, double negative_slope,
                                 const maybe& grad_sum, const maybe& mask, std::array<bool, 4> wanted) {
  c10::OptionalDeviceGuard current;
  if constexpr (Launches) current.reset_device(input.device());
  const auto like = [](bool is_wanted, const maybe& one) { return is_wanted && one ? allocate_like(*one) : Tensor(); };
  backward_results results{
      wanted[0] ? allocate_like(input) : Tensor(), like(wanted[1], weight), like(wanted[2], bias),
      wanted[3] && (mask || output) ? allocate_grad_residual(grad_output, mask ? input : *output) : Tensor()};
  if constexpr (Launches) {
    const norm call{.kind = static_cast<norm_kind>(kind),
                    .input = input,
                    .weight = weight,
                    .bias = bias,
                    .running_mean = running_mean,
                    .running_var = running_var,
                    .activation = static_cast<activation>(last),
                    .size = size,
                    .eps = eps,
                    .group = group,
                    .weight_offset = weight_offset,
                    .negative_slope = negative_slope};
    const Tensor dense_saved = saved ? saved->contiguous() : Tensor();  // A hook may have packed these.
    const Tensor dense_mask = mask ? mask->contiguous() : Tensor();
    raw_norm raw = raw_of(call);
    raw.output = to_read(output);
    raw.mask = bytes_of(dense_mask);
    raw.saved = statistics_in(to_read(dense_saved));
    raw.grad_output = to_read(grad_output);
    raw.grad_sum = to_read(grad_sum);
    raw.grad_input = to_write(std::get<0>(results));
    raw.grad_weight = to_write(std::get<1>(results));
    raw.grad_bias = to_write(std::get<2>(results));
    raw.grad_residual = to_write(std::get<3>(results));
    if (group.empty() || !wanted[0]) {  // Only the input's gradient depends on other ranks.
      launch(step::backward, input.device(), raw);
    } else {
      launch_across(call, raw, step::local_gradient_sums, "weft::_all_sum", step::apply_gradient);
    }
  }
  return results;
}

}  // namespace weft::python
