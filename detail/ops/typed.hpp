// The same ops once their dtypes are checked.
#pragma once

#include "ops.hpp"

namespace weft::detail {

template <class... Ts>
struct dtype_choice {
  static bool has(dtype type) { return ((type == dtype_of<Ts>) || ...); }

  template <class F>
  static decltype(auto) dispatch(dtype type, F f) {
    return weft::dispatch<Ts...>(type, f);
  }
};

using any_types = dtype_choice<__half, __nv_bfloat16, float, double, std::int32_t, std::int64_t, std::uint8_t>;

template <class On>
std::size_t run_op(const On& on, const request& wanted, const arithmetic_args& args);
template <class On>
std::size_t run_op(const On& on, const request& wanted, const relu_args& args);
template <class On>
std::size_t run_op(const On& on, const request& wanted, const copy_args& args);
template <class On>
std::size_t run_op(const On& on, const request& wanted, const total_args& args);

}  // namespace weft::detail

#define WEFT_DETAIL_INSTANTIATE_OP(Args)                                \
  template std::size_t run_op(const gpu&, const request&, const Args&); \
  template std::size_t run_op(const host&, const request&, const Args&)
