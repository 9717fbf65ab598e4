// Batch norm's map where the statistics are given: one small kernel works out the terms, and a second applies them.
#pragma once

#include <weft/engine/accumulators.hpp>
#include <weft/map.cuh>

#include "channel_terms.hpp"
#include "typed.hpp"

namespace weft::detail {

/// With ReLU the floor is 0, and without it minus infinity. NaN passes either.
template <class Real>
struct apply_affine {
  Real floor;

  template <class... Residual>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& terms, Real x, Residual... residual) const {
    return extreme<Real, true>{}.merge((terms.of(x) + ... + residual), floor);
  }

  template <class... Residual>
  WEFT_HOST_DEVICE Real operator()(Real center, Real scale, Real shift, Real x, Residual... residual) const {
    return (*this)(affine_terms<Real>{center, scale, shift}, x, residual...);
  }
};

template <class Real>
apply_affine<Real> affine_with(activation last) {
  return {last == activation::relu ? 0 : lowest<Real>};
}

template <class On, class T, class Real, class... Inputs>
std::size_t map_by_terms(const On& on, purpose aim, const channel_geometry& geometry, const fixed_terms<Real>& terms,
                         activation last, const view<T>& out, const Inputs&... inputs) {
  if (out.size() == 0) return 0;
  const std::size_t each = aligned_scratch(static_cast<std::size_t>(geometry.channels) * sizeof(Real));
  if (aim == purpose::measure) return 3 * each;
  const scratch memory(on, geometry.op, 3 * each);
  const auto array = [&](std::size_t place) {
    return view<Real>{reinterpret_cast<Real*>(memory.data() + place * each), {geometry.channels}};
  };
  map_for(on, geometry.op, checks::shapes_only, outs(array(0), array(1), array(2)), terms, index(0));
  map_for(on, geometry.op, checks::shapes_only, out, affine_with<Real>(last), along(geometry.axis, array(0)),
          along(geometry.axis, array(1)), along(geometry.axis, array(2)), inputs...);
  return 0;
}

}  // namespace weft::detail
