// A copy, as a map.
#pragma once

#include <cstddef>
#include <type_traits>
#include <weft/engine/map/call.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

struct unchanged {
  template <class T>
  WEFT_HOST_DEVICE T operator()(const T& value) const {
    return value;
  }
};

/// An element as bare bytes, which no conversion touches.
template <std::size_t Size, std::size_t Alignment>
struct __attribute__((may_alias)) raw_element {
  alignas(Alignment) unsigned char bytes[Size];
};

/// Copies between views of any kind whose elements have this size and alignment.
template <std::size_t Size, std::size_t Alignment, class On, class Out, class Input>
std::size_t copy_bits(const On& on, const request& wanted, const Out& out, const Input& input) {
  using raw = raw_element<Size, Alignment>;
  const view<raw> to{reinterpret_cast<raw*>(out.data()), out.shape(), out.strides()};
  const view<const raw> from{reinterpret_cast<const raw*>(input.data()), input.shape(), input.strides()};
  return call_map(on, wanted, as_outputs(to), unchanged{}, from);
}

template <class Out, class Input>
inline constexpr bool same_elements = false;
template <class T, class U>
inline constexpr bool same_elements<view<T>, view<U>> = std::is_same_v<const T, const U>;

template <class On, class Out, class Input>
std::size_t call_copy(const On& on, const request& wanted, const Out& out, const Input& input) {
  if constexpr (same_elements<Out, Input>) {
    using element = std::remove_pointer_t<decltype(out.data())>;
    return copy_bits<sizeof(element), alignof(element)>(on, wanted, out, input);
  } else {
    return call_map(on, wanted, as_outputs(out), unchanged{}, input);
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
