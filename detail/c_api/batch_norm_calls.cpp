// The C calls of batch norm.
#include "norm_calls.hpp"

using namespace weft::detail;

weft_status weft_batch_norm_train_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                     const weft_tensor* weight, const weft_tensor* bias,
                                                     const weft_tensor* running_mean, const weft_tensor* running_var,
                                                     double momentum, double eps, weft_activation activation,
                                                     const weft_tensor* output, const weft_tensor* save_mean,
                                                     const weft_tensor* save_invstd, size_t* workspace_size,
                                                     weft_executor** executor) {
  const weft::batch_norm_train_args scalars{
      .momentum = momentum, .eps = eps, .activation = weft::activation{activation}};
  return plan_norm("batch_norm_train",
                   {{"input", input},
                    {"residual", residual},
                    {"weight", weight},
                    {"bias", bias},
                    {"running_mean", running_mean},
                    {"running_var", running_var},
                    {"output", output},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_batch_norm_eval_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                    const weft_tensor* weight, const weft_tensor* bias,
                                                    const weft_tensor* running_mean, const weft_tensor* running_var,
                                                    double eps, weft_activation activation, const weft_tensor* output,
                                                    size_t* workspace_size, weft_executor** executor) {
  const weft::batch_norm_eval_args scalars{.eps = eps, .activation = weft::activation{activation}};
  return plan_norm("batch_norm_eval",
                   {{"input", input},
                    {"residual", residual},
                    {"weight", weight},
                    {"bias", bias},
                    {"running_mean", running_mean},
                    {"running_var", running_var},
                    {"output", output}},
                   scalars, workspace_size, executor);
}

weft_status weft_batch_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* running_mean,
                                                        const weft_tensor* running_var, const weft_tensor* save_mean,
                                                        const weft_tensor* save_invstd, bool training, double eps,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor) {
  const weft::batch_norm_backward_args scalars{.training = training, .eps = eps};
  return plan_norm("batch_norm_backward",
                   {{"grad_output", grad_output},
                    {"input", input},
                    {"weight", weight},
                    {"running_mean", running_mean},
                    {"running_var", running_var},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1},
                    {"grad_bias", grad_bias, output_mask, 2}},
                   scalars, workspace_size, executor);
}

weft_status weft_fused_batch_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* output, const weft_tensor* weight,
    const weft_tensor* bias, const weft_tensor* running_mean, const weft_tensor* running_var,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, bool training, double eps, weft_activation activation,
    const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, const weft_tensor* grad_residual, size_t* workspace_size, weft_executor** executor) {
  const weft::batch_norm_backward_args scalars{
      .training = training, .eps = eps, .activation = weft::activation{activation}};
  return plan_norm("fused_batch_norm_backward",
                   {{"grad_output", grad_output},
                    {"input", input},
                    {"output", output},
                    {"weight", weight},
                    {"bias", bias},
                    {"running_mean", running_mean},
                    {"running_var", running_var},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd},
                    {"grad_input", grad_input, output_mask, 0},
                    {"grad_weight", grad_weight, output_mask, 1},
                    {"grad_bias", grad_bias, output_mask, 2},
                    {"grad_residual", grad_residual}},
                   scalars, workspace_size, executor);
}

WEFT_DETAIL_SECOND_CALL(batch_norm_train)
WEFT_DETAIL_SECOND_CALL(batch_norm_eval)
WEFT_DETAIL_SECOND_CALL(batch_norm_backward)
WEFT_DETAIL_SECOND_CALL(fused_batch_norm_backward)
