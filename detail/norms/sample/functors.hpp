// The arithmetic of layer, RMS, group and instance norm in their common form, forward and backward.
#pragma once

#include <cmath>
#include <weft/engine/core/accumulators.hpp>

#include "../dtypes.hpp"

namespace weft::detail {

template <class Real>
WEFT_HOST_DEVICE Real sigmoid(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) return __fdividef(1.0F, 1 + __expf(-x));  // Good to a few ulps.
#endif
  return 1 / (1 + std::exp(-x));
}

template <class Real>
struct standardizer {
  Real mean, invstd;

  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real x) const { return (x - mean) * invstd; }
};

template <class Real>
struct finish_sample {
  Real eps;
  bool centered;

  struct result {
    standardizer<Real> terms;
    Real save_mean, save_invstd;
  };

  WEFT_HOST_DEVICE result operator()(const typename moments_of<Real>::result& found) const {
    const Real mean = centered ? found.mean : 0;
    const Real invstd = inverse_deviation(centered ? found.variance : found.variance + found.mean * found.mean, eps);
    return {{mean, invstd}, mean, invstd};
  }
};

template <class Real, bool Silu>
struct apply_sample {
  WEFT_HOST_DEVICE Real operator()(const standardizer<Real>& terms, Real x, Real weight, Real bias) const {
    const Real y = terms.of(x) * weight + bias;
    return Silu ? y * sigmoid(y) : y;
  }
};

template <class Real, bool Silu>
struct element_gradient {
  Real normalized;
  Real of_affine;  ///< the gradient before the activation

  WEFT_HOST_DEVICE element_gradient(Real dy, Real x, Real mean, Real invstd, Real weight, Real bias)
      : normalized((x - mean) * invstd), of_affine(dy) {
    if (!Silu) return;
    const Real y = normalized * weight + bias;
    const Real gate = sigmoid(y);
    of_affine *= gate * (1 + y * (1 - gate));
  }
};

template <class Real>
struct sample_totals {
  Real plain, times_normalized;
};

/// Sums the gradient of the normalized values if `Weighted`, and else that of the affine result.
template <class Real, bool Silu, bool Weighted>
struct sample_sums {
  using state = sample_totals<Real>;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, Real dy, Real x, Real mean, Real invstd, Real weight,
                                            Real bias) const {
    const element_gradient<Real, Silu> own(dy, x, mean, invstd, weight, bias);
    const Real gradient = Weighted ? own.of_affine * weight : own.of_affine;
    return {s.plain + gradient, s.times_normalized + gradient * own.normalized};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    return {a.plain + b.plain, a.times_normalized + b.times_normalized};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state finish(state s, std::int64_t count) const {
    const Real share = Weighted ? 1 / static_cast<Real>(count) : 1;
    return {s.plain * share, s.times_normalized * share};
  }
};

template <class Real>
struct sample_terms {
  Real mean, invstd;
  sample_totals<Real> means;
};

template <class Real>
struct finish_gradient {
  bool centered;

  WEFT_HOST_DEVICE sample_terms<Real> operator()(const sample_totals<Real>& means, Real mean, Real invstd) const {
    return {mean, invstd, {centered ? means.plain : 0, means.times_normalized}};
  }
};

template <class Real, bool Silu>
struct sample_gradient {
  WEFT_HOST_DEVICE Real operator()(const sample_terms<Real>& terms, Real dy, Real x, Real weight, Real bias) const {
    const element_gradient<Real, Silu> own(dy, x, terms.mean, terms.invstd, weight, bias);
    return (own.of_affine * weight - terms.means.plain - own.normalized * terms.means.times_normalized) * terms.invstd;
  }
};

template <class Real>
struct weight_gradients {
  struct result {
    bool no_coefficients;
    Real weight, bias;
  };
  WEFT_HOST_DEVICE result operator()(const sample_totals<Real>& sums) const {
    return {{}, sums.times_normalized, sums.plain};
  }
};

}  // namespace weft::detail
