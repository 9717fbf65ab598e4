// Sums and means of run-time dtypes.
#include <weft/reduce.cuh>

#include "typed.hpp"

namespace weft::detail {

template <class Real>
struct sum_or_mean : running_total<Real, plus, 0> {
  bool is_mean;

  [[nodiscard]] WEFT_HOST_DEVICE Real finish(Real total, std::int64_t count) const {
    return is_mean ? total / static_cast<Real>(count) : total;
  }
};

template <class On>
std::size_t run_op(const On& on, const request& wanted, const total_args& args) {
  return scratch_to_provide(any_types::dispatch(args.input.dtype(), [&]<class T>() {
    const auto run = [&](const auto& out, const auto& reducer) {
      return call_reduce(on, wanted, outs(out), reducer, args.reduced, args.input.as<T>());
    };
    if constexpr (std::is_integral_v<T>) {
      return run(args.output.as<std::int64_t>(), running_total<std::int64_t, plus, 0>{});
    } else {
      return run(args.output.as<T>(), sum_or_mean<widened<T>>{{}, args.is_mean});
    }
  }));
}

WEFT_DETAIL_INSTANTIATE_OP(total_args);

}  // namespace weft::detail
