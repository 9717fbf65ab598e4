// What an element of batch norm needs of its channel.
#pragma once

#include <weft/config.hpp>

namespace weft::detail {

/// The mean is subtracted before scaling, so that a large one loses nothing.
template <class Real>
struct affine_terms {
  Real center, scale, shift;

  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real x) const { return (x - center) * scale + shift; }
};

}  // namespace weft::detail
