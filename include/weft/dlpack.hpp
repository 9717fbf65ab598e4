// The adapter for DLPack, both ways. It needs <dlpack/dlpack.h> of version 1.x on the include path.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <weft/engine/values/adapters.hpp>

#if !defined(DLPACK_MAJOR_VERSION) || DLPACK_MAJOR_VERSION != 1
#error "weft/dlpack.hpp needs a dlpack.h of version 1.x"
#endif

namespace weft {
namespace detail {

/// What an exported tensor's pointers refer to, and what keeps its elements alive.
template <class Managed>
struct dlpack_export {
  Managed managed;
  layout axes;
  std::shared_ptr<const void> owner;
};

struct call_dlpack_deleter {
  template <class Managed>
  void operator()(Managed* tensor) const {
    tensor->deleter(tensor);
  }
};

}  // namespace detail

/// A view that borrows the tensor's elements. `T` is the element type, or `void` for an `any_view`, or `const void` for
/// an `any_const_view`. Null strides mean row-major. A device that is not the executor's, another dtype, vector lanes
/// and a rank over 8 are errors.
template <class T = void, detail::executor On>
[[nodiscard]] auto from_dlpack(const On& on, const DLTensor& tensor) {
  const any_view erased = detail::import_dlpack(on, {.data = tensor.data,
                                                     .device = {tensor.device.device_type, tensor.device.device_id},
                                                     .rank = tensor.ndim,
                                                     .type = {tensor.dtype.code, tensor.dtype.bits},
                                                     .lanes = tensor.dtype.lanes,
                                                     .shape = tensor.shape,
                                                     .strides = tensor.strides,
                                                     .byte_offset = tensor.byte_offset});
  if constexpr (std::is_void_v<T>) {
    return detail::erased_view<T>(erased);
  } else {
    if (erased.dtype() != dtype_of<T>) detail::fail_dtype("from_dlpack", erased.dtype(), {dtype_of<T>});
    return erased.as<T>();
  }
}

/// The caller still owns the tensor, after an error too, and calls its deleter when the view is no longer in use.
template <class T = void, detail::executor On>
[[nodiscard]] auto from_dlpack(const On& on, const DLManagedTensor& tensor) {
  return from_dlpack<T>(on, tensor.dl_tensor);
}

/// The same. A major version other than 1 is an error, and so is a read-only tensor unless `T` is const.
template <class T = void, detail::executor On>
[[nodiscard]] auto from_dlpack(const On& on, const DLManagedTensorVersioned& tensor) {
  if (tensor.version.major != DLPACK_MAJOR_VERSION) {
    detail::fail_dlpack_version(tensor.version.major, tensor.version.minor);
  }
  if constexpr (!std::is_const_v<T>) {
    if ((tensor.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) detail::fail_dlpack_read_only();
  }
  return from_dlpack<T>(on, tensor.dl_tensor);
}

/// A `std::unique_ptr` to a managed tensor that shares the view's elements, on the executor's device: `release()` it to
/// a consumer. It holds `owner` until its deleter runs. A const view is marked read-only. Nothing is synchronized.
/// An absent view, and memory out of the executor's reach, are errors.
template <class Managed = DLManagedTensorVersioned, detail::executor On, class View>
  requires std::is_convertible_v<View, any_const_view>
[[nodiscard]] auto to_dlpack(const On& on, const View& source, std::shared_ptr<const void> owner = {}) {
  constexpr bool versioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  constexpr bool read_only = !std::is_convertible_v<View, any_view>;
  static_assert(versioned || std::is_same_v<Managed, DLManagedTensor>,
                "weft::to_dlpack: the result is a DLManagedTensorVersioned or a DLManagedTensor");
  static_assert(versioned || !read_only, "weft::to_dlpack: a DLManagedTensor cannot mark a const view as read-only");
  const any_const_view erased = source;
  const auto [device, type] = detail::dlpack_labels_for(on, erased);

  auto* const state = new detail::dlpack_export<Managed>;
  state->axes = layout_of(erased);
  state->owner = std::move(owner);
  Managed& managed = state->managed;
  managed.manager_ctx = state;
  managed.deleter = [](Managed* self) { delete static_cast<detail::dlpack_export<Managed>*>(self->manager_ctx); };
  managed.dl_tensor = {.data = erased.size() == 0 ? nullptr : const_cast<void*>(erased.data()),
                       .device = {static_cast<DLDeviceType>(device.type), device.id},
                       .ndim = static_cast<std::int32_t>(erased.rank()),
                       .dtype = {type.code, type.bits, 1},
                       .shape = &state->axes.shape[0],
                       .strides = &state->axes.strides[0],
                       .byte_offset = 0};
  if constexpr (versioned) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  }
  return std::unique_ptr<Managed, detail::call_dlpack_deleter>(&managed);
}

}  // namespace weft
