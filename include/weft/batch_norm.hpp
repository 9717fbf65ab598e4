// Batch normalization with PyTorch's meaning, precompiled: this header needs no nvcc.
//
// Tensors have rank 2 to 8, one shape and one dtype (fp16, bf16, fp32 or fp64), and each its own strides.
// Per-channel vectors have rank 1 and any stride; each is fp32 (fp64 for fp64 data) or of the data's type.
// An output may be exactly one of the inputs; any other overlap is an error.
// If a check fails, a call throws `weft::error` and writes nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/activation.hpp>
#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace weft {

struct batch_norm_train_args {
  any_const_view input{};
  any_view output{};
  any_const_view weight{};  ///< 1 if absent
  any_const_view bias{};    ///< 0 if absent
  any_view running_mean{};  ///< optional, as a pair with `running_var`; updated in place
  any_view running_var{};   ///< takes the unbiased variance
  any_view save_mean{};     ///< optional, as a pair with `save_invstd`; backward needs them
  any_view save_invstd{};   ///< 1 / sqrt(biased variance + eps)
  double momentum = 0.1;    ///< the weight of the new value in the running statistics
  double eps = 1e-5;
  std::int64_t channel_axis = 1;
  any_const_view residual{};                       ///< optional; added before the activation
  weft::activation activation = activation::none;  ///< after a residual, none or relu
  double negative_slope = 0.01;                    ///< of leaky_relu
  any_view mask{};  ///< optional, with relu: `batch_norm_mask_bytes(output)` adjacent uint8, for backward
};

struct batch_norm_eval_args {
  any_const_view input{};
  any_view output{};
  any_const_view weight{};  ///< 1 if absent
  any_const_view bias{};    ///< 0 if absent
  any_const_view running_mean{};
  any_const_view running_var{};
  double eps = 1e-5;
  std::int64_t channel_axis = 1;
  any_const_view residual{};                       ///< optional; added before the activation
  weft::activation activation = activation::none;  ///< after a residual, none or relu
  double negative_slope = 0.01;                    ///< of leaky_relu
};

struct batch_norm_backward_args {
  any_const_view grad_output{};
  any_const_view input{};
  any_const_view weight{};        ///< 1 if absent
  any_const_view running_mean{};  ///< required, and used, unless `training`
  any_const_view running_var{};
  any_const_view save_mean{};  ///< required, and used as given, if `training`
  any_const_view save_invstd{};
  any_view grad_input{};  ///< each gradient is optional, and is overwritten
  any_view grad_weight{};
  any_view grad_bias{};
  bool training = true;
  double eps = 1e-5;
  std::int64_t channel_axis = 1;
  any_const_view bias{};    ///< 0 if absent; with it, the activation's input is found again
  any_const_view output{};  ///< of the forward call; if given, ReLU's signs come from here
  any_view grad_residual{};
  weft::activation activation = activation::none;  ///< relu after a residual needs `mask` or `output`
  double negative_slope = 0.01;                    ///< of leaky_relu
  any_const_view mask{};                           ///< as training left it; if given, it takes the place of `output`
};

/// Normalizes each channel by its own mean and variance. One value per channel is an error; with none, nothing is
/// written.
void batch_norm_train(const gpu& on, const batch_norm_train_args& args);
void batch_norm_train(const host& on, const batch_norm_train_args& args);

/// Normalizes each channel by its running statistics.
void batch_norm_eval(const gpu& on, const batch_norm_eval_args& args);
void batch_norm_eval(const host& on, const batch_norm_eval_args& args);

/// The gradients of either. For an empty batch `grad_weight` and `grad_bias` are zero.
void batch_norm_backward(const gpu& on, const batch_norm_backward_args& args);
void batch_norm_backward(const host& on, const batch_norm_backward_args& args);

/// The exact length of a `mask`: a bit for each element, and up to 32 bytes more. It depends on the output's shape and
/// strides. What the bytes hold is not specified, and may change between versions.
std::size_t batch_norm_mask_bytes(const any_const_view& output);

/// The bytes that `gpu::with_scratch` must provide for the call. They depend on the device and on dtypes, shapes and
/// strides, but not on addresses, which may be null here. The host executor uses the heap, and gives 0.
std::size_t batch_norm_train_scratch_bytes(const gpu& on, const batch_norm_train_args& args);
std::size_t batch_norm_train_scratch_bytes(const host& on, const batch_norm_train_args& args);
std::size_t batch_norm_eval_scratch_bytes(const gpu& on, const batch_norm_eval_args& args);
std::size_t batch_norm_eval_scratch_bytes(const host& on, const batch_norm_eval_args& args);
std::size_t batch_norm_backward_scratch_bytes(const gpu& on, const batch_norm_backward_args& args);
std::size_t batch_norm_backward_scratch_bytes(const host& on, const batch_norm_backward_args& args);

}  // namespace weft
