// Strided views of memory that something else owns, with a compile-time or a run-time element type.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/dims.hpp>
#include <weft/dtype.hpp>
#include <weft/engine/values/layout.hpp>

// It becomes a template argument, so files that disagree on WEFT_CHECK_BOUNDS do not share a symbol.
#ifdef WEFT_CHECK_BOUNDS
#define WEFT_DETAIL_CHECKS_BOUNDS true
#else
#define WEFT_DETAIL_CHECKS_BOUNDS false
#endif

namespace weft {
namespace detail {

/// What both kinds of view say about their layout.
class view_base {
 public:
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t rank() const { return layout_.shape.size(); }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t size() const { return product(layout_.shape); }
  [[nodiscard]] WEFT_HOST_DEVICE dims shape() const { return layout_.shape; }
  [[nodiscard]] WEFT_HOST_DEVICE dims strides() const { return layout_.strides; }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t extent(std::int64_t axis) const {
    return layout_.shape[resolve_axis("view::extent", axis, rank())];
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t stride(std::int64_t axis) const {
    return layout_.strides[resolve_axis("view::stride", axis, rank())];
  }

  friend WEFT_HOST_DEVICE const layout& layout_of(const view_base& of) { return of.layout_; }

 protected:
  view_base() = default;
  WEFT_HOST_DEVICE explicit view_base(const layout& checked) : layout_(checked) {}

 private:
  layout layout_;
};

[[noreturn]] void fail_absent_view();

}  // namespace detail

/// A pointer, a shape and strides. Strides count elements, and may be negative or zero.
/// Negative axes and positions count from the end. No member copies an element.
/// Construction and the accessors also work in device code; the members that derive a view are for the host.
template <class T>
class view : public detail::view_base {
 public:
  /// Rank 0 with a null pointer: a place to assign to.
  view() = default;
  /// Row-major.
  WEFT_HOST_DEVICE view(T* data, const dims& shape) : view_base(detail::row_major_layout(shape)), data_(data) {}
  WEFT_HOST_DEVICE view(T* data, const dims& shape, const dims& strides)
      : view_base(detail::strided_layout(shape, strides)), data_(data) {}

  template <class Mutable>
    requires(std::is_same_v<const Mutable, T> && !std::is_const_v<Mutable>)
  WEFT_HOST_DEVICE view(const view<Mutable>& other) : view_base(layout_of(other)), data_(other.data()) {}

  /// The element at position (0, ..., 0).
  [[nodiscard]] WEFT_HOST_DEVICE T* data() const { return data_; }

  /// One position per axis. Under WEFT_CHECK_BOUNDS a bad one throws on the host and traps in a kernel.
  template <bool Checked = WEFT_DETAIL_CHECKS_BOUNDS, detail::integer... Positions>
  WEFT_HOST_DEVICE T& operator()(Positions... positions) const {
    static_assert(sizeof...(Positions) <= max_rank, "weft::view: a view has at most 8 axes");
    if constexpr (Checked) detail::check_position(dims{positions...}, shape());
    std::int64_t offset = 0;
    [[maybe_unused]] int axis = 0;
    ((offset += offset_along(axis++, static_cast<std::int64_t>(positions))), ...);
    return data_[offset];
  }

  /// Positions begin, begin + step, ... below end. The step is positive; a bound out of range is an error.
  [[nodiscard]] view slice(std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1) const {
    return derive(detail::slice(layout_of(*this), axis, begin, end, step));
  }
  /// Fixes one position, and drops its axis.
  [[nodiscard]] view select(std::int64_t axis, std::int64_t position) const {
    return derive(detail::select(layout_of(*this), axis, position));
  }
  [[nodiscard]] view flip(std::int64_t axis) const { return derive(detail::flip(layout_of(*this), axis)); }
  /// Adds an axis of extent 1, which is `axis` in the result.
  [[nodiscard]] view unsqueeze(std::int64_t axis) const { return derive(detail::unsqueeze(layout_of(*this), axis)); }
  [[nodiscard]] view transpose(std::int64_t first, std::int64_t second) const {
    return derive(detail::transpose(layout_of(*this), first, second));
  }
  /// Axis i of the result is axis `order[i]` of this view.
  [[nodiscard]] view permute(const dims& order) const { return derive(detail::permute(layout_of(*this), order)); }
  /// The same elements in row-major order. One extent may be -1. A reshape that would need a copy is an error.
  [[nodiscard]] view reshape(const dims& shape) const { return derive(detail::reshape(layout_of(*this), shape)); }
  /// Repeats the view by NumPy's rules, with zero strides.
  [[nodiscard]] view broadcast_to(const dims& shape) const {
    return derive(detail::broadcast_to(layout_of(*this), shape));
  }

 private:
  [[nodiscard]] view derive(const detail::sublayout& part) const {
    return {data_ == nullptr ? data_ : data_ + part.offset, part.result.shape, part.result.strides};
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t offset_along(int axis, std::int64_t position) const {
    const detail::layout& own = layout_of(*this);
    return (position < 0 ? position + own.shape[axis] : position) * own.strides[axis];
  }

  T* data_ = nullptr;
};

namespace detail {

/// A view whose element type is a run-time value. `Void` is `void` or `const void`.
template <class Void>
class erased_view : public view_base {
 public:
  /// An absent view, for an optional argument.
  erased_view() = default;
  /// Row-major.
  erased_view(Void* data, weft::dtype type, const dims& shape)
      : view_base(row_major_layout(shape)), data_(data), dtype_(type), present_(true) {}
  erased_view(Void* data, weft::dtype type, const dims& shape, const dims& strides)
      : view_base(strided_layout(shape, strides)), data_(data), dtype_(type), present_(true) {}

  template <class T>
    requires(std::is_convertible_v<T*, Void*> && has_dtype<std::remove_const_t<T>>)
  erased_view(const view<T>& typed)
      : view_base(layout_of(typed)), data_(typed.data()), dtype_(dtype_of<T>), present_(true) {}

  template <class Mutable>
    requires(std::is_const_v<Void> && !std::is_const_v<Mutable>)
  erased_view(const erased_view<Mutable>& other)
      : view_base(layout_of(other)), data_(other.data()), dtype_(other.dtype()), present_(other.has_value()) {}

  [[nodiscard]] bool has_value() const { return present_; }
  explicit operator bool() const { return present_; }
  [[nodiscard]] Void* data() const { return data_; }
  [[nodiscard]] weft::dtype dtype() const { return dtype_; }

  /// The typed view, const if this one is. An absent view or another dtype is an error.
  template <class T>
  [[nodiscard]] auto as() const {
    using element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    if (!present_) fail_absent_view();
    if (dtype_ != dtype_of<T>) fail_dtype("any_view::as", dtype_, {dtype_of<T>});
    return view<element>{static_cast<element*>(data_), shape(), strides()};
  }

 private:
  Void* data_ = nullptr;
  weft::dtype dtype_ = weft::dtype::float32;
  bool present_ = false;
};

}  // namespace detail

using any_view = detail::erased_view<void>;
using any_const_view = detail::erased_view<const void>;

}  // namespace weft
