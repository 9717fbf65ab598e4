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

/// An activation whose input is found again.
template <class Activation>
struct recomputed_gate {
  Activation last;

  template <class Real>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& terms, Real dy, Real x) const {
    return last.gradient(terms.of(x), dy);
  }
};

struct masked_gate {
  template <class Real>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& /*terms*/, Real dy, Real /*x*/, bool passes) const {
    return passes ? dy : 0;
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

template <class Real>
struct gradient_sums {
  using state = gradient_totals<Real>;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, state one) const { return merge(s, one); }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    return {a.dy + b.dy, a.dy_centered_x + b.dy_centered_x};
  }
};

/// An element's part of the sums. Only a gate that finds the activation's input again needs more than the mean.
template <class Real, class Gate>
struct gradient_part {
  Gate gate;

  template <class... Saved>
    requires(sizeof...(Saved) < 2)
  WEFT_HOST_DEVICE gradient_totals<Real> operator()(Real mean, Real dy, Real x, Saved... saved) const {
    return of({mean, 0, 0}, dy, x, saved...);
  }
  WEFT_HOST_DEVICE gradient_totals<Real> operator()(Real mean, Real invstd, Real weight, Real bias, Real dy,
                                                    Real x) const {
    return of({mean, weight * invstd, bias}, dy, x);
  }

 private:
  template <class... Saved>
  [[nodiscard]] WEFT_HOST_DEVICE gradient_totals<Real> of(const affine_terms<Real>& terms, Real dy, Real x,
                                                          Saved... saved) const {
    dy = gate(terms, dy, x, saved...);
    return {dy, dy * (x - terms.center)};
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

  template <class... Saved>
  WEFT_HOST_DEVICE Real operator()(const gradient_terms<Real>& terms, Real dy, Real x, Saved... saved) const {
    dy = gate(terms.forward, dy, x, saved...);
    return (training ? dy - terms.mean_dy - (x - terms.forward.center) * terms.slope : dy) * terms.forward.scale;
  }
};

/// If only one of the two is wanted, both outputs are that one, and both members its gradient.
template <class Real, class Gate>
struct both_gradients {
  input_gradient<Real, Gate> of_input;
  bool wants_input, wants_residual;

  struct result {
    Real input, residual;
  };

  template <class Saved>
  WEFT_HOST_DEVICE result operator()(const gradient_terms<Real>& terms, Real dy, Real x, Saved saved) const {
    const result each{of_input(terms, dy, x, saved), of_input.gate(terms.forward, dy, x, saved)};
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
