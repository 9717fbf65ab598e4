// Views of memory whose rows are a pitch of bytes apart, as cudaMallocPitch and cudaMalloc3D lay it out.
#pragma once

#include <driver_types.h>

#include <cstddef>
#include <weft/view.hpp>

namespace weft {
namespace detail {

dims pitched_strides(const dims& shape, std::size_t element_size, std::size_t pitch);
dims pitched_strides(const dims& shape, std::size_t element_size, const cudaPitchedPtr& memory);

}  // namespace detail

/// Rows that start `pitch` bytes apart. `shape` counts elements, and ends in (rows, columns); along any axes before
/// those, one block of rows follows another. A pitch that is shorter than a row, or splits an element, is an error.
template <class T>
[[nodiscard]] view<T> from_pitched(T* data, const dims& shape, std::size_t pitch) {
  return {data, shape, detail::pitched_strides(shape, sizeof(T), pitch)};
}

/// The same for (slices, rows, columns), where slices start `memory.ysize` rows apart. More rows than that is an error.
template <class T>
[[nodiscard]] view<T> from_pitched(const cudaPitchedPtr& memory, const dims& shape) {
  return {static_cast<T*>(memory.ptr), shape, detail::pitched_strides(shape, sizeof(T), memory)};
}

}  // namespace weft
