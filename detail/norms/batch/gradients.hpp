// The arithmetic of batch norm's gradients.
#pragma once

#include "../dtypes.hpp"
#include "terms.hpp"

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

/// It has a step for each gate, which takes what that needs of the channel.
template <class Real, class Gate>
struct gradient_sums {
  using state = gradient_totals<Real>;
  Gate gate;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, Real mean, Real dy, Real x) const {
    return {s.dy + dy, s.dy_centered_x + dy * (x - mean)};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, Real mean, Real dy, Real x, Real y) const {
    return step(s, mean, gate(affine_terms<Real>{}, dy, x, y), x);
  }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, Real mean, Real invstd, Real weight, Real bias, Real dy,
                                            Real x) const {
    return step(s, mean, gate(affine_terms<Real>{mean, weight * invstd, bias}, dy, x), x);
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

template <class Real, class Gate>
struct input_gradient {
  Gate gate;
  bool training;

  template <class... Output>
  WEFT_HOST_DEVICE Real operator()(const gradient_terms<Real>& terms, Real dy, Real x, Output... y) const {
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

  WEFT_HOST_DEVICE result operator()(const gradient_terms<Real>& terms, Real dy, Real x, Real y) const {
    const result each{of_input(terms, dy, x, y), of_input.gate(terms.forward, dy, x, y)};
    return {wants_input ? each.input : each.residual, wants_residual ? each.residual : each.input};
  }
};

template <class Real>
struct invert_variance {
  Real eps;

  WEFT_HOST_DEVICE Real operator()(Real variance) const { return inverse_deviation(variance, eps); }
};

/// Where the sums are those of all ranks.
template <class Real>
struct terms_from_totals {
  WEFT_HOST_DEVICE gradient_terms<Real> operator()(Real mean, Real invstd, Real weight, Real bias, double count,
                                                   double dy, double dy_normalized_x) const {
    return {{mean, weight * invstd, bias},
            static_cast<Real>(dy / count),
            static_cast<Real>(dy_normalized_x / count) * invstd};
  }
};

}  // namespace weft::detail
