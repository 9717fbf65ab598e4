// The C calls of batch norm.
#include "calls.hpp"

using namespace weft::detail;

weft_status weft_batch_norm_train_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                     const weft_tensor* weight, const weft_tensor* bias,
                                                     const weft_tensor* running_mean, const weft_tensor* running_var,
                                                     double momentum, double eps, weft_activation activation,
                                                     const weft_tensor* output, const weft_tensor* save_mean,
                                                     const weft_tensor* save_invstd, size_t* workspace_size,
                                                     weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::batch_norm_train_args{.input = t["input"],
                                       .output = t["output"],
                                       .weight = t["weight"],
                                       .bias = t["bias"],
                                       .running_mean = t["running_mean"],
                                       .running_var = t["running_var"],
                                       .save_mean = t["save_mean"],
                                       .save_invstd = t["save_invstd"],
                                       .momentum = momentum,
                                       .eps = eps,
                                       .residual = t["residual"],
                                       .activation = weft::activation{activation}};
  };
  return plan("batch_norm_train",
              {{"input", input},
               {"residual", residual},
               {"weight", weight},
               {"bias", bias},
               {"running_mean", running_mean},
               {"running_var", running_var},
               {"output", output},
               {"save_mean", save_mean},
               {"save_invstd", save_invstd}},
              arguments, workspace_size, executor);
}

weft_status weft_batch_norm_eval_get_workspace_size(const weft_tensor* input, const weft_tensor* residual,
                                                    const weft_tensor* weight, const weft_tensor* bias,
                                                    const weft_tensor* running_mean, const weft_tensor* running_var,
                                                    double eps, weft_activation activation, const weft_tensor* output,
                                                    size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::batch_norm_eval_args{.input = t["input"],
                                      .output = t["output"],
                                      .weight = t["weight"],
                                      .bias = t["bias"],
                                      .running_mean = t["running_mean"],
                                      .running_var = t["running_var"],
                                      .eps = eps,
                                      .residual = t["residual"],
                                      .activation = weft::activation{activation}};
  };
  return plan("batch_norm_eval",
              {{"input", input},
               {"residual", residual},
               {"weight", weight},
               {"bias", bias},
               {"running_mean", running_mean},
               {"running_var", running_var},
               {"output", output}},
              arguments, workspace_size, executor);
}

weft_status weft_batch_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* running_mean,
                                                        const weft_tensor* running_var, const weft_tensor* save_mean,
                                                        const weft_tensor* save_invstd, bool training, double eps,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::batch_norm_backward_args{.grad_output = t["grad_output"],
                                          .input = t["input"],
                                          .weight = t["weight"],
                                          .running_mean = t["running_mean"],
                                          .running_var = t["running_var"],
                                          .save_mean = t["save_mean"],
                                          .save_invstd = t["save_invstd"],
                                          .grad_input = t["grad_input"],
                                          .grad_weight = t["grad_weight"],
                                          .grad_bias = t["grad_bias"],
                                          .training = training,
                                          .eps = eps};
  };
  return plan("batch_norm_backward",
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
              arguments, workspace_size, executor);
}

weft_status weft_fused_batch_norm_backward_get_workspace_size(
    const weft_tensor* grad_output, const weft_tensor* input, const weft_tensor* output, const weft_tensor* weight,
    const weft_tensor* bias, const weft_tensor* running_mean, const weft_tensor* running_var,
    const weft_tensor* save_mean, const weft_tensor* save_invstd, bool training, double eps, weft_activation activation,
    const bool output_mask[3], const weft_tensor* grad_input, const weft_tensor* grad_weight,
    const weft_tensor* grad_bias, const weft_tensor* grad_residual, size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::batch_norm_backward_args{.grad_output = t["grad_output"],
                                          .input = t["input"],
                                          .weight = t["weight"],
                                          .running_mean = t["running_mean"],
                                          .running_var = t["running_var"],
                                          .save_mean = t["save_mean"],
                                          .save_invstd = t["save_invstd"],
                                          .grad_input = t["grad_input"],
                                          .grad_weight = t["grad_weight"],
                                          .grad_bias = t["grad_bias"],
                                          .training = training,
                                          .eps = eps,
                                          .bias = t["bias"],
                                          .output = t["output"],
                                          .grad_residual = t["grad_residual"],
                                          .activation = weft::activation{activation}};
  };
  return plan("fused_batch_norm_backward",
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
              arguments, workspace_size, executor);
}

WEFT_DETAIL_SECOND_CALL(batch_norm_train)
WEFT_DETAIL_SECOND_CALL(batch_norm_eval)
WEFT_DETAIL_SECOND_CALL(batch_norm_backward)
WEFT_DETAIL_SECOND_CALL(fused_batch_norm_backward)
