// The shape and strides of a view, apart from its element type. Whatever can fail here is compiled.
#pragma once

#include <cstdint>
#include <weft/dims.hpp>

namespace weft::detail {

struct layout {
  dims shape;
  dims strides;  ///< in elements
};

/// A layout derived from another, whose first element lies `offset` elements from the other's.
struct sublayout {
  layout result;
  std::int64_t offset = 0;
};

/// Refuses negative extents, a wrong number of strides, and sizes or spans that overflow.
void check_layout(const layout& candidate);

[[noreturn]] void fail_axis(const char* op, std::int64_t axis, std::int64_t rank);
[[noreturn]] void fail_position(const dims& position, const dims& shape);

WEFT_HOST_DEVICE inline std::int64_t product(const dims& shape) {
  std::int64_t size = 1;
  WEFT_DETAIL_UNROLL  // Constant subscripts keep a kernel's view parameter out of local memory.
      for (int axis = 0; axis < max_rank; ++axis) size *= axis < shape.size() ? shape[axis] : 1;
  return size;
}

/// Counts a negative axis from the end. Only the host checks the range.
WEFT_HOST_DEVICE inline std::int64_t resolve_axis([[maybe_unused]] const char* op, std::int64_t axis,
                                                  std::int64_t rank) {
#ifndef __CUDA_ARCH__
  if (axis < -rank || axis >= rank) fail_axis(op, axis, rank);
#endif
  return axis < 0 ? axis + rank : axis;
}

WEFT_HOST_DEVICE inline layout strided_layout(const dims& shape, const dims& strides) {
  const layout result{shape, strides};
#ifndef __CUDA_ARCH__
  check_layout(result);
#endif
  return result;
}

WEFT_HOST_DEVICE inline layout row_major_layout(const dims& shape) {
  dims strides = shape;
  std::uint64_t stride = 1;  // Unsigned, since the check for overflow comes after.
  for (std::int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis] > 1 ? shape[axis] : 1);
  }
  return strided_layout(shape, strides);
}

WEFT_HOST_DEVICE inline void check_position(const dims& position, const dims& shape) {
  bool inside = position.size() == shape.size();
  for (std::int64_t axis = 0; inside && axis < shape.size(); ++axis) {
    inside = position[axis] >= -shape[axis] && position[axis] < shape[axis];
  }
  if (inside) return;
#ifdef __CUDA_ARCH__
  __trap();
#else
  fail_position(position, shape);
#endif
}

sublayout slice(const layout& from, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step);
sublayout select(const layout& from, std::int64_t axis, std::int64_t position);
sublayout flip(const layout& from, std::int64_t axis);
sublayout unsqueeze(const layout& from, std::int64_t axis);
sublayout transpose(const layout& from, std::int64_t first, std::int64_t second);
sublayout permute(const layout& from, const dims& order);
sublayout reshape(const layout& from, const dims& shape);
sublayout broadcast_to(const layout& from, const dims& shape);

}  // namespace weft::detail
