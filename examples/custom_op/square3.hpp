// y = 3x^2 with its backward, and a mean, for fp16, bf16, fp32 and fp64. Plain g++ can include this header.
#pragma once

#include <weft/executor.hpp>
#include <weft/view.hpp>

/// `On` is weft::gpu or weft::host.
template <class On>
struct square3 {
  static void forward(const On& on, const weft::any_view& y, const weft::any_const_view& x);
  /// `dy` broadcasts.
  static void backward(const On& on, const weft::any_view& dx, const weft::any_const_view& x,
                       const weft::any_const_view& dy);
  static void mean(const On& on, const weft::any_view& result, const weft::any_const_view& y);
};
