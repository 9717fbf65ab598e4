// The length of a batch norm's mask. PyTorch's shape rule needs it too, where sizes are symbols.
#pragma once

#include <cstdint>

namespace weft::detail {

/// A mask is this much longer for each axis that follows its fastest.
inline constexpr std::int64_t mask_bytes_per_axis = 4;

/// Atomics take whole words, so there is room for the last one at any alignment.
template <class Integer>
Integer mask_length(const Integer& elements, std::int64_t later_axes) {
  if (elements == 0) return elements;
  return (elements + 7) / 8 + (3 + later_axes * mask_bytes_per_axis);
}

}  // namespace weft::detail
