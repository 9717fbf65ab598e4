// The gradients of batch norm, alone or with ReLU and a residual.
#include <weft/normalize.cuh>

#include "channel_terms.hpp"
#include "typed.hpp"

namespace weft::detail {

/// A gate gives the gradient before the activation. This one is for no activation.
struct open_gate {
  template <class Real>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& /*terms*/, Real dy, Real /*x*/) const {
    return dy;
  }
};

/// ReLU, whose sign is found again.
struct recomputed_gate {
  template <class Real>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& terms, Real dy, Real x) const {
    return terms.of(x) <= 0 ? 0 : dy;
  }
};

/// ReLU by the forward call's output, or no activation.
struct saved_gate {
  bool applies;

  template <class Real>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& /*terms*/, Real dy, Real /*x*/, Real y) const {
    return applies && y <= 0 ? 0 : dy;
  }
};

template <class Real>
struct gradient_totals {
  Real dy, dy_centered_x;
};

template <class Real, class Gate>
struct gradient_sums {
  using state = gradient_totals<Real>;
  Gate gate;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  template <class... Output>
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, const affine_terms<Real>& terms, Real dy, Real x,
                                            Output... y) const {
    dy = gate(terms, dy, x, y...);
    return {s.dy + dy, s.dy_centered_x + dy * (x - terms.center)};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    return {a.dy + b.dy, a.dy_centered_x + b.dy_centered_x};
  }
};

template <class Real>
struct gradient_terms {
  affine_terms<Real> forward;
  Real mean_dy, slope;
};

template <class Real>
struct finish_backward {
  Real eps, count;
  bool training;

  struct result {
    gradient_terms<Real> terms;
    Real grad_weight, grad_bias;
  };

  /// `spread` is save_invstd in training, and else running_var.
  WEFT_HOST_DEVICE result operator()(const gradient_totals<Real>& sums, Real mean, Real spread, Real weight,
                                     Real bias) const {
    const Real invstd = training ? spread : inverse_deviation(spread, eps);
    // After an empty batch the saved statistics hold anything.
    const Real dy_normalized_x = count == 0 ? 0 : sums.dy_centered_x * invstd;
    return {
        {{mean, weight * invstd, bias}, sums.dy / count, dy_normalized_x / count * invstd}, dy_normalized_x, sums.dy};
  }
};

/// It takes the channel's terms from the coefficients, since a gradient may have replaced the vectors by now.
template <class Real, class Gate>
struct input_gradient {
  Gate gate;
  bool training;

  template <class... Output>
  WEFT_HOST_DEVICE Real operator()(const gradient_terms<Real>& terms, const affine_terms<Real>& /*stale*/, Real dy,
                                   Real x, Output... y) const {
    dy = gate(terms.forward, dy, x, y...);
    return (training ? dy - terms.mean_dy - (x - terms.forward.center) * terms.slope : dy) * terms.forward.scale;
  }
};

/// If only one of the two is wanted, both outputs are that one, and both members its gradient.
template <class Real>
struct both_gradients {
  input_gradient<Real, saved_gate> of_input;
  bool wants_input, wants_residual;

  struct result {
    Real input, residual;
  };

  WEFT_HOST_DEVICE result operator()(const gradient_terms<Real>& terms, const affine_terms<Real>& stale, Real dy,
                                     Real x, Real y) const {
    const result each{of_input(terms, stale, dy, x, y), of_input.gate(terms.forward, dy, x, y)};
    return {wants_input ? each.input : each.residual, wants_residual ? each.residual : each.input};
  }
};

template <class T, class On>
std::size_t run_typed(const On& on, purpose aim, const batch_norm_backward_args& args,
                      const channel_geometry& geometry) {
  using real = widened<T>;
  const bool has_tensor_output = args.grad_input || args.grad_residual;
  if (!has_tensor_output && !args.grad_weight && !args.grad_bias) return 0;
  const bool relu = args.activation == activation::relu;
  if (!args.training && !relu && !args.grad_weight && !args.grad_bias && !args.grad_residual) {
    // Nothing is summed: it is the forward call on dy, with no mean and no bias.
    const batch_norm_eval_args scaling{.input = args.grad_output,
                                       .output = args.grad_input,
                                       .weight = args.weight,
                                       .running_var = args.running_var,
                                       .eps = args.eps};
    return run_typed<T>(on, aim, scaling, geometry);
  }
  const auto eps = static_cast<real>(args.eps);
  const any_const_view& mean = args.training ? args.save_mean : args.running_mean;
  const any_const_view& spread = args.training ? args.save_invstd : args.running_var;
  const fixed_terms<real> terms{{mean, 0}, {spread, 1},    {args.weight, 1}, {args.bias, 0},
                                eps,       !args.training, geometry.axis};

  // Where a tensor is not needed, dy stands in for it: that reads no more memory, and needs no other kernel.
  const view<const T> dy = args.grad_output.template as<T>();
  const bool needs_x = args.grad_weight || (args.training && args.grad_input) || (relu && !args.output);
  const view<const T> x = needs_x ? args.input.template as<T>() : dy;
  const view<T> first = has_tensor_output ? (args.grad_input ? args.grad_input : args.grad_residual).template as<T>()
                                          : view<T>{nullptr, dy.shape()};
  const goal wanted = aim == purpose::measure ? goal::measure : (has_tensor_output ? goal::all : goal::groups_only);
  const auto run = [&]<class Gate>(const auto& out, const Gate& gate, const auto& gradients, const auto&... y) {
    return normalize_for(
        on, geometry.op, checks::shapes_only, wanted, out,
        summarize(gradient_sums<real, Gate>{gate}, geometry.other_axes, terms, dy, x, y...),
        per_group(outs(write_as<real>(args.grad_weight), write_as<real>(args.grad_bias)),
                  finish_backward<real>{eps, static_cast<real>(geometry.count), args.training}, read_as<real>(mean),
                  read_as<real>(spread), read_as<real>(args.weight, 1), read_as<real>(args.bias)),
        per_element(gradients));
  };
  if (args.grad_residual || (relu && args.output)) {
    const saved_gate gate{relu};
    return run(outs(first, args.grad_residual ? args.grad_residual.template as<T>() : first), gate,
               both_gradients<real>{{gate, args.training}, args.grad_input.has_value(), args.grad_residual.has_value()},
               relu ? args.output.template as<T>() : dy);
  }
  if (relu) return run(first, recomputed_gate{}, input_gradient<real, recomputed_gate>{{}, args.training});
  return run(first, open_gate{}, input_gradient<real, open_gate>{{}, args.training});
}

WEFT_DETAIL_INSTANTIATE(const batch_norm_backward_args&, const channel_geometry&);

}  // namespace weft::detail
