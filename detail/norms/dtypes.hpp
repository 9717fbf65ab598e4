// The dtypes that the norms are compiled for, and the way from a checked call to its dtype's code.
#pragma once

#include <cmath>
#include <cstddef>
#include <type_traits>
#include <weft/dtype.hpp>
#include <weft/engine/core/convert.hpp>
#include <weft/engine/plan/calls.hpp>

// A bit for each value of `dtype`. The build sets it from WEFT_NORM_DTYPES.
#ifndef WEFT_DETAIL_NORM_DTYPES
#define WEFT_DETAIL_NORM_DTYPES 0b1111
#endif

namespace weft::detail {

constexpr bool has_norms(dtype type) { return ((WEFT_DETAIL_NORM_DTYPES >> static_cast<int>(type)) & 1) != 0; }

/// All the kernels of fp64 would take a quarter of the time to build, and the general ones stay ahead of PyTorch's.
/// Only a backward with nothing fused needs the others for that.
template <class T>
inline constexpr kernel_set kernels_for = std::is_same_v<T, double> ? kernel_set::general : kernel_set::all;

/// Whether a norm may try a kernel that is only for aligned rows.
template <class On, class T>
inline constexpr bool tries_rows = std::is_same_v<On, gpu> && kernels_for<T> == kernel_set::all;

/// Returns `f.operator()<T>()`. The checks have refused any dtype that the build left out.
template <class F>
std::size_t for_dtype(dtype type, const F& f) {
  return dispatch<__half, __nv_bfloat16, float, double>(type, [&]<class T>() -> std::size_t {
    if constexpr (has_norms(dtype_of<T>)) {
      return f.template operator()<T>();
    } else {
      return 0;
    }
  });
}

/// Some kernels find it in every thread, so on the GPU it is one instruction, which is good to two ulps.
template <class Real>
WEFT_HOST_DEVICE Real inverse_deviation(Real variance, Real eps) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) return rsqrtf(variance + eps);
#endif
  return 1 / std::sqrt(variance + eps);
}

}  // namespace weft::detail
