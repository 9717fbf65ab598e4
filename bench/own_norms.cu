// The norms that a user writes.
#include "../examples/rms_backward.cuh"
#include "ops.hpp"

namespace bench {

op_table own_norm_ops() {
  using bf16 = __nv_bfloat16;
  return {{"own_rms_norm_backward", [](const call& c) {
             rms::backward(c.on, c.out<bf16>(0), c.out<bf16>(1), c.in<bf16>(5), c.in<bf16>(0), c.in<bf16>(1),
                           c.in<float>(4));
           }}};
}

}  // namespace bench
