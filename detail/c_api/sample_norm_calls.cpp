// The C calls of layer, RMS, group and instance norm.
#include "norm_calls.hpp"

using namespace weft::detail;

weft_status weft_layer_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                               const weft_tensor* bias, int64_t normalized_axes, double eps,
                                               const weft_tensor* output, const weft_tensor* save_mean,
                                               const weft_tensor* save_invstd, size_t* workspace_size,
                                               weft_executor** executor) {
  const weft::layer_norm_args scalars{.eps = eps, .normalized_axes = normalized_axes};
  return plan_norm("layer_norm",
                   {{"input", input},
                    {"weight", weight},
                    {"bias", bias},
                    {"output", output},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_layer_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* save_mean,
                                                        const weft_tensor* save_invstd, int64_t normalized_axes,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor) {
  const weft::layer_norm_backward_args scalars{.normalized_axes = normalized_axes};
  return plan_norm("layer_norm_backward",
                   {{"grad_output", grad_output},
                    {"input", input},
                    {"weight", weight},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1},
                    {"grad_bias", grad_bias, output_mask, 2}},
                   scalars, workspace_size, executor);
}

weft_status weft_rms_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                             int64_t normalized_axes, double eps, const weft_tensor* output,
                                             const weft_tensor* save_invstd, size_t* workspace_size,
                                             weft_executor** executor) {
  const weft::rms_norm_args scalars{.eps = eps, .normalized_axes = normalized_axes};
  return plan_norm("rms_norm", {{"input", input}, {"weight", weight}, {"output", output}, {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_rms_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                      const weft_tensor* weight, const weft_tensor* save_invstd,
                                                      int64_t normalized_axes, const bool output_mask[2],
                                                      const weft_tensor* grad_input, const weft_tensor* grad_weight,
                                                      size_t* workspace_size, weft_executor** executor) {
  const weft::rms_norm_backward_args scalars{.normalized_axes = normalized_axes};
  return plan_norm("rms_norm_backward",
                   {{"grad_output", grad_output},
                    {"input", input},
                    {"weight", weight},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1}},
                   scalars, workspace_size, executor);
}

weft_status weft_group_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                               const weft_tensor* bias, int64_t groups, double eps,
                                               weft_activation activation, const weft_tensor* output,
                                               const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                               size_t* workspace_size, weft_executor** executor) {
  const weft::group_norm_args scalars{.eps = eps, .groups = groups, .activation = weft::activation{activation}};
  return plan_norm("group_norm",
                   {{"input", input},
                    {"weight", weight},
                    {"bias", bias},
                    {"output", output},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_group_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* bias,
                                                        const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                        int64_t groups, weft_activation activation,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor) {
  const weft::group_norm_backward_args scalars{.groups = groups, .activation = weft::activation{activation}};
  return plan_norm("group_norm_backward",
                   {{"grad_output", grad_output},
                    {"input", input},
                    {"weight", weight},
                    {"bias", bias},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1},
                    {"grad_bias", grad_bias, output_mask, 2}},
                   scalars, workspace_size, executor);
}

weft_status weft_instance_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                                  const weft_tensor* bias, double eps, const weft_tensor* output,
                                                  const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                  size_t* workspace_size, weft_executor** executor) {
  const weft::instance_norm_args scalars{.eps = eps};
  return plan_norm("instance_norm",
                   {{"input", input},
                    {"weight", weight},
                    {"bias", bias},
                    {"output", output},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_instance_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                           const weft_tensor* weight, const weft_tensor* save_mean,
                                                           const weft_tensor* save_invstd, const bool output_mask[3],
                                                           const weft_tensor* grad_input,
                                                           const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                           size_t* workspace_size, weft_executor** executor) {
  const weft::instance_norm_backward_args scalars{};
  return plan_norm("instance_norm_backward",
                   {{"grad_output", grad_output},
                    {"input", input},
                    {"weight", weight},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1},
                    {"grad_bias", grad_bias, output_mask, 2}},
                   scalars, workspace_size, executor);
}

WEFT_DETAIL_SECOND_CALL(layer_norm)
WEFT_DETAIL_SECOND_CALL(layer_norm_backward)
WEFT_DETAIL_SECOND_CALL(rms_norm)
WEFT_DETAIL_SECOND_CALL(rms_norm_backward)
WEFT_DETAIL_SECOND_CALL(group_norm)
WEFT_DETAIL_SECOND_CALL(group_norm_backward)
WEFT_DETAIL_SECOND_CALL(instance_norm)
WEFT_DETAIL_SECOND_CALL(instance_norm_backward)
