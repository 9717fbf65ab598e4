// The C calls of maps and reductions.
#include "calls.hpp"

using namespace weft::detail;

namespace {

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

WEFT_DETAIL_SECOND_CALL(add)
WEFT_DETAIL_SECOND_CALL(subtract)
WEFT_DETAIL_SECOND_CALL(multiply)
WEFT_DETAIL_SECOND_CALL(divide)
WEFT_DETAIL_SECOND_CALL(relu)
WEFT_DETAIL_SECOND_CALL(copy)
WEFT_DETAIL_SECOND_CALL(sum)
WEFT_DETAIL_SECOND_CALL(mean)
