// Sums and means of complex numbers, whichever library's they are.
#pragma once

#include <vector_types.h>

#include <cstdint>
#include <type_traits>
#include <weft/engine/core/convert.hpp>

namespace weft::detail {

/// The type of the two parts, for `std::complex` and the types modelled on it, and for those of cuComplex.h.
template <class T>
struct complex_part {};
template <class T>
  requires requires(const T& z) { z.real(), z.imag(), typename T::value_type{}; }
struct complex_part<T> : std::type_identity<typename T::value_type> {};
template <>
struct complex_part<float2> : std::type_identity<float> {};
template <>
struct complex_part<double2> : std::type_identity<double> {};

template <class T>
concept complex_number = one_of<typename complex_part<T>::type, float, double> &&
                         sizeof(T) == 2 * sizeof(typename complex_part<T>::type) && std::is_trivially_copyable_v<T>;

/// It goes by the number's bits, since the GPU cannot call the members of `std::complex`.
template <complex_number Complex, bool IsMean>
struct complex_total {
  using part = typename complex_part<Complex>::type;
  struct state {
    part real, imaginary;
  };

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, const Complex& z) const { return merge(s, bits_as<state>(z)); }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    return {a.real + b.real, a.imaginary + b.imaginary};
  }
  [[nodiscard]] WEFT_HOST_DEVICE Complex finish(state s, [[maybe_unused]] std::int64_t count) const {
    if constexpr (IsMean) s = {s.real / static_cast<part>(count), s.imaginary / static_cast<part>(count)};
    return bits_as<Complex>(s);
  }
};

}  // namespace weft::detail
