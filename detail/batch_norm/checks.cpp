#include "checks.hpp"

#include <cmath>

#include "../message.hpp"

namespace weft::detail {
namespace {

enum class need : bool { optional, required };

class checker {
 public:
  checker(const char* op, const any_const_view& input, std::int64_t channel_axis, double eps)
      : input_(input), result_{{op, channel_axis, 0, 1, {}}} {
    require("input", input);
    const dtype type = input.dtype();
    if (type != dtype::float16 && type != dtype::bfloat16 && type != dtype::float32 && type != dtype::float64) {
      fail(error_code::bad_dtype, op, "input has dtype ", type, ", not float16, bfloat16, float32 or float64");
    }
    const std::int64_t rank = input.rank();
    if (rank < 2) fail(error_code::bad_shape, op, "input has shape ", input.shape(), ", but needs 2 to 8 axes");
    if (channel_axis < -rank || channel_axis >= rank) {
      fail(error_code::invalid_argument, op, "channel_axis ", channel_axis, " is not an axis of shape ", input.shape());
    }
    if (!std::isfinite(eps) || eps < 0) {
      fail(error_code::invalid_argument, op, "eps is ", eps, ", but must be finite and not negative");
    }
    channel_geometry& geometry = result_.geometry;
    geometry.axis = resolve_axis(op, channel_axis, rank);
    geometry.channels = input.extent(geometry.axis);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      if (axis == geometry.axis) continue;
      geometry.other_axes.push_back(axis);
      geometry.count *= input.extent(axis);
    }
    add("input", input, operand_role::per_element);
  }

  template <class View>
  void tensor(const char* name, const View& one, need wanted) {
    if (wanted == need::required) require(name, one);
    if (!one) return;
    if (one.dtype() != input_.dtype()) {
      fail(error_code::bad_dtype, op(), name, " has dtype ", one.dtype(), ", but input has ", input_.dtype());
    }
    if (one.shape() != input_.shape()) {
      fail(error_code::bad_shape, op(), name, " has shape ", one.shape(), ", but input has ", input_.shape());
    }
    add(name, one, operand_role::per_element);
  }

  template <class View>
  void vector(const char* name, const View& one) {
    if (!one) return;
    const dtype full = input_.dtype() == dtype::float64 ? dtype::float64 : dtype::float32;
    if (one.dtype() != full && one.dtype() != input_.dtype()) {
      fail(error_code::bad_dtype, op(), name, " has dtype ", one.dtype(), ", but ", input_.dtype(), " input needs ",
           full, full == input_.dtype() ? "" : text(" or ", input_.dtype()));
    }
    const dims shape{result_.geometry.channels};
    if (one.shape() != shape) {
      fail(error_code::bad_shape, op(), name, " has shape ", one.shape(), ", not ", shape, " for axis ",
           result_.geometry.axis, " of input's shape ", input_.shape());
    }
    add(name, one, operand_role::per_group);
  }

  template <class View>
  void pair(const char* first_name, const View& first, const char* second_name, const View& second, need wanted) {
    if (wanted == need::required) require(first_name, first);
    if (first.has_value() != second.has_value()) {
      fail(error_code::missing_argument, op(), first ? second_name : first_name, " is absent, but must come with ",
           first ? first_name : second_name);
    }
    vector(first_name, first);
    vector(second_name, second);
  }

  void need_variance() const {
    if (result_.geometry.count != 1) return;
    fail(error_code::bad_shape, op(), "input with shape ", input_.shape(),
         " has one value per channel, and training needs more than one");
  }

  [[nodiscard]] const char* op() const { return result_.geometry.op; }
  [[nodiscard]] const checked_batch_norm& result() const { return result_; }

 private:
  void require(const char* name, const any_const_view& one) const {
    if (!one) fail(error_code::missing_argument, op(), name, " is absent, but is required");
  }

  template <class View>
  void add(const char* name, const View& one, operand_role role) {
    const std::int64_t size =
        dispatch<__half, __nv_bfloat16, float, double>(one.dtype(), []<class T>() { return std::int64_t{sizeof(T)}; });
    result_.operands.at(size_++) = {.kind = operand_kind::tensor,
                                    .data = one.data(),
                                    .element_size = size,
                                    .alignment = size,
                                    .own = layout_of(one),
                                    .name = name,
                                    .written = std::is_same_v<View, any_view>,
                                    .role = role};
  }

  const any_const_view& input_;
  checked_batch_norm result_;
  std::size_t size_ = 0;
};

template <class Args>
checker check_forward(const char* op, const Args& args, need running_statistics) {
  checker check(op, args.input, args.channel_axis, args.eps);
  check.tensor("output", args.output, need::required);
  check.vector("weight", args.weight);
  check.vector("bias", args.bias);
  check.pair("running_mean", args.running_mean, "running_var", args.running_var, running_statistics);
  return check;
}

}  // namespace

checked_batch_norm check_arguments(const batch_norm_train_args& args) {
  checker check = check_forward("batch_norm_train", args, need::optional);
  check.pair("save_mean", args.save_mean, "save_invstd", args.save_invstd, need::optional);
  check.need_variance();
  if (!std::isfinite(args.momentum)) {
    fail(error_code::invalid_argument, check.op(), "momentum is ", args.momentum, ", but must be finite");
  }
  return check.result();
}

checked_batch_norm check_arguments(const batch_norm_eval_args& args) {
  return check_forward("batch_norm_eval", args, need::required).result();
}

checked_batch_norm check_arguments(const batch_norm_backward_args& args) {
  checker check("batch_norm_backward", args.input, args.channel_axis, args.eps);
  check.tensor("grad_output", args.grad_output, need::required);
  check.vector("weight", args.weight);
  check.pair("running_mean", args.running_mean, "running_var", args.running_var,
             args.training ? need::optional : need::required);
  check.pair("save_mean", args.save_mean, "save_invstd", args.save_invstd,
             args.training ? need::required : need::optional);
  check.tensor("grad_input", args.grad_input, need::optional);
  check.vector("grad_weight", args.grad_weight);
  check.vector("grad_bias", args.grad_bias);
  if (args.training) check.need_variance();
  return check.result();
}

}  // namespace weft::detail
