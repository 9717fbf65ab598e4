// Layer, RMS, group and instance norm with PyTorch's meaning, precompiled: this header needs no nvcc.
//
// Tensors have one shape and one dtype (fp16, bf16, fp32 or fp64), and each its own strides. Weights, statistics and
// their gradients are fp32 (fp64 for fp64 data) or of the data's type. An absent weight is 1, and an absent bias 0.
// The saved statistics are optional, as a pair, but backward needs them. Each gradient is optional, and is overwritten.
// A tensor output may be exactly one of the tensor inputs; any other overlap is an error.
// If a check fails, a call throws `weft::error` and writes nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/activation.hpp>
#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace weft {

struct layer_norm_args {
  any_const_view input{};
  any_view output{};
  any_const_view weight{};
  any_const_view bias{};
  any_view save_mean{};
  any_view save_invstd{};
  double eps = 1e-5;
  std::int64_t normalized_axes = 1;  ///< how many of the last axes
  any_const_view residual{};         ///< it is added to the input, and the sum rounded to their dtype
  any_view sum{};                    ///< that sum, if there is a residual
  double weight_offset = 0;          ///< the scale is this plus the weight
};

struct layer_norm_backward_args {
  any_const_view grad_output{};
  any_const_view input{};
  any_const_view weight{};
  any_const_view save_mean{};
  any_const_view save_invstd{};
  any_view grad_input{};
  any_view grad_weight{};
  any_view grad_bias{};
  std::int64_t normalized_axes = 1;  ///< how many of the last axes
  any_const_view grad_sum{};         ///< it is added to `grad_input`. After a residual, `input` is the sum
  double weight_offset = 0;
};

struct rms_norm_args {
  any_const_view input{};
  any_view output{};
  any_const_view weight{};
  any_view save_invstd{};
  double eps = 1e-5;
  std::int64_t normalized_axes = 1;  ///< how many of the last axes
  any_const_view residual{};         ///< it is added to the input, and the sum rounded to their dtype
  any_view sum{};                    ///< that sum, if there is a residual
  double weight_offset = 0;          ///< the scale is this plus the weight
};

struct rms_norm_backward_args {
  any_const_view grad_output{};
  any_const_view input{};
  any_const_view weight{};
  any_const_view save_invstd{};
  any_view grad_input{};
  any_view grad_weight{};
  std::int64_t normalized_axes = 1;  ///< how many of the last axes
  any_const_view grad_sum{};         ///< it is added to `grad_input`. After a residual, `input` is the sum
  double weight_offset = 0;
};

struct group_norm_args {
  any_const_view input{};
  any_view output{};
  any_const_view weight{};
  any_const_view bias{};
  any_view save_mean{};
  any_view save_invstd{};
  double eps = 1e-5;
  std::int64_t groups = 1;
  std::int64_t channel_axis = 1;
  weft::activation activation = activation::none;
  double negative_slope = 0.01;  ///< of leaky_relu
};

struct group_norm_backward_args {
  any_const_view grad_output{};
  any_const_view input{};
  any_const_view weight{};
  any_const_view save_mean{};
  any_const_view save_invstd{};
  any_view grad_input{};
  any_view grad_weight{};
  any_view grad_bias{};
  std::int64_t groups = 1;
  std::int64_t channel_axis = 1;
  any_const_view bias{};  ///< the activation needs it
  weft::activation activation = activation::none;
  double negative_slope = 0.01;  ///< of leaky_relu
};

struct instance_norm_args {
  any_const_view input{};
  any_view output{};
  any_const_view weight{};
  any_const_view bias{};
  any_view save_mean{};
  any_view save_invstd{};
  double eps = 1e-5;
  std::int64_t channel_axis = 1;
  weft::activation activation = activation::none;
  double negative_slope = 0.01;  ///< of leaky_relu
};

struct instance_norm_backward_args {
  any_const_view grad_output{};
  any_const_view input{};
  any_const_view weight{};
  any_const_view save_mean{};
  any_const_view save_invstd{};
  any_view grad_input{};
  any_view grad_weight{};
  any_view grad_bias{};
  std::int64_t channel_axis = 1;
  any_const_view bias{};  ///< the activation needs it
  weft::activation activation = activation::none;
  double negative_slope = 0.01;  ///< of leaky_relu
};

/// Normalizes over the last axes. `weight` and `bias` have their shape, and the statistics that of the others.
void layer_norm(const gpu& on, const layer_norm_args& args);
void layer_norm(const host& on, const layer_norm_args& args);
void layer_norm_backward(const gpu& on, const layer_norm_backward_args& args);
void layer_norm_backward(const host& on, const layer_norm_backward_args& args);

/// The same with no mean and no bias. `save_invstd` is 1 / sqrt(mean square + eps).
void rms_norm(const gpu& on, const rms_norm_args& args);
void rms_norm(const host& on, const rms_norm_args& args);
void rms_norm_backward(const gpu& on, const rms_norm_backward_args& args);
void rms_norm_backward(const host& on, const rms_norm_backward_args& args);

/// Normalizes each group of channels of each sample. The input has rank 2 to 7, with the samples on axis 0. `weight`
/// and `bias` have shape (channels), and the statistics (samples, groups).
void group_norm(const gpu& on, const group_norm_args& args);
void group_norm(const host& on, const group_norm_args& args);
void group_norm_backward(const gpu& on, const group_norm_backward_args& args);
void group_norm_backward(const host& on, const group_norm_backward_args& args);

/// The same with a group for each channel. One value in a group is an error.
void instance_norm(const gpu& on, const instance_norm_args& args);
void instance_norm(const host& on, const instance_norm_args& args);
void instance_norm_backward(const gpu& on, const instance_norm_backward_args& args);
void instance_norm_backward(const host& on, const instance_norm_backward_args& args);

/// The bytes that `gpu::with_scratch` must provide for the call. Addresses do not matter, and may be null here.
/// The host executor uses the heap, and gives 0.
std::size_t layer_norm_scratch_bytes(const gpu& on, const layer_norm_args& args);
std::size_t layer_norm_scratch_bytes(const host& on, const layer_norm_args& args);
std::size_t layer_norm_backward_scratch_bytes(const gpu& on, const layer_norm_backward_args& args);
std::size_t layer_norm_backward_scratch_bytes(const host& on, const layer_norm_backward_args& args);
std::size_t rms_norm_scratch_bytes(const gpu& on, const rms_norm_args& args);
std::size_t rms_norm_scratch_bytes(const host& on, const rms_norm_args& args);
std::size_t rms_norm_backward_scratch_bytes(const gpu& on, const rms_norm_backward_args& args);
std::size_t rms_norm_backward_scratch_bytes(const host& on, const rms_norm_backward_args& args);
std::size_t group_norm_scratch_bytes(const gpu& on, const group_norm_args& args);
std::size_t group_norm_scratch_bytes(const host& on, const group_norm_args& args);
std::size_t group_norm_backward_scratch_bytes(const gpu& on, const group_norm_backward_args& args);
std::size_t group_norm_backward_scratch_bytes(const host& on, const group_norm_backward_args& args);
std::size_t instance_norm_scratch_bytes(const gpu& on, const instance_norm_args& args);
std::size_t instance_norm_scratch_bytes(const host& on, const instance_norm_args& args);
std::size_t instance_norm_backward_scratch_bytes(const gpu& on, const instance_norm_backward_args& args);
std::size_t instance_norm_backward_scratch_bytes(const host& on, const instance_norm_backward_args& args);

}  // namespace weft
