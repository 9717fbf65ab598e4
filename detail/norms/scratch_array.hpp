// Scratch memory for an array that outlasts some inner ops, and an executor that gives those the rest.
#pragma once

#include <cstddef>
#include <type_traits>
#include <weft/engine/runtime.hpp>
#include <weft/view.hpp>

namespace weft::detail {

/// `inner` is the most bytes that one of the inner ops uses.
template <class On, class T>
class scratch_array {
 public:
  static std::size_t bytes(const dims& shape, std::size_t inner) {
    return own_bytes(shape) + scratch_to_provide(inner);
  }

  scratch_array(const On& on, const char* op, const dims& shape, std::size_t inner)
      : memory_(on, op, bytes(shape, inner)), array_(reinterpret_cast<T*>(memory_.data()), shape), inner_(on) {
    if constexpr (std::is_same_v<On, gpu>) {
      inner_ = on.with_scratch(memory_.data() + own_bytes(shape), scratch_to_provide(inner));
    }
  }

  [[nodiscard]] const view<T>& array() const { return array_; }
  [[nodiscard]] const On& inner() const { return inner_; }

 private:
  static std::size_t own_bytes(const dims& shape) {
    return aligned_scratch(static_cast<std::size_t>(product(shape)) * sizeof(T));
  }

  scratch memory_;
  view<T> array_;
  On inner_;
};

}  // namespace weft::detail
