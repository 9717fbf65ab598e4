#include "mask.hpp"

#include <algorithm>
#include <bit>
#include <weft/batch_norm.hpp>
#include <weft/engine/values/mask_length.hpp>

#include "../../support/message.hpp"

namespace weft {
namespace detail {

bool is_mask_length(const dims& shape, std::int64_t bytes) {
  const std::int64_t more = bytes - mask_length(product(shape), 0);
  return more == 0 || (product(shape) > 0 && more > 0 && more % mask_bytes_per_axis == 0 &&
                       more / mask_bytes_per_axis < shape.size());
}

bits_operand<bit_array> lay_out_mask(const any_const_view& mask, const dims& shape, std::int64_t channel_axis) {
  if (!mask) return {};
  bits_operand<bit_array> result{{reinterpret_cast<std::uint64_t>(mask.data())}, {shape, shape}};
  const std::int64_t fastest = shape.size() - 1 - (mask.size() - mask_length(product(shape), 0)) / mask_bytes_per_axis;
  std::int64_t stride = shape[fastest];
  if (fastest == channel_axis && stride > 0 && stride % bit_array::panel_columns == 0) {
    result.source.panel_bits = static_cast<std::uint64_t>(product(shape) / stride) * bit_array::panel_columns;
    result.source.row_shift = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(stride - 1)));
    stride = std::int64_t{1} << result.source.row_shift;
  }
  for (std::int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    result.numbers.strides[axis] = axis == fastest ? 1 : stride;
    if (axis != fastest) stride *= shape[axis];
  }
  return result;
}

}  // namespace detail

std::size_t batch_norm_mask_bytes(const any_const_view& output) {
  if (!output) detail::fail(error_code::missing_argument, "batch_norm_mask_bytes", "output is absent, but is required");
  const auto step = [&](std::int64_t axis) {  // An empty view may have any strides.
    const auto stride = static_cast<std::uint64_t>(output.stride(axis));
    return std::min(stride, -stride);
  };
  std::int64_t fastest = output.rank() - 1;
  for (std::int64_t axis = fastest - 1; axis >= 0; --axis) {
    if (output.extent(axis) == 1) continue;
    if (output.extent(fastest) == 1 || step(axis) < step(fastest)) fastest = axis;
  }
  return static_cast<std::size_t>(detail::mask_length(output.size(), output.rank() - 1 - fastest));
}

}  // namespace weft
