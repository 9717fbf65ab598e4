#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "broadcast_sum.hpp"

template <class On>
void broadcast_sum<On>::forward(const On& on, const weft::any_view& out, const weft::any_const_view& a,
                                const weft::any_const_view& b) {
  weft::dispatch<__half, __nv_bfloat16, float, double>(
      a.dtype(), [&]<class T>() { weft::map(on, out.as<T>(), weft::plus{}, a.as<T>(), b.as<T>()); });
}

template <class On>
void broadcast_sum<On>::backward(const On& on, const weft::any_view& grad_b, const weft::any_const_view& grad_out) {
  weft::dispatch<__half, __nv_bfloat16, float, double>(grad_out.dtype(), [&]<class T>() {
    weft::reduce(on, grad_b.as<T>(), weft::sum{}, weft::axes{0}, grad_out.as<T>());
  });
}

template struct broadcast_sum<weft::gpu>;
template struct broadcast_sum<weft::host>;
