// The pair of C calls for each op. A first call only says how its parameters make up the C++ op's arguments.
#include <weft/weft.h>

#include "../any/ops.hpp"
#include "../norms/entries.hpp"
#include "executor.hpp"
#include "status.hpp"

using namespace weft::detail;

namespace {

/// `make()` returns a function from the tensors to the op's arguments, which the executor keeps.
template <class Make>
weft_status plan_made(const char* op, std::initializer_list<tensor_parameter> tensors, const Make& make,
                      size_t* workspace_size, weft_executor** executor) {
  if (workspace_size != nullptr) *workspace_size = 0;
  if (executor != nullptr) *executor = nullptr;
  return status_of([&] {
    require_pointer(op, "workspace_size", workspace_size);
    require_pointer(op, "executor", executor);
    const auto call = [arguments = make()](const auto& on, const tensor_list& views, purpose aim) {
      return perform(on, arguments(views), aim);
    };
    *executor = new weft_executor(op, tensor_list(op, tensors), {call, call});
    *workspace_size = (*executor)->workspace_bytes();
  });
}

template <class Arguments>
weft_status plan(const char* op, std::initializer_list<tensor_parameter> tensors, const Arguments& arguments,
                 size_t* workspace_size, weft_executor** executor) {
  return plan_made(op, tensors, [&] { return arguments; }, workspace_size, executor);
}

weft_status plan_arithmetic(const char* op, arithmetic kind, const weft_tensor* a, const weft_tensor* b,
                            const weft_tensor* output, size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return arithmetic_args{kind, t["input 0"], t["input 1"], t["output"]};
  };
  return plan(op, {{"input 0", a}, {"input 1", b}, {"output", output}}, arguments, workspace_size, executor);
}

weft_status plan_total(const char* op, bool is_mean, const weft_tensor* input, const int64_t* axes, size_t axis_count,
                       const weft_tensor* output, size_t* workspace_size, weft_executor** executor) {
  const auto make = [&] {
    return [is_mean, reduced = checked_axes(op, axes, axis_count)](const tensor_list& t) {
      return total_args{is_mean, t["input"], reduced, t["output"]};
    };
  };
  return plan_made(op, {{"input", input}, {"output", output}}, make, workspace_size, executor);
}

}  // namespace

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

weft_status weft_layer_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                               const weft_tensor* bias, int64_t normalized_axes, double eps,
                                               const weft_tensor* output, const weft_tensor* save_mean,
                                               const weft_tensor* save_invstd, size_t* workspace_size,
                                               weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::layer_norm_args{.input = t["input"],
                                 .output = t["output"],
                                 .weight = t["weight"],
                                 .bias = t["bias"],
                                 .save_mean = t["save_mean"],
                                 .save_invstd = t["save_invstd"],
                                 .eps = eps,
                                 .normalized_axes = normalized_axes};
  };
  return plan("layer_norm",
              {{"input", input},
               {"weight", weight},
               {"bias", bias},
               {"output", output},
               {"save_mean", save_mean},
               {"save_invstd", save_invstd}},
              arguments, workspace_size, executor);
}

weft_status weft_layer_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* save_mean,
                                                        const weft_tensor* save_invstd, int64_t normalized_axes,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::layer_norm_backward_args{.grad_output = t["grad_output"],
                                          .input = t["input"],
                                          .weight = t["weight"],
                                          .save_mean = t["save_mean"],
                                          .save_invstd = t["save_invstd"],
                                          .grad_input = t["grad_input"],
                                          .grad_weight = t["grad_weight"],
                                          .grad_bias = t["grad_bias"],
                                          .normalized_axes = normalized_axes};
  };
  return plan("layer_norm_backward",
              {{"grad_output", grad_output},
               {"input", input},
               {"weight", weight},
               {"save_mean", save_mean},
               {"save_invstd", save_invstd},
               {"grad_input", grad_input, output_mask, 0},
               {"grad_weight", grad_weight, output_mask, 1},
               {"grad_bias", grad_bias, output_mask, 2}},
              arguments, workspace_size, executor);
}

weft_status weft_rms_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                             int64_t normalized_axes, double eps, const weft_tensor* output,
                                             const weft_tensor* save_invstd, size_t* workspace_size,
                                             weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::rms_norm_args{.input = t["input"],
                               .output = t["output"],
                               .weight = t["weight"],
                               .save_invstd = t["save_invstd"],
                               .eps = eps,
                               .normalized_axes = normalized_axes};
  };
  return plan("rms_norm", {{"input", input}, {"weight", weight}, {"output", output}, {"save_invstd", save_invstd}},
              arguments, workspace_size, executor);
}

