// The gradients of batch norm, alone or with an activation and a residual.
#include "../activations.hpp"
#include "by_terms.cuh"
#include "gradients.hpp"
#include "mask.hpp"

namespace weft::detail {

inline bool recomputes(const batch_norm_backward_args& args) {
  return args.activation != activation::none && (args.activation != activation::relu || !(args.output || args.mask));
}

/// Returns `run(outputs, functor for the sums, element functor, dy, x, what forward saved...)`, in the form that the
/// activation and the wanted gradients call for.
template <class T, class Run>
std::size_t with_gradient_form(const batch_norm_backward_args& args, const channel_geometry& geometry, const Run& run) {
  using real = widened<T>;
  const bool relu = args.activation == activation::relu;
  // Where a tensor is not needed, dy stands in for it: that reads no more memory, and needs no other kernel.
  const view<const T> dy = args.grad_output.as<T>();
  const bool needs_x = args.grad_weight || (args.training && args.grad_input) || recomputes(args);
  const view<const T> x = needs_x ? args.input.as<T>() : dy;
  const any_view& wanted = args.grad_input ? args.grad_input : args.grad_residual;
  const view<T> first = wanted ? wanted.as<T>() : view<T>{nullptr, dy.shape()};
  if (recomputes(args)) {
    const auto each = [&](const auto& make) {
      return choose_activation<real>(args.activation, args.negative_slope, make);
    };
    return run(
        first, each([]<class A>(const A& last) { return gradient_part<real, recomputed_gate<A>>{{last}}; }),
        each([&]<class A>(const A& last) { return input_gradient<real, recomputed_gate<A>>{{last}, args.training}; }),
        dy, x);
  }
  if (!relu && !args.grad_residual)
    return run(first, gradient_part<real, open_gate>{}, input_gradient<real, open_gate>{{}, args.training}, dy, x);
  const auto by = [&]<class Gate>(const Gate& gate, const auto& saved) {
    return run(
        outs(first, args.grad_residual ? args.grad_residual.as<T>() : first), gradient_part<real, Gate>{gate},
        both_gradients<real, Gate>{{gate, args.training}, args.grad_input.has_value(), args.grad_residual.has_value()},
        dy, x, saved);
  };
  if (args.mask) return by(masked_gate{}, mask_as<bits_read>(args.mask, dy.shape(), geometry.axis));
  return by(saved_gate{relu}, relu ? args.output.as<T>() : dy);
}

/// `invstd` is needed only where the activation's input is found again.
template <class T, class On>
std::size_t sum_and_apply(const On& on, const request& wanted, const batch_norm_backward_args& args,
                          const channel_geometry& geometry, const any_const_view& invstd) {
  using real = widened<T>;
  const auto mean = read_as<real>(args.training ? args.save_mean : args.running_mean);
  const auto weight = read_as<real>(args.weight, 1);
  const auto bias = read_as<real>(args.bias);
  const auto finish =
      per_group(outs(write_as<real>(args.grad_weight), write_as<real>(args.grad_bias)),
                finish_backward<real>{static_cast<real>(args.eps), static_cast<real>(geometry.count), args.training},
                mean, read_as<real>(args.training ? args.save_invstd : args.running_var), weight, bias);
  const auto run = [&]<class Part>(const auto& out, const Part& part, const auto& gradients, const auto&... tensors) {
    // A channel is one row where there is one sample, as in the batch norm that PyTorch makes of an instance norm.
    constexpr bool is_plain = std::is_same_v<Part, gradient_part<real, open_gate>>;
    constexpr kernel_set if_fused = kernels_for<T> == kernel_set::all ? kernel_set::without_rows : kernels_for<T>;
    constexpr kernel_set kernels = is_plain ? kernel_set::all : if_fused;
    const auto with = [&](const auto&... channel) {
      const auto summary =
          summarize(mapped(part, gradient_sums<real>{}), geometry.other_axes, per_group(channel)..., tensors...);
      if (!args.grad_input && !args.grad_residual) return call_summary<kernels>(on, wanted, summary, finish);
      return call_normalize<kernels>(on, wanted, as_outputs(out), summary, finish, per_element(gradients));
    };
    if constexpr (cases_of<Part>::several) {
      return with(mean, read_as<real>(invstd), weight, bias);
    } else {
      return with(mean);
    }
  };
  return with_gradient_form<T>(args, geometry, run);
}

template <class On>
std::size_t run_batch_norm(const On& on, const request& wanted, const batch_norm_backward_args& args,
                           const channel_geometry& geometry) {
  if (!args.grad_weight && !args.grad_bias && args.input.size() == 0) return 0;
  if (!args.grad_weight && !args.grad_bias && !args.grad_residual) {
    if (!args.grad_input) return 0;
    // In eval nothing is summed then: it is the forward call on dy, with no mean and no bias.
    const batch_norm_eval_args scaling{.input = args.grad_output,
                                       .output = args.grad_input,
                                       .weight = args.weight,
                                       .running_var = args.running_var,
                                       .eps = args.eps};
    if (!args.training && args.activation == activation::none) return run_batch_norm(on, wanted, scaling, geometry);
  }
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    if (args.training || !recomputes(args)) return sum_and_apply<T>(on, wanted, args, geometry, args.save_invstd);
    const dims shape{geometry.channels};
    return with_scratch_array<real>(on, wanted, shape, [&](const On& where, purpose aim, const view<real>& invstd) {
      call_per_group(
          where, {wanted.op, aim}, shape,
          per_group(outs(invstd), invert_variance<real>{static_cast<real>(args.eps)}, read_as<real>(args.running_var)));
      return sum_and_apply<T>(where, {wanted.op, aim}, args, geometry, invstd);
    });
  });
}

template <class On>
std::size_t apply_totals(const On& on, const request& wanted, const batch_norm_backward_args& args,
                         const channel_geometry& geometry, const view<const double>& totals) {
  if (!args.grad_input && !args.grad_residual) return 0;
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    const auto step_into = [&](const view<gradient_terms<real>>& terms) {
      return per_group(outs(terms), terms_from_totals<real>{}, read_as<real>(args.save_mean),
                       read_as<real>(args.save_invstd), read_as<real>(args.weight, 1), read_as<real>(args.bias),
                       totals.select(0, 0), totals.select(0, 1), totals.select(0, 2));
    };
    return with_gradient_form<T>(args, geometry, [&](const auto& out, const auto& /*part*/, const auto&... rest) {
      return map_by_terms<T, gradient_terms<real>>(on, wanted, geometry, step_into, out, rest...);
    });
  });
}

#define WEFT_DETAIL_INSTANTIATE_BACKWARD(On)                                                      \
  template std::size_t run_batch_norm(const On&, const request&, const batch_norm_backward_args&, \
                                      const channel_geometry&);                                   \
  template std::size_t apply_totals(const On&, const request&, const batch_norm_backward_args&,   \
                                    const channel_geometry&, const view<const double>&)

WEFT_DETAIL_INSTANTIATE_BACKWARD(gpu);
WEFT_DETAIL_INSTANTIATE_BACKWARD(host);

}  // namespace weft::detail
