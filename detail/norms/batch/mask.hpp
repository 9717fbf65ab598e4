// Where each element's bit is in the mask of a ReLU.
//
// The bits are in row-major order, but for one axis that is the fastest: the one that is so in the forward call's
// output. Backward has no output, and its other tensors may have any layouts. So the mask's length names that axis.
#pragma once

#include <cstdint>
#include <weft/engine/core/bits.hpp>
#include <weft/view.hpp>

namespace weft::detail {

/// Whether a mask of `bytes` can be that of some output with this shape.
bool is_mask_length(const dims& shape, std::int64_t bytes);

/// For a checked mask, which may be absent.
bits_operand<bit_array> lay_out_mask(const any_const_view& mask, const dims& shape, std::int64_t channel_axis);

template <class Source>
bits_operand<Source> mask_as(const any_const_view& mask, const dims& shape, std::int64_t channel_axis) {
  const auto [array, numbers] = lay_out_mask(mask, shape, channel_axis);
  return {{array}, numbers};
}

}  // namespace weft::detail
