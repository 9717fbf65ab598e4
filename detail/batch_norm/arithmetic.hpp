// Batch norm's arithmetic, written once for every layout, dtype and executor.
// A channel's step reads all its inputs before it writes, since an output may be one of them.
#pragma once

#include <cmath>
#include <cstdint>
#include <weft/engine/accumulators.hpp>

#include "channel_vector.hpp"

namespace weft::detail {

/// What an element needs of its channel. The mean is subtracted before scaling, so that a large one loses nothing.
template <class Real>
struct affine_terms {
  Real center, scale, shift;
};

struct apply_affine {
  template <class Real>
  WEFT_HOST_DEVICE Real operator()(Real x, Real center, Real scale, Real shift) const {
    return (x - center) * scale + shift;
  }
};

struct apply_input_gradient {
  template <class Real>
  WEFT_HOST_DEVICE Real operator()(Real dy, Real x, Real center, Real scale, Real mean_dy, Real slope) const {
    return (dy - mean_dy - (x - center) * slope) * scale;
  }
};

/// Arrays in scratch memory, with an entry for each channel.
template <class Real>
struct coefficients {
  Real* center;
  Real* scale;
  Real* shift;
  Real* slope;

  WEFT_HOST_DEVICE void set(std::int64_t channel, const affine_terms<Real>& terms) const {
    center[channel] = terms.center;
    scale[channel] = terms.scale;
    shift[channel] = terms.shift;
  }
};

template <class Real>
WEFT_HOST_DEVICE Real inverse_deviation(Real variance, Real eps) {
  return 1 / std::sqrt(variance + eps);
}

/// A channel's terms from statistics that are given.
template <class Real>
struct fixed_terms {
  channel_vector<Real> mean, variance, weight, bias;
  Real eps;

  WEFT_HOST_DEVICE affine_terms<Real> operator()(std::int64_t channel) const {
    return {mean.get(channel), weight.get(channel, 1) * inverse_deviation(variance.get(channel, 1), eps),
            bias.get(channel)};
  }
};

/// Takes a channel's moments, and stores its terms and statistics.
template <class Real>
struct finish_training {
  channel_vector<Real> weight, bias, running_mean, running_var, save_mean, save_invstd;
  coefficients<Real> out;
  Real momentum, eps;
  Real unbias;  ///< count / (count - 1)

  WEFT_HOST_DEVICE void operator()(const typename moments_of<Real>::result& moments, const std::uint64_t* index) const {
    const auto channel = static_cast<std::int64_t>(*index);
    const Real invstd = inverse_deviation(moments.variance, eps);
    out.set(channel, {moments.mean, weight.get(channel, 1) * invstd, bias.get(channel)});
    running_mean.set(channel, (1 - momentum) * running_mean.get(channel) + momentum * moments.mean);
    running_var.set(channel, (1 - momentum) * running_var.get(channel) + momentum * moments.variance * unbias);
    save_mean.set(channel, moments.mean);
    save_invstd.set(channel, invstd);
  }
};

template <class Real>
struct gradient_sums {
  struct state {
    Real dy, dy_centered_x;
  };

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, Real dy, Real x, Real mean) const {
    return {s.dy + dy, s.dy_centered_x + dy * (x - mean)};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    return {a.dy + b.dy, a.dy_centered_x + b.dy_centered_x};
  }
};

/// Takes a channel's sums, and stores its gradients and the terms of `apply_input_gradient`, or in eval those with
/// which `apply_affine` turns dy into dx.
template <class Real>
struct finish_backward {
  channel_vector<Real> weight, mean;
  channel_vector<Real> spread;  ///< save_invstd in training, else running_var
  channel_vector<Real> grad_weight, grad_bias;
  coefficients<Real> out;
  Real eps, count;
  bool training;

  WEFT_HOST_DEVICE void operator()(const typename gradient_sums<Real>::state& sums, const std::uint64_t* index) const {
    const auto channel = static_cast<std::int64_t>(*index);
    const Real invstd = training ? spread.get(channel) : inverse_deviation(spread.get(channel), eps);
    const Real scale = weight.get(channel, 1) * invstd;
    // After an empty batch the saved statistics hold anything.
    const Real dy_normalized_x = count == 0 ? 0 : sums.dy_centered_x * invstd;
    out.set(channel, {training ? mean.get(channel) : 0, scale, training ? sums.dy / count : 0});
    out.slope[channel] = dy_normalized_x / count * invstd;
    grad_weight.set(channel, dy_normalized_x);
    grad_bias.set(channel, sums.dy);
  }
};

}  // namespace weft::detail
