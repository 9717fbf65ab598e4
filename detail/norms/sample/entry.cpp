// The public calls of layer, RMS, group and instance norm: their checks, and their one common form.
#include <algorithm>
#include <cmath>
#include <weft/norms.hpp>

#include "../../support/message.hpp"
#include "../arguments.hpp"
#include "../entries.hpp"
#include "checked.hpp"

namespace weft {
namespace {

using namespace detail;

/// How a norm's arguments lie along the common form.
struct sample_shapes {
  dims weights;
  dims statistics;
  dims reduced;
  std::int64_t channel_axis = -1;  ///< if there is one, it is split in two: the groups, and the channels of each
  std::int64_t groups = 0;

  template <class View>
  [[nodiscard]] View tensor(const View& one) const {
    return channel_axis < 0 || !one ? one : split(one, channel_axis, 0);
  }

  /// It then broadcasts to the tensors.
  template <class View>
  [[nodiscard]] View weight(const View& one) const {
    return channel_axis < 0 || !one ? one : split(one, 0, rank() - channel_axis - 2);
  }

  /// It then broadcasts to the tensors.
  template <class View>
  [[nodiscard]] View statistic(const View& one) const {
    if (!one) return one;
    dims shape;
    dims strides;
    for (std::int64_t axis = 0, own = 0; axis < rank(); ++axis) {
      const bool kept = std::ranges::find(reduced, axis) == reduced.end();
      shape.push_back(kept ? one.extent(own) : 1);
      strides.push_back(kept ? one.stride(own++) : 0);
    }
    return {one.data(), one.dtype(), shape, strides};
  }

 private:
  [[nodiscard]] std::int64_t rank() const { return reduced.size() + statistics.size(); }

