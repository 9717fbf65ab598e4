// The built-in reducers. Each takes one input, whose type picks the accumulator.
#pragma once

#include <type_traits>
#include <weft/engine/accumulators.hpp>

namespace weft {

/// Accumulates in float, double, or a 64-bit integer that wraps. Over nothing it is 0.
struct sum {};
/// Accumulates as `sum` does. Over nothing it is 1.
struct prod {};
/// Integers accumulate in double. Over nothing it is NaN.
struct mean {};
/// Two outputs: the mean and the biased variance. Over nothing both are NaN.
struct moments {};
/// log(sum(exp(x))), without overflow. Over nothing it is minus infinity.
struct logsumexp {};
/// NaN if any element is. Over nothing it is an error.
struct min {};
/// NaN if any element is. Over nothing it is an error.
struct max {};
/// The row-major position, within the reduced axes, of the first NaN or else the first least element.
struct argmin {};
/// The row-major position, within the reduced axes, of the first NaN or else the first greatest element.
struct argmax {};

namespace detail {

template <class Reducer>
concept built_in_reducer = one_of<Reducer, sum, prod, mean, moments, logsumexp, min, max, argmin, argmax>;

/// These have no result over nothing.
template <class Reducer>
concept needs_elements = one_of<Reducer, min, max, argmin, argmax>;

/// These take each element's position as a second operand.
template <class Reducer>
concept needs_position = one_of<Reducer, argmin, argmax>;

/// The reducer that does the work of `Reducer` on values of type `Value`.
template <built_in_reducer Reducer, class Value>
constexpr auto accumulator_for() {
  using real = std::conditional_t<std::is_floating_point_v<Value>, Value, double>;
  using whole = std::conditional_t<std::is_signed_v<Value>, std::int64_t, std::uint64_t>;
  using total = std::conditional_t<std::is_floating_point_v<Value>, Value, whole>;
  if constexpr (std::is_same_v<Reducer, sum>) {
    return fold<total, plus, 0>{};
  } else if constexpr (std::is_same_v<Reducer, prod>) {
    return fold<total, multiplies, 1>{};
  } else if constexpr (std::is_same_v<Reducer, mean>) {
    return mean_of<real>{};
  } else if constexpr (std::is_same_v<Reducer, moments>) {
    return moments_of<real>{};
  } else if constexpr (std::is_same_v<Reducer, logsumexp>) {
    return logsumexp_of<real>{};
  } else if constexpr (needs_position<Reducer>) {
    return extreme_position<Value, std::is_same_v<Reducer, argmax>>{};
  } else {
    return extreme<Value, std::is_same_v<Reducer, max>>{};
  }
}

}  // namespace detail
}  // namespace weft