weft_status weft_rms_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                      const weft_tensor* weight, const weft_tensor* save_invstd,
                                                      int64_t normalized_axes, const bool output_mask[2],
                                                      const weft_tensor* grad_input, const weft_tensor* grad_weight,
                                                      size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::rms_norm_backward_args{.grad_output = t["grad_output"],
                                        .input = t["input"],
                                        .weight = t["weight"],
                                        .save_invstd = t["save_invstd"],
                                        .grad_input = t["grad_input"],
                                        .grad_weight = t["grad_weight"],
                                        .normalized_axes = normalized_axes};
  };
  return plan("rms_norm_backward",
              {{"grad_output", grad_output},
               {"input", input},
               {"weight", weight},
               {"save_invstd", save_invstd},
               {"grad_input", grad_input, output_mask, 0},
               {"grad_weight", grad_weight, output_mask, 1}},
              arguments, workspace_size, executor);
}

weft_status weft_group_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                               const weft_tensor* bias, int64_t groups, double eps,
                                               weft_activation activation, const weft_tensor* output,
                                               const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                               size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::group_norm_args{.input = t["input"],
                                 .output = t["output"],
                                 .weight = t["weight"],
                                 .bias = t["bias"],
                                 .save_mean = t["save_mean"],
                                 .save_invstd = t["save_invstd"],
                                 .eps = eps,
                                 .groups = groups,
                                 .activation = weft::activation{activation}};
  };
  return plan("group_norm",
              {{"input", input},
               {"weight", weight},
               {"bias", bias},
               {"output", output},
               {"save_mean", save_mean},
               {"save_invstd", save_invstd}},
              arguments, workspace_size, executor);
}

weft_status weft_group_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                        const weft_tensor* weight, const weft_tensor* bias,
                                                        const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                        int64_t groups, weft_activation activation,
                                                        const bool output_mask[3], const weft_tensor* grad_input,
                                                        const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                        size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::group_norm_backward_args{.grad_output = t["grad_output"],
                                          .input = t["input"],
                                          .weight = t["weight"],
                                          .save_mean = t["save_mean"],
                                          .save_invstd = t["save_invstd"],
                                          .grad_input = t["grad_input"],
                                          .grad_weight = t["grad_weight"],
                                          .grad_bias = t["grad_bias"],
                                          .groups = groups,
                                          .bias = t["bias"],
                                          .activation = weft::activation{activation}};
  };
  return plan("group_norm_backward",
              {{"grad_output", grad_output},
               {"input", input},
               {"weight", weight},
               {"bias", bias},
               {"save_mean", save_mean},
               {"save_invstd", save_invstd},
               {"grad_input", grad_input, output_mask, 0},
               {"grad_weight", grad_weight, output_mask, 1},
               {"grad_bias", grad_bias, output_mask, 2}},
              arguments, workspace_size, executor);
}

weft_status weft_instance_norm_get_workspace_size(const weft_tensor* input, const weft_tensor* weight,
                                                  const weft_tensor* bias, double eps, const weft_tensor* output,
                                                  const weft_tensor* save_mean, const weft_tensor* save_invstd,
                                                  size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::instance_norm_args{.input = t["input"],
                                    .output = t["output"],
                                    .weight = t["weight"],
                                    .bias = t["bias"],
                                    .save_mean = t["save_mean"],
                                    .save_invstd = t["save_invstd"],
                                    .eps = eps};
  };
  return plan("instance_norm",
              {{"input", input},
               {"weight", weight},
               {"bias", bias},
               {"output", output},
               {"save_mean", save_mean},
               {"save_invstd", save_invstd}},
              arguments, workspace_size, executor);
}

weft_status weft_instance_norm_backward_get_workspace_size(const weft_tensor* grad_output, const weft_tensor* input,
                                                           const weft_tensor* weight, const weft_tensor* save_mean,
                                                           const weft_tensor* save_invstd, const bool output_mask[3],
                                                           const weft_tensor* grad_input,
                                                           const weft_tensor* grad_weight, const weft_tensor* grad_bias,
                                                           size_t* workspace_size, weft_executor** executor) {
  const auto arguments = [=](const tensor_list& t) {
    return weft::instance_norm_backward_args{.grad_output = t["grad_output"],
                                             .input = t["input"],
                                             .weight = t["weight"],
                                             .save_mean = t["save_mean"],
                                             .save_invstd = t["save_invstd"],
                                             .grad_input = t["grad_input"],
                                             .grad_weight = t["grad_weight"],
                                             .grad_bias = t["grad_bias"]};
  };
  return plan("instance_norm_backward",
              {{"grad_output", grad_output},
               {"input", input},
               {"weight", weight},
               {"save_mean", save_mean},
               {"save_invstd", save_invstd},
               {"grad_input", grad_input, output_mask, 0},
               {"grad_weight", grad_weight, output_mask, 1},
               {"grad_bias", grad_bias, output_mask, 2}},
              arguments, workspace_size, executor);
}

