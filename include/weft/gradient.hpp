// The backward of an elementwise op, from its forward functor.
#pragma once

#include <weft/engine/values/gradient_functor.hpp>
#include <weft/functors.hpp>

namespace weft {

/// A functor that takes `(dy, f's inputs...)`, and returns `dy` times the partial derivative of `f` by each of its
/// floating-point inputs: a struct with a member for each, or the value if there is one.
///
///     weft::map(on, weft::outs(da, weft::reduce_into(db)), weft::gradient(gated{}), dy, a, b);
///
/// `gradient<0, 2>(f)` picks inputs, which are numbered as `f` has them, and gives their members in that order.
///
/// `f` returns one number, and is a template in those inputs, since it is called on dual numbers. They have arithmetic,
/// comparisons and the usual functions of `<cmath>`, which `f` must call unqualified: `exp(x)`, not `std::exp(x)`.
/// Integers, bools and structs reach `f` as they are. At a kink the derivative is PyTorch's.
template <int... Picked, class F>
WEFT_HOST_DEVICE constexpr auto gradient(const F& f) {
  return detail::gradient_for<Picked...>(f);
}

}  // namespace weft
