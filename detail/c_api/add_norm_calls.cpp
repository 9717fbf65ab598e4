// The C calls of layer and RMS norm with a residual.
#include "norm_calls.hpp"

using namespace weft::detail;

weft_status weft_add_layer_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                   const weft_tensor* weight, const weft_tensor* bias,
                                                   int64_t normalized_axes, double eps, double weight_offset,
                                                   const weft_tensor* output, const weft_tensor* sum,
                                                   const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                   size_t* workspace_size, weft_executor** executor) {
  const weft::layer_norm_args scalars{.eps = eps, .normalized_axes = normalized_axes, .weight_offset = weight_offset};
  return plan_norm("add_layer_norm",
                   {{"input", input},
                    {"residual", residual},
                    {"weight", weight},
                    {"bias", bias},
                    {"output", output},
                    {"sum", sum},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_add_layer_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* grad_sum, const weft_tensor* input, const weft_tensor* weight,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, int64_t normalized_axes, double weight_offset,
    const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, size_t* workspace_size, weft_executor** executor) {
  const weft::layer_norm_backward_args scalars{.normalized_axes = normalized_axes, .weight_offset = weight_offset};
  return plan_norm("add_layer_norm_backward",
                   {{"grad_output", grad_output},
                    {"grad_sum", grad_sum},
                    {"input", input},
                    {"weight", weight},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1},
                    {"grad_bias", grad_bias, output_mask, 2}},
                   scalars, workspace_size, executor);
}

weft_status weft_add_rms_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                 const weft_tensor* weight, int64_t normalized_axes, double eps,
                                                 double weight_offset, const weft_tensor* output,
                                                 const weft_tensor* sum, const weft_tensor* save_invstd,
                                                 size_t* workspace_size, weft_executor** executor) {
  const weft::rms_norm_args scalars{.eps = eps, .normalized_axes = normalized_axes, .weight_offset = weight_offset};
  return plan_norm("add_rms_norm",
                   {{"input", input},
                    {"residual", residual},
                    {"weight", weight},
                    {"output", output},
                    {"sum", sum},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_add_rms_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* grad_sum,
                                                          const weft_tensor* input, const weft_tensor* weight,
                                                          const weft_tensor* save_invstd, int64_t normalized_axes,
                                                          double weight_offset, const bool output_mask[2],
                                                          const weft_tensor* grad_input, const weft_tensor* grad_weight,
                                                          size_t* workspace_size, weft_executor** executor) {
  const weft::rms_norm_backward_args scalars{.normalized_axes = normalized_axes, .weight_offset = weight_offset};
  return plan_norm("add_rms_norm_backward",
                   {{"grad_output", grad_output},
                    {"grad_sum", grad_sum},
                    {"input", input},
                    {"weight", weight},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1}},
                   scalars, workspace_size, executor);
}

WEFT_DETAIL_SECOND_CALL(add_layer_norm)
WEFT_DETAIL_SECOND_CALL(add_layer_norm_backward)
WEFT_DETAIL_SECOND_CALL(add_rms_norm)
WEFT_DETAIL_SECOND_CALL(add_rms_norm_backward)
