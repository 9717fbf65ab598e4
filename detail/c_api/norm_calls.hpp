// The first call of a norm. Each tensor parameter has the name of its member in the C++ op's arguments.
#pragma once

#include "calls.hpp"

namespace weft::detail {

template <class Args>
Args with_views(Args args, const tensor_list& tensors) {
#define WEFT_DETAIL_TAKE(member) \
  if constexpr (requires { args.member; }) args.member = tensors.find(#member)
  WEFT_DETAIL_TAKE(input);
  WEFT_DETAIL_TAKE(output);
  WEFT_DETAIL_TAKE(weight);
  WEFT_DETAIL_TAKE(bias);
  WEFT_DETAIL_TAKE(residual);
  WEFT_DETAIL_TAKE(sum);
  WEFT_DETAIL_TAKE(mask);
  WEFT_DETAIL_TAKE(running_mean);
  WEFT_DETAIL_TAKE(running_var);
  WEFT_DETAIL_TAKE(save_mean);
  WEFT_DETAIL_TAKE(save_invstd);
  WEFT_DETAIL_TAKE(grad_output);
  WEFT_DETAIL_TAKE(grad_sum);
  WEFT_DETAIL_TAKE(grad_input);
  WEFT_DETAIL_TAKE(grad_weight);
  WEFT_DETAIL_TAKE(grad_bias);
  WEFT_DETAIL_TAKE(grad_residual);
#undef WEFT_DETAIL_TAKE
  return args;
}

/// `scalars` are the arguments without their views.
template <class Args>
weft_status plan_norm(const char* op, std::initializer_list<tensor_parameter> tensors, const Args& scalars,
                      size_t* workspace_size, weft_executor** executor) {
  return plan(
      op, tensors, [=](const tensor_list& given) { return with_views(scalars, given); }, workspace_size, executor);
}

}  // namespace weft::detail
