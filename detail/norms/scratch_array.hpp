// Scratch memory for an array that outlasts some inner ops, and an executor that gives those the rest.
#pragma once

#include <cstddef>
#include <type_traits>
#include <weft/view.hpp>

#include "../cuda/runtime.hpp"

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

/// Runs `ops(executor, purpose, array)`, which returns its own scratch bytes, and returns those of the whole. It
/// measures first in any case, so that no inner op fails for want of memory or of a kernel after another has written.
template <class T, class On, class Ops>
std::size_t with_scratch_array(const On& on, const request& wanted, const dims& shape, const Ops& ops) {
  const std::size_t inner = ops(on, purpose::measure, view<T>{nullptr, shape});
  if (wanted.runs()) {
    const scratch_array<On, T> memory(on, wanted.op, shape, inner);
    ops(memory.inner(), wanted.aim, memory.array());
  }
  return scratch_array<On, T>::bytes(shape, inner);
}

}  // namespace weft::detail
