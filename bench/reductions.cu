// The reduction cases, as a user would write them.
#include <weft/reduce.cuh>

#include "functors.hpp"
#include "ops.hpp"

namespace bench {
namespace {

using bf16 = __nv_bfloat16;

template <class Reducer, class In, class Out = In>
void built_in(const call& c) {
  weft::reduce(c.on, c.out<Out>(), Reducer{}, c.axes, c.in<In>());
}

}  // namespace

op_table reduction_ops() {
  return {
      {"mean_f32", built_in<weft::mean, float>},
      {"sum_f32", built_in<weft::sum, float>},
      {"sum_f16", built_in<weft::sum, __half>},
      {"sum_bf16", built_in<weft::sum, bf16>},
      {"argmax_f32", built_in<weft::argmax, float, std::int64_t>},
      {"argmax_bf16", built_in<weft::argmax, bf16, std::int64_t>},
      {"var_mean_bf16",
       [](const call& c) {
         weft::reduce(c.on, weft::outs(c.out<bf16>(1), c.out<bf16>(0)), weft::moments{}, c.axes, c.in<bf16>());
       }},
      {"squared_error",
       [](const call& c) {
         weft::reduce(c.on, c.out<float>(), squared_error{}, c.axes, c.in<float>(0), c.in<float>(1));
       }},
  };
}

}  // namespace bench
