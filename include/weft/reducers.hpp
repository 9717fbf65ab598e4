// The built-in reducers, and `mapped`. A built-in reducer takes one input, whose type picks the accumulator.
#pragma once

#include <weft/engine/values/operand_types.hpp>
#include <weft/functors.hpp>

namespace weft {

/// Accumulates in float, double, or a 64-bit integer that wraps. Over nothing it is 0. It also takes complex numbers
/// of float or double: `std::complex`, types modelled on it, and those of cuComplex.h.
struct sum {};
/// Accumulates real numbers as `sum` does. Over nothing it is 1.
struct prod {};
/// Integers accumulate in double, and complex numbers as in `sum`. Over nothing it is NaN.
struct mean {};
/// Two outputs: the mean and the biased variance. Over nothing both are NaN.
struct moments {};
/// log(sum(exp(x))), without overflow. Over nothing it is minus infinity. For a softmax use `softmax_terms`:
/// far from 0 the sum's logarithm is lost in the rounding of this one number.
struct logsumexp {};
/// Two outputs: `peak`, the greatest element, and `total`, the sum of exp(x - peak). Softmax is exp(x - peak) / total,
/// which keeps its precision however far the elements are from 0. `total` converts to the type of `peak`, and dividing
/// by it costs one multiplication. It is NaN if any element is NaN or infinity. Over nothing, or over only minus
/// infinities, they are minus infinity and 0.
struct softmax_terms {};
/// NaN if any element is. Over nothing it is an error.
struct min {};
/// NaN if any element is. Over nothing it is an error.
struct max {};
/// The greatest magnitude, or NaN if any element is. Over nothing it is 0.
struct absmax {};
/// The row-major position, within the reduced axes, of the first NaN or else the first least element.
struct argmin {};
/// The row-major position, within the reduced axes, of the first NaN or else the first greatest element.
struct argmax {};

/// A reducer that gives `reducer` the values `f(inputs...)`. `f` is a named functor or a `__host__ __device__` lambda.
///
///     weft::reduce(on, loss, weft::mapped(squared_difference{}, weft::mean{}), weft::all_axes, a, b);
template <class F, class Reducer>
detail::mapped_reducer<F, Reducer> mapped(const F& f, const Reducer& reducer) {
  return {f, reducer};
}

}  // namespace weft
