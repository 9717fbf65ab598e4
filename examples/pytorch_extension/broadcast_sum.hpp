// out[i, j] = a[i, j] + b[j], and b's gradient. Kernels are kept apart from PyTorch's headers, which nvcc is slow on.
#pragma once

#include <weft/executor.hpp>
#include <weft/view.hpp>

template <class On>
struct broadcast_sum {
  static void forward(const On& on, const weft::any_view& out, const weft::any_const_view& a,
                      const weft::any_const_view& b);
  static void backward(const On& on, const weft::any_view& grad_b, const weft::any_const_view& grad_out);
};
