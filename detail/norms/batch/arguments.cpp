#include "arguments.hpp"

#include <cmath>
#include <utility>

#include "../../support/message.hpp"
#include "mask.hpp"

namespace weft::detail {

template <class Args>
batch_arguments::batch_arguments(const char* op, batch_part part, const Args& args)
    : argument_list(op, args.input, 2, max_rank, args.eps),
      part_(part),
      geometry_{channel_axis(args.channel_axis), 0, 1, {}} {
  geometry_.channels = args.input.extent(geometry_.axis);
  for (std::int64_t axis = 0; axis < args.input.rank(); ++axis) {
    if (axis == geometry_.axis) continue;
    geometry_.other_axes.push_back(axis);
    geometry_.count *= args.input.extent(axis);
  }
  check_activation(args.activation, args.negative_slope);
  vector({"weight", args.weight});
  vector({"bias", args.bias});
  if constexpr (requires { args.residual; }) {
    tensor({"output", args.output}, need::required);
    tensor({"residual", args.residual}, need::optional);
    allow_residual({"residual", args.residual}, args.activation);
  }
}

batch_arguments::batch_arguments(const char* op, const batch_norm_train_args& args, batch_part part)
    : batch_arguments(op, part, args) {
  vectors({"running_mean", args.running_mean}, {"running_var", args.running_var}, need::optional);
  vectors({"save_mean", args.save_mean}, {"save_invstd", args.save_invstd},
          part == batch_part::whole ? need::optional : need::required);
  if (args.mask && std::cmp_not_equal(args.mask.size(), batch_norm_mask_bytes(args.output))) {
    fail(error_code::bad_shape, op, "mask has shape ", args.mask.shape(), ", but batch_norm_mask_bytes(output) is ",
         batch_norm_mask_bytes(args.output));
  }
  mask({"mask", args.mask}, args.activation, args.input.shape());
  need_variance(args.input);
  if (!std::isfinite(args.momentum)) {
    fail(error_code::invalid_argument, op, "momentum is ", args.momentum, ", but must be finite");
  }
}

batch_arguments::batch_arguments(const char* op, const batch_norm_eval_args& args)
    : batch_arguments(op, batch_part::whole, args) {
  vectors({"running_mean", args.running_mean}, {"running_var", args.running_var}, need::required);
}

batch_arguments::batch_arguments(const char* op, const batch_norm_backward_args& args, batch_part part)
    : batch_arguments(op, part, args) {
  if (part == batch_part::one_rank && !args.training) {
    fail(error_code::invalid_argument, op, "training is false, and eval needs no other rank: call batch_norm_backward");
  }
  tensor({"grad_output", args.grad_output}, need::required);
  vectors({"running_mean", args.running_mean}, {"running_var", args.running_var},
          args.training ? need::optional : need::required);
  vectors({"save_mean", args.save_mean}, {"save_invstd", args.save_invstd},
          args.training ? need::required : need::optional);
  tensor({"output", args.output},
         args.grad_residual && args.activation == activation::relu && !args.mask ? need::required : need::optional);
  mask({"mask", args.mask}, args.activation, args.input.shape());
  allow_residual({"grad_residual", args.grad_residual}, args.activation);
  tensor({"grad_input", args.grad_input}, need::optional);
  tensor({"grad_residual", args.grad_residual}, need::optional);
  vector({"grad_weight", args.grad_weight});
  vector({"grad_bias", args.grad_bias});
  if (args.training) need_variance(args.input);
}

/// A later stage reads vectors after an earlier one has written its own, so there none may replace another.
operand_role batch_arguments::role_of(const argument& one) const {
  return part_ == batch_part::whole || one.written ? operand_role::per_group : operand_role::parameter;
}

void batch_arguments::vector(const argument& one) { parameter(one, {geometry_.channels}, role_of(one)); }

void batch_arguments::vectors(const argument& first, const argument& second, need wanted) {
  pair(first, second, {geometry_.channels}, role_of(first), wanted);
}

void batch_arguments::mask(const argument& one, activation last, const dims& shape) {
  if (!one.view) return;
  if (last != activation::relu)
    fail(error_code::invalid_argument, op(), "mask is given, but the activation is not relu");
  if (one.view.dtype() != dtype::uint8)
    fail(error_code::bad_dtype, op(), "mask has dtype ", one.view.dtype(), ", not uint8");
  if (one.view.rank() != 1 || (one.view.size() > 0 && one.view.stride(0) != 1)) {
    fail(error_code::bad_shape, op(), "mask has shape ", one.view.shape(), " and strides ", one.view.strides(),
         ", but must be one row of adjacent bytes");
  }
  if (!is_mask_length(shape, one.view.size())) {
    fail(error_code::bad_shape, op(), "mask has ", one.view.size(),
         " bytes, which is not batch_norm_mask_bytes of an output with shape ", shape);
  }
  add(one, operand_role::scratch);
}

void batch_arguments::allow_residual(const argument& one, activation last) const {
  if (!one.view || last == activation::none || last == activation::relu) return;
  fail(error_code::invalid_argument, op(), one.name, " is given, so the activation must be none or relu");
}

void batch_arguments::need_variance(const any_const_view& input) const {
  if (geometry_.count != 1 || part_ == batch_part::one_rank) return;
  fail(error_code::bad_shape, op(), "input with shape ", input.shape(),
       " has one value per channel, and training needs more than one");
}

}  // namespace weft::detail
