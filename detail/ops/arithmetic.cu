// Arithmetic on run-time dtypes.
#include <weft/map.cuh>

#include "typed.hpp"

namespace weft::detail {

/// A choice that costs an element little is a member, not another kernel.
struct quick_arithmetic {
  arithmetic kind;

  template <class T>
  WEFT_HOST_DEVICE auto operator()(T a, T b) const {
    if (kind == arithmetic::multiply) return multiplies{}(a, b);
    return kind == arithmetic::add ? plus{}(a, b) : minus{}(a, b);
  }
};

template <class On>
std::size_t run_op(const On& on, const request& wanted, const arithmetic_args& args) {
  return any_types::dispatch(args.a.dtype(), [&]<class T>() {
    const auto run = [&](const auto& f) {
      return call_map(on, wanted, outs(args.output.as<T>()), f, args.a.as<T>(), args.b.as<T>());
    };
    return args.kind == arithmetic::divide ? run(divides{}) : run(quick_arithmetic{args.kind});
  });
}

template <class On>
std::size_t run_op(const On& on, const request& wanted, const relu_args& args) {
  return any_types::dispatch(args.input.dtype(), [&]<class T>() {
    return call_map(on, wanted, outs(args.output.as<T>()), relu{}, args.input.as<T>());
  });
}

WEFT_DETAIL_INSTANTIATE_OP(arithmetic_args);
WEFT_DETAIL_INSTANTIATE_OP(relu_args);

}  // namespace weft::detail
