#include <weft/gradient.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "square3.hpp"

namespace {

struct value {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return 3 * x * x;
  }
};

template <class F>
void for_dtype(weft::dtype type, const F& f) {
  weft::dispatch<__half, __nv_bfloat16, float, double>(type, f);
}

}  // namespace

template <class On>
void square3<On>::forward(const On& on, const weft::any_view& y, const weft::any_const_view& x) {
  for_dtype(x.dtype(), [&]<class T>() { weft::map(on, y.as<T>(), value{}, x.as<T>()); });
}

template <class On>
void square3<On>::backward(const On& on, const weft::any_view& dx, const weft::any_const_view& x,
                           const weft::any_const_view& dy) {
  for_dtype(x.dtype(), [&]<class T>() { weft::map(on, dx.as<T>(), weft::gradient(value{}), dy.as<T>(), x.as<T>()); });
}

template <class On>
void square3<On>::mean(const On& on, const weft::any_view& result, const weft::any_const_view& y) {
  for_dtype(y.dtype(), [&]<class T>() { weft::reduce(on, result.as<T>(), weft::mean{}, weft::all_axes, y.as<T>()); });
}

template struct square3<weft::gpu>;
template struct square3<weft::host>;
