// weft in the place of ATen's CUDA norms. Each function takes an ATen operator's arguments, and gives results with the
// shapes, strides and dtypes of ATen's kernel, so that either's backward can follow the other's forward. It gives none
// for a call that weft refuses or that ATen might, and ATen's kernel then has the last word.
#pragma once

#include <c10/util/SmallVector.h>

#include "launch.hpp"

namespace weft::python::aten {

using arguments = c10::ArrayRef<c10::IValue>;
using results = c10::SmallVector<Tensor, 4>;

inline maybe tensor_in(const c10::IValue& value) { return value.isTensor() ? if_defined(value.toTensor()) : maybe{}; }
inline bool flag_in(const c10::IValue& mask, std::size_t place) { return mask.toListRef()[place].toBool(); }

/// The weights and running statistics, if any, all have this dtype.
inline bool has_vectors_of(const norm& call, at::ScalarType type) {
  return std::ranges::all_of(std::array{&call.weight, &call.bias, &call.running_mean, &call.running_var},
                             [&](const maybe* one) { return !*one || (*one)->scalar_type() == type; });
}

inline bool takes(const norm& call) {
  if (call.input.numel() == 0 || !fits(call)) return false;
  return has_vectors_of(call, call.input.scalar_type()) || (call.is_batch() && has_vectors_of(call, at::kFloat));
}

constexpr at::MemoryFormat row_major = at::MemoryFormat::Contiguous;

/// Returns the output, the mean unless it is RMS norm, and the inverse deviation.
inline results forward(const norm& call, at::MemoryFormat layout, at::IntArrayRef statistics_shape,
                       at::ScalarType type) {
  const auto statistic = [&] {
    return allocate(call.input, c10::fromIntArrayRefKnownNonNegative(statistics_shape), type);
  };
  Tensor output = allocate_like(call.input, layout);
  Tensor mean = call.kind == norm_kind::rms ? Tensor() : statistic(), invstd = statistic();
  raw_norm raw = raw_of(call);
  raw.output = to_write(output);
  if (invstd.numel() > 0) raw.saved = statistics_of(to_write(mean), to_write(invstd));
  launch(step::forward, output.device(), raw);
  if (call.kind == norm_kind::frozen_batch && raw.saved.present) launch(step::save_running, output.device(), raw);
  if (call.kind == norm_kind::rms) return {std::move(output), std::move(invstd)};
  return {std::move(output), std::move(mean), std::move(invstd)};
}

struct backward_call {
  norm call;
  Tensor grad_output;
  maybe mean, invstd;
  std::array<bool, 3> wanted;
};

inline bool takes(const backward_call& given) {
  const norm& call = given.call;
  const auto is_here = [&](const Tensor& one) { return one.device() == call.input.device(); };
  if (!takes(call) || !is_like(given.grad_output, call.input) || !is_here(given.grad_output)) return false;
  const bool has_bias_shape = call.kind == norm_kind::layer ? call.bias.has_value() : call.weight.has_value();
  if ((given.wanted[1] && !call.weight) || (given.wanted[2] && !has_bias_shape)) return false;
  if (call.kind == norm_kind::frozen_batch) return true;
  const at::ScalarType type = call.kind == norm_kind::group ? call.input.scalar_type() : full_type(call.input);
  const auto suits = [&](const maybe& one) {
    return one && is_here(*one) && one->scalar_type() == type && one->is_contiguous() &&
           call.group_count() == one->numel();
  };
  return suits(given.invstd) && (call.kind == norm_kind::rms || suits(given.mean));
}

inline results backward(const backward_call& given, at::MemoryFormat layout = row_major) {
  if (!takes(given)) return {};
  const norm& call = given.call;
  const auto like = [](bool is_wanted, const maybe& one) {
    return is_wanted && one ? allocate_like(*one, row_major) : Tensor();
  };
  results found{Tensor(), like(given.wanted[1], call.weight),
                like(given.wanted[2], call.bias ? call.bias : call.weight)};
  if (given.wanted[0]) found[0] = allocate_like(call.input, layout);
  raw_norm raw = raw_of(call);
  if (call.kind != norm_kind::frozen_batch) raw.saved = statistics_of(to_read(given.mean), to_read(given.invstd));
  raw.grad_output = to_read(given.grad_output);
  raw.grad_input = to_write(found[0]);
  raw.grad_weight = to_write(found[1]);
  raw.grad_bias = to_write(found[2]);
  launch(step::backward, call.input.device(), raw);
  if (call.kind == norm_kind::rms) found.pop_back();
  return found;
}

// Batch norm. ATen's instance norm is made of it.

/// From (input, weight, bias, running_mean, running_var, training, momentum, eps), or the same without the running two.
inline norm batch_norm_in(arguments given) {
  const arguments scalars = given.slice(given.size() - 3);
  const bool has_running = given.size() == 8;
  return {.kind = scalars[0].toBool() ? norm_kind::batch : norm_kind::frozen_batch,
          .input = given[0].toTensor(),
          .weight = tensor_in(given[1]),
          .bias = tensor_in(given[2]),
          .running_mean = has_running ? tensor_in(given[3]) : maybe{},
          .running_var = has_running ? tensor_in(given[4]) : maybe{},
          .momentum = scalars[1].toDouble(),
          .eps = scalars[2].toDouble()};
}

inline results native_batch_norm(arguments given) {
  const norm call = batch_norm_in(given);
  if (!takes(call)) return {};
  return forward(call, at::MemoryFormat::Preserve, {call.input.size(1)}, full_type(call.input));
}

inline bool has_adjacent_channels(const Tensor& tensor) {
  return tensor.is_contiguous(at::MemoryFormat::ChannelsLast) ||
         tensor.is_contiguous(at::MemoryFormat::ChannelsLast3d) || (tensor.is_contiguous() && tensor.stride(1) == 1);
}

inline results native_batch_norm_backward(arguments given) {
  const bool training = given[7].toBool();
  const norm call{.kind = training ? norm_kind::batch : norm_kind::frozen_batch,
                  .input = given[1].toTensor(),
                  .weight = tensor_in(given[2]),
                  .running_mean = training ? maybe{} : tensor_in(given[3]),
                  .running_var = training ? maybe{} : tensor_in(given[4]),
                  .eps = given[8].toDouble()};
  if (call.input.dim() < 2) return {};
  const bool keeps_layout = training && has_adjacent_channels(call.input);
  return backward({call,
                   given[0].toTensor(),
                   tensor_in(given[5]),
                   tensor_in(given[6]),
                   {flag_in(given[9], 0), flag_in(given[9], 1), flag_in(given[9], 2)}},
                  keeps_layout ? call.input.suggest_memory_format() : row_major);
}

inline bool cudnn_takes(const norm& call) {
  const Tensor& input = call.input;
  if (!call.weight || input.scalar_type() == at::kBFloat16 || input.dim() > 5) return false;
  const auto is_strided = [&](const Tensor& one) { return !one.is_same(input) && !one.is_contiguous(); };
  return has_vectors_of(call, full_type(input)) && input.is_contiguous(input.suggest_memory_format()) &&
         !call.has_tensor(is_strided);
}

/// The last result is memory that cuDNN keeps for its backward, which needs none for a norm without an activation.
inline results cudnn_batch_norm(arguments given) {
  const norm call = batch_norm_in(given);
  if (!call.bias || !cudnn_takes(call) || !takes(call)) return {};
  const Tensor& input = call.input;
  results found = forward(call, input.suggest_memory_format(), {call.kind == norm_kind::batch ? input.size(1) : 0},
                          full_type(input));
  found.push_back(allocate(input, {0}, at::kByte));
  return found;
}

inline results cudnn_batch_norm_backward(arguments given) {
  const norm call{.kind = norm_kind::batch,
                  .input = given[0].toTensor(),
                  .weight = tensor_in(given[2]),
                  .eps = given[7].toDouble()};
  if (!cudnn_takes(call)) return {};
  return backward({call, given[1].toTensor(), tensor_in(given[5]), tensor_in(given[6]), {true, true, true}},
                  call.input.suggest_memory_format());
}

// Layer and RMS norm.

/// With no axes, which weft refuses, unless the input ends in `normalized_shape`.
inline norm row_norm(norm_kind kind, const c10::IValue& input, const c10::IValue& normalized_shape, maybe weight,
                     maybe bias = {}) {
  norm call{.kind = kind, .input = input.toTensor(), .weight = std::move(weight), .bias = std::move(bias)};
  const at::DimVector last = normalized_shape.toDimVector();
  const at::IntArrayRef shape = call.input.sizes();
  if (last.size() <= shape.size() && shape.slice(shape.size() - last.size()).equals(last)) call.size = std::ssize(last);
  return call;
}

inline results row_forward(const norm& call) {
  if (!takes(call)) return {};
  at::DimVector statistics_shape(call.input.sizes());
  std::fill(statistics_shape.end() - call.size, statistics_shape.end(), 1);
  return forward(call, row_major, statistics_shape, full_type(call.input));
}

inline results native_layer_norm(arguments given) {
  norm call = row_norm(norm_kind::layer, given[0], given[1], tensor_in(given[2]), tensor_in(given[3]));
  call.eps = given[4].toDouble();
  return row_forward(call);
}

inline results native_layer_norm_backward(arguments given) {
  return backward({row_norm(norm_kind::layer, given[1], given[2], tensor_in(given[5]), tensor_in(given[6])),
                   given[0].toTensor(),
                   tensor_in(given[3]),
                   tensor_in(given[4]),
                   {flag_in(given[7], 0), flag_in(given[7], 1), flag_in(given[7], 2)}});
}

inline results fused_rms_norm(arguments given) {
  norm call = row_norm(norm_kind::rms, given[0], given[1], tensor_in(given[2]));
  call.eps = given[3].isNone() ? default_rms_eps(call.input) : given[3].toDouble();
  return row_forward(call);
}

inline results fused_rms_norm_backward(arguments given) {
  return backward({row_norm(norm_kind::rms, given[1], given[2], tensor_in(given[4])),
                   given[0].toTensor(),
                   {},
                   tensor_in(given[3]),
                   {flag_in(given[5], 0), flag_in(given[5], 1), false}});
}

// Group norm. ATen keeps its statistics in the input's dtype.

/// `sizes` are the samples, channels, positions and groups. It has no groups unless the input is row-major and agrees.
inline norm group_norm_in(const c10::IValue& input, maybe weight, maybe bias, arguments sizes) {
  norm call{.kind = norm_kind::group, .input = input.toTensor(), .weight = std::move(weight), .bias = std::move(bias)};
  const Tensor& x = call.input;
  if (x.dim() >= 2 && x.numel() > 0 && x.is_contiguous() && x.size(0) == sizes[0].toInt() &&
      x.size(1) == sizes[1].toInt() && x.numel() / x.size(0) / x.size(1) == sizes[2].toInt())
    call.size = sizes[3].toInt();
  return call;
}

inline results native_group_norm(arguments given) {
  norm call = group_norm_in(given[0], tensor_in(given[1]), tensor_in(given[2]), given.slice(3, 4));
  call.eps = given[7].toDouble();
  if (!takes(call)) return {};
  return forward(call, row_major, {call.input.size(0), call.size}, call.input.scalar_type());
}

inline results native_group_norm_backward(arguments given) {
  return backward({group_norm_in(given[1], tensor_in(given[4]), {}, given.slice(5, 4)),
                   given[0].toTensor(),
                   tensor_in(given[2]),
                   tensor_in(given[3]),
                   {flag_in(given[9], 0), flag_in(given[9], 1), flag_in(given[9], 2)}});
}

}  // namespace weft::python::aten
