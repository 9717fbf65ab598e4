// The adapter for Thrust: its vectors and pointers as views, and views as ranges for its algorithms.
#pragma once

#include <thrust/device_ptr.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstdint>
#include <type_traits>
#include <weft/engine/values/adapters.hpp>

namespace weft {
namespace detail {

/// A view has `data()` and `size()` too, but only a vector is sure to be dense.
template <class Vector>
concept thrust_vector = requires(Vector& vector) {
  thrust::raw_pointer_cast(vector.data());
  vector.size();
  vector.capacity();
};

template <class Pointer>
concept thrust_pointer = requires(const Pointer& pointer) {
  typename Pointer::raw_pointer;
  pointer.get();
};

/// Turns a row-major position into an offset, with a division for each axis but the outermost.
class offset_of_position {
 public:
  offset_of_position() = default;
  explicit offset_of_position(const layout& of) : axes_(merged_innermost_first(of)) {}

  WEFT_HOST_DEVICE std::int64_t operator()(std::int64_t position) const {
    std::int64_t offset = 0;
    WEFT_DETAIL_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      if (axis + 1 == axes_.shape.size()) return offset + position * axes_.strides[axis];
      const std::int64_t outer = position / axes_.shape[axis];
      offset += (position - outer * axes_.shape[axis]) * axes_.strides[axis];
      position = outer;
    }
    return offset;
  }

 private:
  layout axes_;
};

/// A view's elements in row-major order. Its iterators hold all they need, and may outlive it.
template <class Pointer>
class thrust_range {
  using positions = thrust::counting_iterator<std::int64_t, thrust::use_default, thrust::use_default, std::int64_t>;
  using offsets = thrust::transform_iterator<offset_of_position, positions>;

 public:
  using iterator = thrust::permutation_iterator<Pointer, offsets>;

  thrust_range(Pointer data, const layout& of)
      : begin_(data, offsets(positions(0), offset_of_position(of))), size_(product(of.shape)) {}

  [[nodiscard]] iterator begin() const { return begin_; }
  [[nodiscard]] iterator end() const { return begin_ + size_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  iterator begin_;
  std::int64_t size_;
};

}  // namespace detail

/// A row-major view of a device, host or universal vector, const if the vector is. It is valid until the vector
/// reallocates. A shape with more or fewer elements than the vector is an error.
template <detail::thrust_vector Vector>
[[nodiscard]] auto from_thrust(Vector& vector, const dims& shape) {
  detail::check_vector_shape(shape, vector.size());
  return view{thrust::raw_pointer_cast(vector.data()), shape};
}

/// The whole vector, with one axis.
template <detail::thrust_vector Vector>
[[nodiscard]] auto from_thrust(Vector& vector) {
  return from_thrust(vector, {vector.size()});
}

/// A temporary vector would be gone before its view is used.
template <detail::thrust_vector Vector>
void from_thrust(const Vector&& vector, const dims& shape = {}) = delete;

/// A row-major view of what a `thrust::device_ptr`, or another of Thrust's pointers, points to.
template <detail::thrust_pointer Pointer>
[[nodiscard]] auto from_thrust(const Pointer& data, const dims& shape) {
  return view{data.get(), shape};
}

template <detail::thrust_pointer Pointer>
[[nodiscard]] auto from_thrust(const Pointer& data, const dims& shape, const dims& strides) {
  return view{data.get(), shape, strides};
}

/// The elements in row-major order, as a range with `begin()`, `end()` and `size()`. The iterators are random-access,
/// and writable unless `T` is const. They belong to Thrust's device system for `gpu` and to its host system for `host`,
/// but carry no stream: that is the execution policy's job. Memory out of the executor's reach is an error.
template <detail::executor On, class T>
[[nodiscard]] auto to_thrust(const On& on, const view<T>& source) {
  using pointer = std::conditional_t<std::is_same_v<On, gpu>, thrust::device_ptr<T>, T*>;
  detail::check_elements(on, "to_thrust", source.data(), sizeof(T), alignof(T), layout_of(source));
  return detail::thrust_range<pointer>(pointer(source.data()), layout_of(source));
}

}  // namespace weft
