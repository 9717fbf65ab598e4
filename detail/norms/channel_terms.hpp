// What an element of batch norm needs of its channel, and how that follows from statistics that are given.
#pragma once

#include <cmath>
#include <cstdint>
#include <weft/engine/erase.hpp>

namespace weft::detail {

/// The mean is subtracted before scaling, so that a large one loses nothing.
template <class Real>
struct affine_terms {
  Real center, scale, shift;

  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real x) const { return (x - center) * scale + shift; }
};

template <class Real>
WEFT_HOST_DEVICE Real inverse_deviation(Real variance, Real eps) {
  return 1 / std::sqrt(variance + eps);
}

template <class Real>
class channel_vector {
 public:
  channel_vector(const any_const_view& from, Real if_absent)
      : source_{from.dtype(), from.has_value(), if_absent},
        first_(reinterpret_cast<std::uint64_t>(from.data())),
        stride_(from ? static_cast<std::uint64_t>(from.stride(0)) *
                           static_cast<std::uint64_t>(converted_size(from.dtype(), dtype_of<Real>))
                     : 0) {}

  WEFT_HOST_DEVICE Real operator[](std::uint64_t channel) const { return source_.at(first_ + channel * stride_); }

 private:
  converted<Real> source_;
  std::uint64_t first_;
  std::uint64_t stride_;
};

/// It is also an input of an op, whose values are the terms of the channels along `axis`.
template <class Real>
struct fixed_terms {
  using value = affine_terms<Real>;
  using same_throughout_a_group = void;

  channel_vector<Real> mean, spread, weight, bias;
  Real eps;
  bool spread_is_variance;  ///< and else the inverse deviation
  std::int64_t axis;

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t channel) const {
    const value given{mean[channel], weight[channel], bias[channel]};
    const Real own = spread[channel];
    return {given.center, given.scale * (spread_is_variance ? inverse_deviation(own, eps) : own), given.shift};
  }
  WEFT_HOST_DEVICE value operator()(std::int64_t channel) const { return at(static_cast<std::uint64_t>(channel)); }
};

template <class Real>
struct input_traits<fixed_terms<Real>> {
  using element = affine_terms<Real>;
  static operand erase(const fixed_terms<Real>& in) { return {.kind = operand_kind::coordinate, .axis = in.axis}; }
  static fixed_terms<Real> source(const fixed_terms<Real>& in) { return in; }
};

}  // namespace weft::detail
