// Batch norm's public calls, and the checks on their arguments.
#include <cmath>

#include "../message.hpp"
#include "typed.hpp"

namespace weft {
namespace {

using namespace detail;

template <class Args>
class batch_arguments : public argument_list {
 public:
  batch_arguments(const char* op, const Args& args)
      : argument_list(op, args.input, 2, max_rank, args.eps), geometry{op, channel_axis(args.channel_axis), 0, 1, {}} {
    geometry.channels = args.input.extent(geometry.axis);
    for (std::int64_t axis = 0; axis < args.input.rank(); ++axis) {
      if (axis == geometry.axis) continue;
      geometry.other_axes.push_back(axis);
      geometry.count *= args.input.extent(axis);
    }
    allow(args.activation, activation::relu);
    vector({"weight", args.weight});
    vector({"bias", args.bias});
  }

  void vector(const argument& one) { parameter(one, {geometry.channels}, operand_role::per_group); }
  void running(const Args& args, need wanted) {
    pair({"running_mean", args.running_mean}, {"running_var", args.running_var}, {geometry.channels},
         operand_role::per_group, wanted);
  }
  void saved(const Args& args, need wanted) {
    pair({"save_mean", args.save_mean}, {"save_invstd", args.save_invstd}, {geometry.channels}, operand_role::per_group,
         wanted);
  }
  void forward(const Args& args) {
    tensor({"output", args.output}, need::required);
    tensor({"residual", args.residual}, need::optional);
  }
  void need_variance(const Args& args) const {
    if (geometry.count != 1) return;
    fail(error_code::bad_shape, op(), "input with shape ", args.input.shape(),
         " has one value per channel, and training needs more than one");
  }

  channel_geometry geometry;
};

template <class On>
std::size_t call(const On& on, const batch_norm_train_args& args, purpose aim) {
  batch_arguments check("batch_norm_train", args);
  check.forward(args);
  check.running(args, need::optional);
  check.saved(args, need::optional);
  check.need_variance(args);
  if (!std::isfinite(args.momentum)) {
    fail(error_code::invalid_argument, check.op(), "momentum is ", args.momentum, ", but must be finite");
  }
  return run_checked(on, aim, check, args, check.geometry);
}

template <class On>
std::size_t call(const On& on, const batch_norm_eval_args& args, purpose aim) {
  batch_arguments check("batch_norm_eval", args);
  check.forward(args);
  check.running(args, need::required);
  return run_checked(on, aim, check, args, check.geometry);
}

template <class On>
std::size_t call(const On& on, const batch_norm_backward_args& args, purpose aim) {
  batch_arguments check("batch_norm_backward", args);
  check.tensor({"grad_output", args.grad_output}, need::required);
  check.running(args, args.training ? need::optional : need::required);
  check.saved(args, args.training ? need::required : need::optional);
  check.tensor({"output", args.output},
               args.grad_residual && args.activation == activation::relu ? need::required : need::optional);
  check.tensor({"grad_input", args.grad_input}, need::optional);
  check.tensor({"grad_residual", args.grad_residual}, need::optional);
  check.vector({"grad_weight", args.grad_weight});
  check.vector({"grad_bias", args.grad_bias});
  if (args.training) check.need_variance(args);
  return run_checked(on, aim, check, args, check.geometry);
}

}  // namespace

void batch_norm_train(const gpu& on, const batch_norm_train_args& args) { call(on, args, purpose::run); }
void batch_norm_train(const host& on, const batch_norm_train_args& args) { call(on, args, purpose::run); }
void batch_norm_eval(const gpu& on, const batch_norm_eval_args& args) { call(on, args, purpose::run); }
void batch_norm_eval(const host& on, const batch_norm_eval_args& args) { call(on, args, purpose::run); }
void batch_norm_backward(const gpu& on, const batch_norm_backward_args& args) { call(on, args, purpose::run); }
void batch_norm_backward(const host& on, const batch_norm_backward_args& args) { call(on, args, purpose::run); }

std::size_t batch_norm_train_scratch_bytes(const gpu& on, const batch_norm_train_args& args) {
  return call(on, args, purpose::measure);
}

std::size_t batch_norm_eval_scratch_bytes(const gpu& on, const batch_norm_eval_args& args) {
  return call(on, args, purpose::measure);
}

std::size_t batch_norm_backward_scratch_bytes(const gpu& on, const batch_norm_backward_args& args) {
  return call(on, args, purpose::measure);
}

}  // namespace weft
