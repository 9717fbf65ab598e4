// The map cases, as a user would write them.
#include <weft/map.cuh>

#include "functors.hpp"
#include "ops.hpp"

namespace bench {
namespace {

using bf16 = __nv_bfloat16;

template <class F, class Out, class A, class B>
void binary(const call& c) {
  weft::map(c.on, c.out<Out>(), F{}, c.in<A>(0), c.in<B>(1));
}

}  // namespace

op_table map_ops() {
  return {
      {"square3", [](const call& c) { weft::map(c.on, c.out<float>(), square3{}, c.in<float>()); }},
      {"square3_grad", binary<square3_grad, float, float, float>},
      {"add_f32", binary<weft::plus, float, float, float>},
      {"add_bf16", binary<weft::plus, bf16, bf16, bf16>},
      {"add_mixed", binary<weft::plus, float, bf16, float>},
      {"subtract_bf16", binary<weft::minus, bf16, bf16, bf16>},
      {"multiply_f32", binary<weft::multiplies, float, float, float>},
      {"multiply_bf16", binary<weft::multiplies, bf16, bf16, bf16>},
      {"copy_f16", [](const call& c) { weft::copy(c.on, c.out<__half>(), c.in<__half>()); }},
      {"copy_f32", [](const call& c) { weft::copy(c.on, c.out<float>(), c.in<float>()); }},
      {"double_f16", [](const call& c) { weft::map(c.on, c.out<__half>(), weft::multiplies{}, c.in<__half>(), 2.0F); }},
      {"image",
       [](const call& c) {
         weft::map(c.on, c.out<__half>(), normalize_pixel{}, c.in<std::uint8_t>(),
                   weft::along(1, c.in<float>(1).reshape({-1})), weft::along(1, c.in<float>(2).reshape({-1})));
       }},
      {"swiglu",
       [](const call& c) {
         const weft::view<bf16> x = c.in<bf16>();
         const std::int64_t half = x.extent(1) / 2;
         weft::map(c.on, c.out<bf16>(), swiglu{}, x.slice(1, 0, half), x.slice(1, half, 2 * half));
       }},
      {"agents",
       [](const call& c) {
         weft::map(c.on, c.out<float>(), add_ids{}, c.in<float>(), weft::index(0), weft::index(1));
       }},
  };
}

}  // namespace bench
