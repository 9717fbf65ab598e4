// The C calls of the norms with any activation, and of ReLU's mask.
#include "norm_calls.hpp"

using namespace weft::detail;

weft_status weft_activated_batch_norm_train_get_workspace_size(
    const weft_tensor* input, const weft_tensor* residual, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* running_mean, const weft_tensor* running_var, double momentum, double eps,
    weft_activation activation, double negative_slope, const weft_tensor* output, const weft_tensor* mask,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, size_t* workspace_size, weft_executor** executor) {
  const weft::batch_norm_train_args scalars{
      .momentum = momentum, .eps = eps, .activation = weft::activation{activation}, .negative_slope = negative_slope};
  return plan_norm("activated_batch_norm_train",
                   {{"input", input},
                    {"residual", residual},
                    {"weight", weight},
                    {"bias", bias},
                    {"running_mean", running_mean},
                    {"running_var", running_var},
                    {"output", output},
                    {"mask", mask},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_activated_batch_norm_eval_get_workspace_size(
    const weft_tensor* input, const weft_tensor* residual, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* running_mean, const weft_tensor* running_var, double eps, weft_activation activation,
    double negative_slope, const weft_tensor* output, size_t* workspace_size, weft_executor** executor) {
  const weft::batch_norm_eval_args scalars{
      .eps = eps, .activation = weft::activation{activation}, .negative_slope = negative_slope};
  return plan_norm("activated_batch_norm_eval",
                   {{"input", input},
                    {"residual", residual},
                    {"weight", weight},
                    {"bias", bias},
                    {"running_mean", running_mean},
                    {"running_var", running_var},
                    {"output", output}},
                   scalars, workspace_size, executor);
}

weft_status weft_activated_batch_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* output, const weft_tensor* mask,
    const weft_tensor* weight, const weft_tensor* bias, const weft_tensor* running_mean, const weft_tensor* running_var,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, bool training, double eps, weft_activation activation,
    double negative_slope, const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, const weft_tensor* grad_residual, size_t* workspace_size, weft_executor** executor) {
  const weft::batch_norm_backward_args scalars{
      .training = training, .eps = eps, .activation = weft::activation{activation}, .negative_slope = negative_slope};
  return plan_norm("activated_batch_norm_backward",
                   {{"grad_output", grad_output},
                    {"input", input},
                    {"output", output},
                    {"mask", mask},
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

weft_status weft_activated_group_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                                         const weft_tensor* bias, int64_t groups, double eps,
                                                         weft_activation activation, double negative_slope,
                                                         const weft_tensor* output, const weft_tensor* save_mean,
                                                         const weft_tensor* save_invstd, size_t* workspace_size,
                                                         weft_executor** executor) {
  const weft::group_norm_args scalars{
      .eps = eps, .groups = groups, .activation = weft::activation{activation}, .negative_slope = negative_slope};
  return plan_norm("activated_group_norm",
                   {{"input", input},
                    {"weight", weight},
                    {"bias", bias},
                    {"output", output},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_activated_group_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, int64_t groups, weft_activation activation,
    double negative_slope, const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, size_t* workspace_size, weft_executor** executor) {
  const weft::group_norm_backward_args scalars{
      .groups = groups, .activation = weft::activation{activation}, .negative_slope = negative_slope};
  return plan_norm("activated_group_norm_backward",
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

weft_status weft_activated_instance_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                                            const weft_tensor* bias, double eps,
                                                            weft_activation activation, double negative_slope,
                                                            const weft_tensor* output, const weft_tensor* save_mean,
                                                            const weft_tensor* save_invstd, size_t* workspace_size,
                                                            weft_executor** executor) {
  const weft::instance_norm_args scalars{
      .eps = eps, .activation = weft::activation{activation}, .negative_slope = negative_slope};
  return plan_norm("activated_instance_norm",
                   {{"input", input},
                    {"weight", weight},
                    {"bias", bias},
                    {"output", output},
                    {"save_mean", save_mean},
                    {"save_invstd", save_invstd}},
                   scalars, workspace_size, executor);
}

weft_status weft_activated_instance_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* weight, const weft_tensor* bias,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, weft_activation activation, double negative_slope,
    const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, size_t* workspace_size, weft_executor** executor) {
  const weft::instance_norm_backward_args scalars{.activation = weft::activation{activation},
                                                  .negative_slope = negative_slope};
  return plan_norm("activated_instance_norm_backward",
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

weft_status weft_batch_norm_mask_bytes(const weft_tensor* output, size_t* bytes) {
  const char* const op = "batch_norm_mask_bytes";
  return status_of([&] {
    *require_pointer(op, "bytes", bytes) = 0;
    *bytes = weft::batch_norm_mask_bytes(tensor_list(op, {{"output", output}})["output"]);
  });
}

WEFT_DETAIL_SECOND_CALL(activated_batch_norm_train)
WEFT_DETAIL_SECOND_CALL(activated_batch_norm_eval)
WEFT_DETAIL_SECOND_CALL(activated_batch_norm_backward)
WEFT_DETAIL_SECOND_CALL(activated_group_norm)
WEFT_DETAIL_SECOND_CALL(activated_group_norm_backward)
WEFT_DETAIL_SECOND_CALL(activated_instance_norm)
WEFT_DETAIL_SECOND_CALL(activated_instance_norm_backward)
