// Copies between run-time dtypes.
#include <weft/map.cuh>

#include "../support/dtypes.hpp"
#include "typed.hpp"

namespace weft::detail {

template <class On>
std::size_t run_op(const On& on, const request& wanted, const copy_args& args) {
  if (args.input.dtype() == args.output.dtype()) {  // Then only the elements' size matters.
    const std::int64_t size = size_of(args.input.dtype());
    if (size == 1) return copy_bits<1, 1>(on, wanted, args.output, args.input);
    if (size == 2) return copy_bits<2, 2>(on, wanted, args.output, args.input);
    if (size == 4) return copy_bits<4, 4>(on, wanted, args.output, args.input);
    return copy_bits<8, 8>(on, wanted, args.output, args.input);
  }
  return any_types::dispatch(args.input.dtype(), [&]<class From>() {
    return any_types::dispatch(args.output.dtype(), [&]<class To>() {
      return call_copy(on, wanted, args.output.as<To>(), args.input.as<From>());
    });
  });
}

WEFT_DETAIL_INSTANTIATE_OP(copy_args);

}  // namespace weft::detail