weft_status weft_add_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                        size_t* workspace_size, weft_executor** executor) {
  return plan_arithmetic("add", arithmetic::add, a, b, output, workspace_size, executor);
}

weft_status weft_subtract_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                             size_t* workspace_size, weft_executor** executor) {
  return plan_arithmetic("subtract", arithmetic::subtract, a, b, output, workspace_size, executor);
}

weft_status weft_multiply_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                             size_t* workspace_size, weft_executor** executor) {
  return plan_arithmetic("multiply", arithmetic::multiply, a, b, output, workspace_size, executor);
}

weft_status weft_divide_get_workspace_size(const weft_tensor* a, const weft_tensor* b, const weft_tensor* output,
                                           size_t* workspace_size, weft_executor** executor) {
  return plan_arithmetic("divide", arithmetic::divide, a, b, output, workspace_size, executor);
}

weft_status weft_relu_get_workspace_size(const weft_tensor* input, const weft_tensor* output, size_t* workspace_size,
                                         weft_executor** executor) {
  const auto arguments = [](const tensor_list& t) { return relu_args{t["input"], t["output"]}; };
  return plan("relu", {{"input", input}, {"output", output}}, arguments, workspace_size, executor);
}

weft_status weft_copy_get_workspace_size(const weft_tensor* input, const weft_tensor* output, size_t* workspace_size,
                                         weft_executor** executor) {
  const auto arguments = [](const tensor_list& t) { return copy_args{t["input"], t["output"]}; };
  return plan("copy", {{"input", input}, {"output", output}}, arguments, workspace_size, executor);
}

weft_status weft_sum_get_workspace_size(const weft_tensor* input, const int64_t* axes, size_t axis_count,
                                        const weft_tensor* output, size_t* workspace_size, weft_executor** executor) {
  return plan_total("sum", false, input, axes, axis_count, output, workspace_size, executor);
}

weft_status weft_mean_get_workspace_size(const weft_tensor* input, const int64_t* axes, size_t axis_count,
                                         const weft_tensor* output, size_t* workspace_size, weft_executor** executor) {
  return plan_total("mean", true, input, axes, axis_count, output, workspace_size, executor);
}

#define WEFT_DETAIL_SECOND_CALL(op)                                                                            \
  weft_status weft_##op(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream) { \
    return status_of(                                                                                          \
        [&] { require_pointer(#op, "executor", executor)->run(#op, workspace, workspace_size, stream); });     \
  }

WEFT_DETAIL_SECOND_CALL(batch_norm_train)
WEFT_DETAIL_SECOND_CALL(batch_norm_eval)
WEFT_DETAIL_SECOND_CALL(batch_norm_backward)
WEFT_DETAIL_SECOND_CALL(fused_batch_norm_backward)
WEFT_DETAIL_SECOND_CALL(layer_norm)
WEFT_DETAIL_SECOND_CALL(layer_norm_backward)
WEFT_DETAIL_SECOND_CALL(rms_norm)
WEFT_DETAIL_SECOND_CALL(rms_norm_backward)
WEFT_DETAIL_SECOND_CALL(group_norm)
WEFT_DETAIL_SECOND_CALL(group_norm_backward)
WEFT_DETAIL_SECOND_CALL(instance_norm)
WEFT_DETAIL_SECOND_CALL(instance_norm_backward)
WEFT_DETAIL_SECOND_CALL(add)
WEFT_DETAIL_SECOND_CALL(subtract)
WEFT_DETAIL_SECOND_CALL(multiply)
WEFT_DETAIL_SECOND_CALL(divide)
WEFT_DETAIL_SECOND_CALL(relu)
WEFT_DETAIL_SECOND_CALL(copy)
WEFT_DETAIL_SECOND_CALL(sum)
WEFT_DETAIL_SECOND_CALL(mean)

weft_status weft_executor_set_data(weft_executor* executor, void* const* data, size_t count) {
  const char* const op = "executor_set_data";
  return status_of(
      [&] { require_pointer(op, "executor", executor)->set_data({require_pointer(op, "data", data), count}); });
}

void weft_executor_destroy(weft_executor* executor) { delete executor; }
