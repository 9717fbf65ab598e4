// The arithmetic of layer, RMS, group and instance norm in their common form, forward and backward.
#pragma once

#include <cmath>
#include <weft/engine/core/accumulators.hpp>

#include "../activations.hpp"
#include "../dtypes.hpp"

namespace weft::detail {

/// In the place of an activation. Only then can the weight have an offset.
struct no_activation {};

/// input + residual, as it is stored.
template <class T>
struct rounded_sum {
  WEFT_HOST_DEVICE widened<T> operator()(widened<T> x, widened<T> residual) const {
    return widen(convert<T>(x + residual));
  }
};

template <class Real>
struct mean_square : mean_of<Real> {
  [[nodiscard]] WEFT_HOST_DEVICE Real step(Real total, Real x) const { return total + x * x; }
};

template <class Real>
struct standardizer {
  Real mean, invstd;

  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real x) const { return (x - mean) * invstd; }
};

template <class Real>
struct finish_sample {
  Real eps;

  struct centered {
    standardizer<Real> terms;
    Real save_mean, save_invstd;
  };
  struct uncentered {
    Real invstd, save_invstd;
  };

  WEFT_HOST_DEVICE centered operator()(const typename moments_of<Real>::result& found) const {
    const Real invstd = inverse_deviation(found.variance, eps);
    return {{found.mean, invstd}, found.mean, invstd};
  }
  WEFT_HOST_DEVICE uncentered operator()(Real mean_of_squares) const {
    const Real invstd = inverse_deviation(mean_of_squares, eps);
    return {invstd, invstd};
  }
};

template <class Real, class Activation>
struct apply_and_activate {
  Activation last;

  WEFT_HOST_DEVICE Real operator()(const standardizer<Real>& terms, Real x, Real weight, Real bias) const {
    return last.of(terms.of(x) * weight + bias);
  }
};

template <class Real>
struct apply_sample {
  Real weight_offset;

  WEFT_HOST_DEVICE Real operator()(const standardizer<Real>& terms, Real x, Real weight, Real bias) const {
    return terms.of(x) * (weight_offset + weight) + bias;
  }
  WEFT_HOST_DEVICE Real operator()(Real invstd, Real x, Real weight) const {
    return x * invstd * (weight_offset + weight);
  }
};

template <class T>
struct apply_to_sum {
  using real = widened<T>;
  apply_sample<real> apply;

  struct result {
    real sum, output;
  };

  template <class Terms, class... Vectors>
  WEFT_HOST_DEVICE result operator()(const Terms& terms, real x, real residual, Vectors... vectors) const {
    const real sum = rounded_sum<T>{}(x, residual);
    return {sum, apply(terms, sum, vectors...)};
  }
};

/// A gradient, and the same times the normalized input. Their sums make up all the gradients of a norm.
template <class Real>
struct alignas(2 * sizeof(Real)) gradient_pair {
  Real times_normalized, plain;
};

template <class Real>
struct pair_sum {
  using state = gradient_pair<Real>;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(const state& s, const state& one) const { return merge(s, one); }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(const state& a, const state& b) const {
    return {a.times_normalized + b.times_normalized, a.plain + b.plain};
  }
};

/// What backward knows of an element.
template <class Real>
struct element_gradient {
  Real normalized;
  Real of_affine;  ///< the gradient before the activation
  Real of_normalized;
};

/// Without an activation, the place of the bias takes the weight's offset.
template <class Real, class Activation>
WEFT_HOST_DEVICE element_gradient<Real> gradient_at([[maybe_unused]] const Activation& last, Real dy, Real normalized,
                                                    Real weight, Real bias_or_offset) {
  if constexpr (std::is_same_v<Activation, no_activation>) {
    return {normalized, dy, dy * (bias_or_offset + weight)};
  } else {
    const Real of_affine = last.gradient(normalized * weight + bias_or_offset, dy);
    return {normalized, of_affine, of_affine * weight};
  }
}

/// An element's part of the sums: the gradient of its normalized value.
template <class Real, class Activation>
struct sample_part {
  Activation last;

  WEFT_HOST_DEVICE gradient_pair<Real> operator()(Real dy, Real x, Real mean, Real invstd, Real weight,
                                                  Real bias) const {
    const auto own = gradient_at(last, dy, standardizer<Real>{mean, invstd}.of(x), weight, bias);
    return {own.of_normalized * own.normalized, own.of_normalized};
  }
};

template <class Real>
struct sample_terms {
  standardizer<Real> forward;
  Real slope, shift;  ///< of the part of the input's gradient that comes through the statistics
};

template <class Real>
struct finish_gradient {
  Real share;  ///< 1 / count
  bool centered;

  WEFT_HOST_DEVICE sample_terms<Real> operator()(const gradient_pair<Real>& sums, Real mean, Real invstd) const {
    return {{mean, invstd}, -sums.times_normalized * share, centered ? -sums.plain * share : 0};
  }
};

template <class Real>
struct sample_result {
  Real input;
  gradient_pair<Real> weights;
};

template <class Real, class Activation>
struct sample_gradients {
  Activation last;

  template <class... GradSum>
  WEFT_HOST_DEVICE sample_result<Real> operator()(const sample_terms<Real>& terms, Real dy, Real x, Real weight,
                                                  Real bias, GradSum... grad_sum) const {
    const auto own = gradient_at(last, dy, terms.forward.of(x), weight, bias);
    const Real through_norm = (own.of_normalized + (own.normalized * terms.slope + terms.shift)) * terms.forward.invstd;
    return {(through_norm + ... + grad_sum), {own.of_affine * own.normalized, own.of_affine}};
  }
};

// RMS norm's backward is the same with no mean and no bias, and so with half the sums.

template <class Real>
struct rms_sum : running_total<Real, plus, 0> {
  [[nodiscard]] WEFT_HOST_DEVICE Real step(Real total, Real dy, Real x, Real invstd, Real weight, Real offset) const {
    return total + dy * (offset + weight) * (x * invstd);
  }
};

template <class Real>
struct rms_terms {
  Real invstd, slope;
};

template <class Real>
struct finish_rms_gradient {
  Real share;  ///< 1 / count

  WEFT_HOST_DEVICE rms_terms<Real> operator()(Real total, Real invstd) const { return {invstd, -total * share}; }
};

template <class Real>
struct rms_gradients {
  struct result {
    Real input, weight;
  };

  template <class... GradSum>
  WEFT_HOST_DEVICE result operator()(const rms_terms<Real>& terms, Real dy, Real x, Real weight, Real offset,
                                     GradSum... grad_sum) const {
    const Real normalized = x * terms.invstd;
    const Real through_norm = (dy * (offset + weight) + normalized * terms.slope) * terms.invstd;
    return {(through_norm + ... + grad_sum), dy * normalized};
  }
};

}  // namespace weft::detail
