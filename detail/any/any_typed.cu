// The functors of the ops on run-time dtypes. A choice that costs an element little is a member, not another kernel.
#include <weft/reduce.cuh>

#include "map_to.cuh"
#include "typed.hpp"

#ifndef WEFT_DETAIL_ELEMENT
#define WEFT_DETAIL_ELEMENT __half
#endif

namespace weft::detail {

struct quick_arithmetic {
  arithmetic kind;

  template <class T>
  WEFT_HOST_DEVICE auto operator()(T a, T b) const {
    if (kind == arithmetic::multiply) return multiplies{}(a, b);
    return kind == arithmetic::add ? plus{}(a, b) : minus{}(a, b);
  }
};

template <class Real>
struct sum_or_mean : fold<Real, plus, 0> {
  bool is_mean;

  [[nodiscard]] WEFT_HOST_DEVICE Real finish(Real total, std::int64_t count) const {
    return is_mean ? total / static_cast<Real>(count) : total;
  }
};

template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const arithmetic_args& args, purpose aim) {
  const auto run = [&](const auto& f) {
    return map_to(aim, on, op, args.output.template as<T>(), f, args.a.template as<T>(), args.b.template as<T>());
  };
  return args.kind == arithmetic::divide ? run(divides{}) : run(quick_arithmetic{args.kind});
}

template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const relu_args& args, purpose aim) {
  return map_to(aim, on, op, args.output.template as<T>(), relu{}, args.input.template as<T>());
}

template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const copy_args& args, purpose aim) {
  return any_types::dispatch(args.output.dtype(), [&]<class To>() {
    if constexpr (std::is_same_v<To, T>) {
      return copy_bits(on, op, args, aim);
    } else {
      return map_to(aim, on, op, args.output.template as<To>(), unchanged{}, args.input.template as<T>());
    }
  });
}

template <class T, class On>
std::size_t perform_typed(const On& on, const char* op, const total_args& args, purpose aim) {
  const auto finish = [&](const auto&... parts) {
    if (aim == purpose::run) run_planned<On>{on}(parts...);
    return measure_planned{}(parts...);
  };
  const auto run = [&](const auto& out, const auto& reducer) {
    return with_planned<sum>(on, op, checks_for(aim), finish, as_outputs(out), reducer, args.reduced,
                             args.input.template as<T>());
  };
  if constexpr (std::is_integral_v<T>) {
    return run(args.output.template as<std::int64_t>(), fold<std::int64_t, plus, 0>{});
  } else {
    return run(args.output.template as<T>(), sum_or_mean<widened<T>>{{}, args.is_mean});
  }
}

#define WEFT_DETAIL_INSTANTIATE_ANY(Args)                                                                 \
  template std::size_t perform_typed<WEFT_DETAIL_ELEMENT>(const gpu&, const char*, const Args&, purpose); \
  template std::size_t perform_typed<WEFT_DETAIL_ELEMENT>(const host&, const char*, const Args&, purpose)

WEFT_DETAIL_INSTANTIATE_ANY(arithmetic_args);
WEFT_DETAIL_INSTANTIATE_ANY(relu_args);
WEFT_DETAIL_INSTANTIATE_ANY(copy_args);
WEFT_DETAIL_INSTANTIATE_ANY(total_args);

}  // namespace weft::detail