  template <class View>
  [[nodiscard]] View split(const View& one, std::int64_t at, std::int64_t trailing_ones) const {
    dims shape;
    dims strides;
    for (std::int64_t axis = 0; axis < one.rank() + trailing_ones; ++axis) {
      const std::int64_t extent = axis < one.rank() ? one.extent(axis) : 1;
      const std::int64_t stride = extent > 1 && one.size() > 0 ? one.stride(axis) : 0;
      const std::int64_t each = groups == 0 ? 1 : extent / groups;
      if (axis == at) shape.push_back(groups), strides.push_back(groups > 1 ? stride * each : 0);
      shape.push_back(axis == at ? each : extent);
      strides.push_back(stride);
    }
    return {one.data(), one.dtype(), shape, strides};
  }
};

sample_shapes last_axes(const char* op, const any_const_view& input, std::int64_t count) {
  if (count < 1 || count > input.rank()) {
    fail(error_code::invalid_argument, op, "normalized_axes is ", count, ", but input has shape ", input.shape());
  }
  sample_shapes shapes;
  for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
    const bool normalized = axis >= input.rank() - count;
    (normalized ? shapes.weights : shapes.statistics).push_back(input.extent(axis));
    if (normalized) shapes.reduced.push_back(axis);
  }
  return shapes;
}

template <class Args>
sample_shapes shapes_of(const argument_list& check, const Args& args) {
  if constexpr (requires { args.normalized_axes; }) {
    return last_axes(check.op(), args.input, args.normalized_axes);
  } else {
    sample_shapes shapes;
    shapes.channel_axis = check.channel_axis(args.channel_axis);
    if (shapes.channel_axis == 0)
      fail(error_code::invalid_argument, check.op(), "channel_axis is 0, where the samples are");
    const std::int64_t channels = args.input.extent(shapes.channel_axis);
    shapes.groups = channels;
    if constexpr (requires { args.groups; }) {
      shapes.groups = args.groups;
      if (args.groups < 1 || channels % args.groups != 0) {
        fail(error_code::invalid_argument, check.op(), channels, " channels do not make ", args.groups,
             " equal groups");
      }
    } else if (args.input.size() > 0 && args.input.size() == args.input.extent(0) * channels) {
      fail(error_code::bad_shape, check.op(), "input with shape ", args.input.shape(), " has one value in each group");
    }
    shapes.weights = {channels};
    shapes.statistics = {args.input.extent(0), shapes.groups};
    for (std::int64_t axis = 0; axis <= args.input.rank(); ++axis) {
      if (axis != 0 && axis != shapes.channel_axis) shapes.reduced.push_back(axis);
    }
    return shapes;
  }
}

template <class Args>
sample_norm common_form(argument_list& check, const sample_shapes& shapes, const Args& args) {
  check.parameter({"weight", args.weight}, shapes.weights, operand_role::parameter);
  sample_norm result{shapes.reduced, shapes.tensor(args.input), shapes.weight(args.weight)};
  result.centered = requires { args.save_mean; };
  if constexpr (requires { args.bias; }) {
    check.parameter({"bias", args.bias}, shapes.weights, operand_role::parameter);
    result.bias = shapes.weight(args.bias);
  }
  if constexpr (requires { args.activation; }) {
    check.check_activation(args.activation, args.negative_slope);
    result.activation = args.activation;
    result.negative_slope = args.negative_slope;
  }
  if constexpr (requires { args.weight_offset; }) {
    if (!std::isfinite(args.weight_offset))
      fail(error_code::invalid_argument, check.op(), "weight_offset is ", args.weight_offset, ", but must be finite");
    result.weight_offset = args.weight_offset;
  }
  return result;
}

template <class Form, class Args>
void add_statistics(Form& form, argument_list& check, const sample_shapes& shapes, const Args& args, operand_role role,
                    need wanted) {
  if constexpr (requires { args.save_mean; }) {
    check.pair({"save_mean", args.save_mean}, {"save_invstd", args.save_invstd}, shapes.statistics, role, wanted);
    form.save_mean = shapes.statistic(args.save_mean);
  } else {
    check.parameter({"save_invstd", args.save_invstd}, shapes.statistics, role, wanted);
  }
  form.save_invstd = shapes.statistic(args.save_invstd);
}

constexpr auto nothing = [](const request& /*wanted*/) { return std::size_t{0}; };

template <class On, class Args>
std::size_t perform_sample_norm(const On& on, const char* op, const Args& args, purpose aim) {
  constexpr bool by_channels = requires { args.channel_axis; };
  double eps = 0;
  if constexpr (requires { args.eps; }) eps = args.eps;
  argument_list check(op, args.input, by_channels ? 2 : 1, by_channels ? max_rank - 1 : max_rank, eps);
  const sample_shapes shapes = shapes_of(check, args);
  if constexpr (requires { args.output; }) {
    check.tensor({"output", args.output}, need::required);
    sample_forward form{common_form(check, shapes, args), shapes.tensor(args.output)};
    add_statistics(form, check, shapes, args, operand_role::per_group, need::optional);
    form.eps = eps;
    if constexpr (requires { args.residual; }) {
      check.tensor({"residual", args.residual}, args.sum ? need::required : need::optional);
      check.tensor({"sum", args.sum}, need::optional);
      form.residual = args.residual;
      form.sum = args.sum;
    }
    if (product(shapes.statistics) == 0 || (args.input.size() == 0 && !args.save_invstd))
      return check.then(on, aim, nothing);
    return check.then(on, aim, [&](const request& wanted) { return run_sample_norm(on, wanted, form); });
  } else {
    check.tensor({"grad_output", args.grad_output}, need::required);
    check.tensor({"grad_input", args.grad_input}, need::optional);
    check.parameter({"grad_weight", args.grad_weight}, shapes.weights, operand_role::per_group);
    sample_backward form{common_form(check, shapes, args), shapes.tensor(args.grad_output)};
    add_statistics(form, check, shapes, args, operand_role::parameter, need::required);
    form.grad_input = shapes.tensor(args.grad_input);
    form.grad_weight = shapes.weight(args.grad_weight);
    if constexpr (requires { args.grad_sum; }) {
      check.tensor({"grad_sum", args.grad_sum}, need::optional);
      form.grad_sum = args.grad_sum;
    }
    if (args.input.size() == 0) form.grad_input = {};  // There may be any number of empty groups.
    if constexpr (requires { args.grad_bias; }) {
      check.parameter({"grad_bias", args.grad_bias}, shapes.weights, operand_role::per_group);
      form.grad_bias = shapes.weight(args.grad_bias);
    }
    return check.then(on, aim, [&](const request& wanted) { return run_sample_norm(on, wanted, form); });
  }
}

}  // namespace

WEFT_DETAIL_DEFINE_NORM(layer_norm, perform_sample_norm)
WEFT_DETAIL_DEFINE_NORM(layer_norm_backward, perform_sample_norm)
WEFT_DETAIL_DEFINE_NORM(rms_norm, perform_sample_norm)
WEFT_DETAIL_DEFINE_NORM(rms_norm_backward, perform_sample_norm)
WEFT_DETAIL_DEFINE_NORM(group_norm, perform_sample_norm)
WEFT_DETAIL_DEFINE_NORM(group_norm_backward, perform_sample_norm)
WEFT_DETAIL_DEFINE_NORM(instance_norm, perform_sample_norm)
WEFT_DETAIL_DEFINE_NORM(instance_norm_backward, perform_sample_norm)

}  // namespace weft
