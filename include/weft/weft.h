// The C API, in the shared library libweft_c. It is C99, and needs no CUDA header.
//
// Each op is a pair of calls. The first, `weft_<op>_get_workspace_size`, makes every check and plans; it touches no
// element. It gives the bytes of workspace that the op needs, and an executor, or on failure 0 and null.
// The second, `weft_<op>`, only launches: it does not allocate or synchronize, and can be captured in a graph.
// There `workspace` is GPU memory of any alignment and content, and `stream` a `cudaStream_t` or `CUstream`, with null
// for the legacy default stream. On host tensors it needs neither, and computes on the calling thread.
//
// Optional tensors may be null. The norms' channels lie along axis 1, and their rules are those of weft/batch_norm.hpp
// and weft/norms.hpp. `output_mask` has an entry for each gradient: a masked one may be null and is never written, and
// the others are required. A call that fails a check writes to no tensor.
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

// NOLINTBEGIN(modernize-*): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <weft/version.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

// The values of all these constants are stable.

typedef int32_t weft_status;
enum {
  WEFT_SUCCESS = 0,
  WEFT_INVALID_ARGUMENT = 1,  ///< an axis, scalar, address, device or executor that the call cannot take
  WEFT_NULL_ARGUMENT = 2,     ///< a required argument is null, or the data of a tensor with elements
  WEFT_BAD_SHAPE = 3,         ///< shapes that disagree, or a rank, size or offset out of range
  WEFT_BAD_DTYPE = 4,
  WEFT_OVERLAP = 5,             ///< an output or the workspace shares memory with itself or another tensor
  WEFT_UNREACHABLE_MEMORY = 6,  ///< memory that its stated device cannot access
  WEFT_WORKSPACE_TOO_SMALL = 7,
  WEFT_CUDA_FAILURE = 8,  ///< there is no usable GPU, or a CUDA call failed
  WEFT_OUT_OF_HOST_MEMORY = 9,
  WEFT_INTERNAL_ERROR = 10  ///< a fault in weft
};

typedef int32_t weft_dtype;
enum {
  WEFT_FLOAT64 = 0,
  WEFT_FLOAT32 = 1,
  WEFT_FLOAT16 = 2,
  WEFT_BFLOAT16 = 3,
  WEFT_FLOAT8_E4M3 = 4,
  WEFT_FLOAT8_E5M2 = 5,
  WEFT_INT8 = 6,
  WEFT_INT16 = 7,
  WEFT_INT32 = 8,
  WEFT_INT64 = 9,
  WEFT_UINT8 = 10,
  WEFT_UINT16 = 11,
  WEFT_UINT32 = 12,
  WEFT_UINT64 = 13,
  WEFT_BOOLEAN = 14
};

typedef int32_t weft_activation;
enum {
  WEFT_ACTIVATION_NONE = 0,
  WEFT_ACTIVATION_RELU = 1,
  WEFT_ACTIVATION_SILU = 2,
  WEFT_ACTIVATION_LEAKY_RELU = 3,
  WEFT_ACTIVATION_RELU6 = 4,
  WEFT_ACTIVATION_GELU = 5,
  WEFT_ACTIVATION_HARDSWISH = 6
};

enum { WEFT_HOST = -1 };

/// It describes memory that the caller owns. The description, with its shape and strides, need not outlive the call.
typedef struct weft_tensor {
  void* data;
  weft_dtype dtype;
  int32_t rank;  ///< 0 to 8
  const int64_t* shape;
  const int64_t* strides;  ///< in elements, of any sign or zero; null means row-major
  int64_t offset;          ///< in elements, from `data` to position (0, ..., 0)
  int32_t device;          ///< WEFT_HOST, or the current CUDA device's ordinal. A call's tensors have one device
} weft_tensor;

/// A planned op. It can be run many times, and from many threads at once, each with a workspace of its own.
typedef struct weft_executor weft_executor;

/// Why this thread's last failed call failed, or "". The text lasts until its next failure.
const char* weft_last_error(void);

/// Gives the executor a new `data` for each of the `count` tensor parameters of its first call, in their order. The
/// entries of absent and masked tensors are ignored. It checks and plans again, but the workspace size stays. On
/// failure the executor is unchanged. No other thread may be using it.
weft_status weft_executor_set_data(weft_executor* executor, void* const* data, size_t count);

/// It may be null. Runs that are enqueued, or captured in a graph, do not need it.
void weft_executor_destroy(weft_executor* executor);

/// Batch norm in training: activation(norm(input) + residual). After a residual that is none or ReLU. Only `input`
/// and `output` are required. The running statistics are updated in place by each run.
weft_status weft_batch_norm_train_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                     const weft_tensor* weight, const weft_tensor* bias,
                                                     const weft_tensor* running_mean, const weft_tensor* running_var,
                                                     double momentum, double eps, weft_activation activation,
                                                     const weft_tensor* output, const weft_tensor* save_mean,
                                                     const weft_tensor* save_invstd, size_t* workspace_size,
                                                     weft_executor** executor);
