// Element types as run-time values, and the way back to a compile-time type.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <initializer_list>
#include <type_traits>
#include <weft/error.hpp>

namespace weft {

/// The values are stable.
enum class dtype {
  float64 = 0,
  float32 = 1,
  float16 = 2,      ///< `__half`
  bfloat16 = 3,     ///< `__nv_bfloat16`
  float8_e4m3 = 4,  ///< `__nv_fp8_e4m3`
  float8_e5m2 = 5,  ///< `__nv_fp8_e5m2`
  int8 = 6,
  int16 = 7,
  int32 = 8,
  int64 = 9,
  uint8 = 10,
  uint16 = 11,
  uint32 = 12,
  uint64 = 13,
  boolean = 14,
};

namespace detail {

template <class T, class... Candidates>
concept one_of = (std::is_same_v<T, Candidates> || ...);

/// The types that are stored narrow and computed as float.
template <class T>
concept narrow_float = one_of<T, __half, __nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2>;

template <class T>
concept has_dtype = narrow_float<T> || one_of<T, float, double> || (std::is_integral_v<T> && sizeof(T) <= 8);

template <class T>
constexpr dtype find_dtype() {
  static_assert(has_dtype<T>, "weft: this element type has no dtype; pass it in a typed view");
  if (std::is_same_v<T, double>) return dtype::float64;
  if (std::is_same_v<T, float>) return dtype::float32;
  if (std::is_same_v<T, __half>) return dtype::float16;
  if (std::is_same_v<T, __nv_bfloat16>) return dtype::bfloat16;
  if (std::is_same_v<T, __nv_fp8_e4m3>) return dtype::float8_e4m3;
  if (std::is_same_v<T, __nv_fp8_e5m2>) return dtype::float8_e5m2;
  if (std::is_same_v<T, bool>) return dtype::boolean;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? dtype::int8 : dtype::uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? dtype::int16 : dtype::uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? dtype::int32 : dtype::uint32;
  return std::is_signed_v<T> ? dtype::int64 : dtype::uint64;
}

[[noreturn]] void fail_dtype(const char* op, dtype found, std::initializer_list<dtype> accepted);

template <class T, class... Rest, class F>
decltype(auto) call_matching(dtype type, F& f) {
  if constexpr (sizeof...(Rest) > 0) {
    if (type != find_dtype<std::remove_cv_t<T>>()) return call_matching<Rest...>(type, f);
  }
  return f.template operator()<T>();
}

}  // namespace detail

template <class T>
inline constexpr dtype dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

/// Returns `f.operator()<T>()` for the `T` among `Ts` whose dtype is `type`. No match is an error.
///
///     weft::dispatch<float, __half>(x.dtype(), [&]<class T>() { weft::map(on, y.as<T>(), op{}, x.as<T>()); });
template <class... Ts, class F>
decltype(auto) dispatch(dtype type, F f) {
  if (((type != dtype_of<Ts>) && ...)) detail::fail_dtype("dispatch", type, {dtype_of<Ts>...});
  return detail::call_matching<Ts...>(type, f);
}

}  // namespace weft
