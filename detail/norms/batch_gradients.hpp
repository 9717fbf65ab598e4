// The arithmetic of batch norm's gradients.
#pragma once

#include <weft/batch_norm.hpp>

#include "channel_terms.hpp"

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

/// Returns `run(outputs, gate, element functor, dy, x, y...)`, in the form that the activation and the wanted gradients
/// call for.
template <class T, class Run>
std::size_t with_gradient_form(const batch_norm_backward_args& args, const Run& run) {
  using real = widened<T>;
  const bool relu = args.activation == activation::relu;
  // Where a tensor is not needed, dy stands in for it: that reads no more memory, and needs no other kernel.
  const view<const T> dy = args.grad_output.as<T>();
  const bool needs_x = args.grad_weight || (args.training && args.grad_input) || (relu && !args.output);
  const view<const T> x = needs_x ? args.input.as<T>() : dy;
  const any_view& wanted = args.grad_input ? args.grad_input : args.grad_residual;
  const view<T> first = wanted ? wanted.as<T>() : view<T>{nullptr, dy.shape()};
  if (args.grad_residual || (relu && args.output)) {
    const saved_gate gate{relu};
    return run(outs(first, args.grad_residual ? args.grad_residual.as<T>() : first), gate,
               both_gradients<real>{{gate, args.training}, args.grad_input.has_value(), args.grad_residual.has_value()},
               dy, x, relu ? args.output.as<T>() : dy);
  }
  if (relu) return run(first, recomputed_gate{}, input_gradient<real, recomputed_gate>{{}, args.training}, dy, x);
  return run(first, open_gate{}, input_gradient<real, open_gate>{{}, args.training}, dy, x);
}

}  // namespace weft::detail