weft_status weft_batch_norm_train(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

/// The same by the running statistics, which are required, and only read.
weft_status weft_batch_norm_eval_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                    const weft_tensor* weight, const weft_tensor* bias,
                                                    const weft_tensor* running_mean, const weft_tensor* running_var,
                                                    double eps, weft_activation activation, const weft_tensor* output,
                                                    size_t* workspace_size, weft_executor** executor);
weft_status weft_batch_norm_eval(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

/// The gradients of plain batch norm. It requires the saved statistics if `training`, and else the running ones.
weft_status weft_batch_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* running_mean,
                                                        const weft_tensor* running_var, const weft_tensor* save_mean,
                                                        const weft_tensor* save_invstd, bool training, double eps,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor);
weft_status weft_batch_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                     void* stream);

/// The same after a residual or an activation, whose input is found again with `bias`. ReLU after a residual needs the
/// forward call's `output` instead. `grad_residual` is optional, and is not in `output_mask`.
weft_status weft_fused_batch_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* output, const weft_tensor* weight,
    const weft_tensor* bias, const weft_tensor* running_mean, const weft_tensor* running_var,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, bool training, double eps, weft_activation activation,
    const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, const weft_tensor* grad_residual, size_t* workspace_size, weft_executor** executor);
weft_status weft_fused_batch_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                           void* stream);

/// Normalizes over the last `normalized_axes` axes.
weft_status weft_layer_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                               const weft_tensor* bias, int64_t normalized_axes, double eps,
                                               const weft_tensor* output, const weft_tensor* save_mean,
                                               const weft_tensor* save_invstd, size_t* workspace_size,
                                               weft_executor** executor);
weft_status weft_layer_norm(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_layer_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* save_mean,
                                                        const weft_tensor* save_invstd, int64_t normalized_axes,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor);
weft_status weft_layer_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                     void* stream);

/// The same with no mean and no bias.
weft_status weft_rms_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                             int64_t normalized_axes, double eps, const weft_tensor* output,
                                             const weft_tensor* save_invstd, size_t* workspace_size,
                                             weft_executor** executor);
weft_status weft_rms_norm(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_rms_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                      const weft_tensor* weight, const weft_tensor* save_invstd,
                                                      int64_t normalized_axes, const bool output_mask[2],
                                                      const weft_tensor* grad_input, const weft_tensor* grad_weight,
                                                      size_t* workspace_size, weft_executor** executor);
weft_status weft_rms_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

/// Layer and RMS norm of input + residual, scaled by `weight_offset` + weight. The sum is rounded to their dtype, and
/// stored in `sum`. `residual` and `sum` may be null, but there is no sum without a residual.
weft_status weft_add_layer_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                   const weft_tensor* weight, const weft_tensor* bias,
                                                   int64_t normalized_axes, double eps, double weight_offset,
                                                   const weft_tensor* output, const weft_tensor* sum,
                                                   const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                   size_t* workspace_size, weft_executor** executor);
weft_status weft_add_layer_norm(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_add_rms_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                 const weft_tensor* weight, int64_t normalized_axes, double eps,
                                                 double weight_offset, const weft_tensor* output,
                                                 const weft_tensor* sum, const weft_tensor* save_invstd,
                                                 size_t* workspace_size, weft_executor** executor);
weft_status weft_add_rms_norm(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

/// Their gradients. `input` is the sum. `grad_sum`, which may be null, is added to `grad_input`, and that is then the
/// residual's gradient too.
weft_status weft_add_layer_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* grad_sum, const weft_tensor* input, const weft_tensor* weight,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, int64_t normalized_axes, double weight_offset,
    const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, size_t* workspace_size, weft_executor** executor);
weft_status weft_add_layer_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                         void* stream);
weft_status weft_add_rms_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* grad_sum,
                                                          const weft_tensor* input, const weft_tensor* weight,
                                                          const weft_tensor* save_invstd, int64_t normalized_axes,
                                                          double weight_offset, const bool output_mask[2],
                                                          const weft_tensor* grad_input, const weft_tensor* grad_weight,
                                                          size_t* workspace_size, weft_executor** executor);
weft_status weft_add_rms_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                       void* stream);

/// Normalizes each group of channels of each sample. An activation's backward needs `bias`.
weft_status weft_group_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                               const weft_tensor* bias, int64_t groups, double eps,
                                               weft_activation activation, const weft_tensor* output,
                                               const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                               size_t* workspace_size, weft_executor** executor);
weft_status weft_group_norm(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_group_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* bias,
                                                        const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                        int64_t groups, weft_activation activation,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor);
weft_status weft_group_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                     void* stream);

/// The same with a group for each channel.
weft_status weft_instance_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                                  const weft_tensor* bias, double eps, const weft_tensor* output,
                                                  const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                  size_t* workspace_size, weft_executor** executor);
weft_status weft_instance_norm(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_instance_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                           const weft_tensor* weight, const weft_tensor* save_mean,
                                                           const weft_tensor* save_invstd, const bool output_mask[3],
                                                           const weft_tensor* grad_input,
                                                           const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                           size_t* workspace_size, weft_executor** executor);
