// How a stored element becomes a functor's argument, and how a result becomes a stored element.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <weft/config.hpp>
#include <weft/dtype.hpp>

namespace weft::detail {

// Variables, because device code cannot call std::numeric_limits.
template <class T>
inline constexpr T highest =
    std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();

template <class T>
inline constexpr T lowest = [] {
  if constexpr (std::numeric_limits<T>::has_infinity) {
    return -std::numeric_limits<T>::infinity();
  } else {
    return std::numeric_limits<T>::lowest();
  }
}();

/// Whether a copy of its bytes is a copy of it. CUDA's pairs of halves spell out copies that do no more.
template <class T>
concept plain_bytes = std::is_trivially_copyable_v<T> || one_of<T, __half2, __nv_bfloat162>;

/// `std::bit_cast`, which also takes those pairs.
template <class To, class From>
WEFT_HOST_DEVICE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));  // Before 12.9, nvcc's cast does not itself complete the types.
  if constexpr (std::is_trivially_copyable_v<To> && std::is_trivially_copyable_v<From>) {
    return __builtin_bit_cast(To, from);
  } else {
    To to;
    memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(To));
    return to;
  }
}

/// The type in which a functor receives an element of type T.
template <class T>
using widened = std::conditional_t<narrow_float<T>, float, T>;

// The conversions call intrinsics by name, since PyTorch extensions are built with the half operators switched off.
template <class T>
WEFT_HOST_DEVICE widened<T> widen(const T& element) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(element);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    // The intrinsic hides the shift from the compiler, and then a word's upper element takes two instructions.
    return __builtin_bit_cast(float, std::uint32_t{static_cast<__nv_bfloat16_raw>(element).x} << 16U);
  } else if constexpr (narrow_float<T>) {
    return __half2float(__nv_cvt_fp8_to_halfraw(element.__x, std::is_same_v<T, __nv_fp8_e4m3> ? __NV_E4M3 : __NV_E5M2));
  } else {
    return element;
  }
}

template <class T>
WEFT_HOST_DEVICE T& element_at(std::uint64_t address) {
  return *reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Truncates and saturates, and gives 0 for NaN.
template <class Integer, class Real>
WEFT_HOST_DEVICE Integer saturate(Real value) {
  if (value >= static_cast<Real>(highest<Integer>)) return highest<Integer>;
  if (value > static_cast<Real>(lowest<Integer>)) return static_cast<Integer>(value);
  return value <= static_cast<Real>(lowest<Integer>) ? lowest<Integer> : Integer{0};
}

/// Rounds to nearest, once. fp8 saturates.
template <narrow_float To, class From>
WEFT_HOST_DEVICE To round_to(From value) {
  constexpr bool fits_float = std::is_same_v<From, float> || sizeof(From) <= 2;
  if constexpr (std::is_same_v<To, __half>) {
    return fits_float ? __float2half_rn(static_cast<float>(value)) : __double2half(static_cast<double>(value));
  } else if constexpr (!std::is_same_v<To, __nv_bfloat16>) {
    constexpr auto format = std::is_same_v<To, __nv_fp8_e4m3> ? __NV_E4M3 : __NV_E5M2;
    To result;
    result.__x = fits_float ? __nv_cvt_float_to_fp8(static_cast<float>(value), __NV_SATFINITE, format)
                            : __nv_cvt_double_to_fp8(static_cast<double>(value), __NV_SATFINITE, format);
    return result;
  } else if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
    // Only bf16 has the range to show that a double rounds these.
    return std::is_signed_v<From> ? __ll2bfloat16_rn(static_cast<long long>(value))
                                  : __ull2bfloat16_rn(static_cast<unsigned long long>(value));
  } else {
    return fits_float ? __float2bfloat16_rn(static_cast<float>(value)) : __double2bfloat16(static_cast<double>(value));
  }
}

template <class From, class To>
concept storable_as = std::is_same_v<From, To> || (std::is_arithmetic_v<widened<From>> && has_dtype<To>) ||
                      std::is_convertible_v<From, To>;

template <class To, class From>
WEFT_HOST_DEVICE To convert(const From& value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (narrow_float<From>) {
    return convert<To>(widen(value));
  } else if constexpr (narrow_float<To> && std::is_arithmetic_v<From>) {
    return round_to<To>(value);
  } else if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool> && std::is_floating_point_v<From>) {
    return saturate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace weft::detail
