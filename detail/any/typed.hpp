// The same ops for one element type, which is the input's, once the dtypes are checked.
#pragma once

#include "ops.hpp"

namespace weft::detail {

template <class... Ts>
struct type_list {
  static bool has(dtype type) { return ((type == dtype_of<Ts>) || ...); }

  template <class F>
  static decltype(auto) dispatch(dtype type, F f) {
    return weft::dispatch<Ts...>(type, f);
  }
};

/// The build compiles any_typed.cu for each.
using any_types = type_list<__half, __nv_bfloat16, float, double, std::int32_t, std::int64_t, std::uint8_t>;

template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const arithmetic_args& args, purpose aim);
template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const relu_args& args, purpose aim);
template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const copy_args& args, purpose aim);
template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const total_args& args, purpose aim);

/// A copy between views of one dtype.
template <class On>
std::size_t copy_bits(const On& on, const char* op, const copy_args& args, purpose aim);

}  // namespace weft::detail