weft_status weft_instance_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                        void* stream);

/// Batch, group and instance norm with all their options. They also take leaky ReLU's slope, where the calls above use
/// 0.01. `mask` is optional with ReLU: uint8, of rank 1, and as long as `weft_batch_norm_mask_bytes` says. Training
/// writes it, and backward reads it in the place of `output`.
weft_status weft_activated_batch_norm_train_get_workspace_size(
    const weft_tensor* input, const weft_tensor* residual, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* running_mean, const weft_tensor* running_var, double momentum, double eps,
    weft_activation activation, double negative_slope, const weft_tensor* output, const weft_tensor* mask,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, size_t* workspace_size, weft_executor** executor);
weft_status weft_activated_batch_norm_train(void* workspace, size_t workspace_size, const weft_executor* executor,
                                            void* stream);
weft_status weft_activated_batch_norm_eval_get_workspace_size(
    const weft_tensor* input, const weft_tensor* residual, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* running_mean, const weft_tensor* running_var, double eps, weft_activation activation,
    double negative_slope, const weft_tensor* output, size_t* workspace_size, weft_executor** executor);
weft_status weft_activated_batch_norm_eval(void* workspace, size_t workspace_size, const weft_executor* executor,
                                           void* stream);
weft_status weft_activated_batch_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* output, const weft_tensor* mask,
    const weft_tensor* weight, const weft_tensor* bias, const weft_tensor* running_mean, const weft_tensor* running_var,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, bool training, double eps, weft_activation activation,
    double negative_slope, const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, const weft_tensor* grad_residual, size_t* workspace_size, weft_executor** executor);
weft_status weft_activated_batch_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                               void* stream);
weft_status weft_activated_group_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                                         const weft_tensor* bias, int64_t groups, double eps,
                                                         weft_activation activation, double negative_slope,
                                                         const weft_tensor* output, const weft_tensor* save_mean,
                                                         const weft_tensor* save_invstd, size_t* workspace_size,
                                                         weft_executor** executor);
weft_status weft_activated_group_norm(void* workspace, size_t workspace_size, const weft_executor* executor,
                                      void* stream);
weft_status weft_activated_group_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, int64_t groups, weft_activation activation,
    double negative_slope, const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, size_t* workspace_size, weft_executor** executor);
weft_status weft_activated_group_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                               void* stream);
weft_status weft_activated_instance_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                                            const weft_tensor* bias, double eps,
                                                            weft_activation activation, double negative_slope,
                                                            const weft_tensor* output, const weft_tensor* save_mean,
                                                            const weft_tensor* save_invstd, size_t* workspace_size,
                                                            weft_executor** executor);
weft_status weft_activated_instance_norm(void* workspace, size_t workspace_size, const weft_executor* executor,
                                         void* stream);
weft_status weft_activated_instance_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, weft_activation activation, double negative_slope,
    const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, size_t* workspace_size, weft_executor** executor);
weft_status weft_activated_instance_norm_backward(void* workspace, size_t workspace_size, const weft_executor* executor,
                                                  void* stream);

/// The length of a `mask` for this output, whose `data` is not used.
weft_status weft_batch_norm_mask_bytes(const weft_tensor* output, size_t* bytes);

/// `a` and `b` broadcast to the output's shape. All three have one dtype: fp16, bf16, fp32, fp64, int32, int64 or
/// uint8. Integers wrap, their division truncates, and x / 0 is 0.
weft_status weft_add_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                        size_t* workspace_size, weft_executor** executor);
weft_status weft_add(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_subtract_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                             size_t* workspace_size, weft_executor** executor);
weft_status weft_subtract(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_multiply_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                             size_t* workspace_size, weft_executor** executor);
weft_status weft_multiply(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_divide_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                           size_t* workspace_size, weft_executor** executor);
weft_status weft_divide(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

/// It takes the same dtypes, and keeps NaN.
weft_status weft_relu_get_workspace_size(const weft_tensor* input, const weft_tensor* output, size_t* workspace_size,
                                         weft_executor** executor);
weft_status weft_relu(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

/// `input` broadcasts to the output's shape. Any of those dtypes converts to any other. Within one dtype, which may
/// be any, every bit is kept.
weft_status weft_copy_get_workspace_size(const weft_tensor* input, const weft_tensor* output, size_t* workspace_size,
                                         weft_executor** executor);
weft_status weft_copy(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

/// Reduces over the listed axes; with none it reduces nothing. The output has the kept axes, with or without the
/// reduced ones as extent 1. Its dtype is the input's, or int64 for a sum of integers. Integers have no mean.
weft_status weft_sum_get_workspace_size(const weft_tensor* input, const int64_t* axes, size_t axis_count,
                                        const weft_tensor* output, size_t* workspace_size, weft_executor** executor);
weft_status weft_sum(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);
weft_status weft_mean_get_workspace_size(const weft_tensor* input, const int64_t* axes, size_t axis_count,
                                         const weft_tensor* output, size_t* workspace_size, weft_executor** executor);
weft_status weft_mean(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif
