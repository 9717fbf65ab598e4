// The built-in reducers, and `mapped`. A built-in reducer takes one input, whose type picks the accumulator.
#pragma once

#include <type_traits>
#include <weft/engine/accumulators.hpp>
#include <weft/engine/fronted.hpp>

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
/// The greatest magnitude, or NaN if any element is. Over nothing it is 0.
struct absmax {};
/// The row-major position, within the reduced axes, of the first NaN or else the first least element.
struct argmin {};
/// The row-major position, within the reduced axes, of the first NaN or else the first greatest element.
struct argmax {};

namespace detail {

template <class Reducer>
concept built_in_reducer = one_of<Reducer, sum, prod, mean, moments, logsumexp, min, max, absmax, argmin, argmax>;

/// `Store` lists the per-element outputs that `f` also has results for.
template <class F, class Reducer, class Store = store_result<>>
struct mapped_reducer {
  F f;
  Reducer reducer;
};

/// These have no result over nothing.
template <class Reducer>
inline constexpr bool needs_elements = one_of<Reducer, min, max, argmin, argmax>;
template <class F, class Reducer, class Store>
inline constexpr bool needs_elements<mapped_reducer<F, Reducer, Store>> = needs_elements<Reducer>;

/// These take each element's position, before the other operands.
template <class Reducer>
inline constexpr bool needs_position = one_of<Reducer, argmin, argmax>;
template <class F, class Reducer, class Store>
inline constexpr bool needs_position<mapped_reducer<F, Reducer, Store>> = needs_position<Reducer>;

template <built_in_reducer Reducer, class Value>
constexpr auto built_in_accumulator() {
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
  } else if constexpr (std::is_same_v<Reducer, absmax>) {
    return greatest_magnitude<Value>{};
  } else if constexpr (needs_position<Reducer>) {
    return extreme_position<Value, std::is_same_v<Reducer, argmax>>{};
  } else {
    return extreme<Value, std::is_same_v<Reducer, max>>{};
  }
}

/// The type of the values that `f` gives the reducer behind it.
template <class F, int Outputs, class... Values>
using mapped_value = decltype(reduced_part<Outputs>(instance_of<std::invoke_result_t<const F&, Values...>>()));

/// The reducer that the engines run for `reducer`, on inputs of these types.
template <class... Values, class Reducer>
auto accumulator_for([[maybe_unused]] const Reducer& reducer) {
  if constexpr (built_in_reducer<Reducer>) {
    return built_in_accumulator<Reducer, Values...>();
  } else {
    return reducer;
  }
}

template <class... Values, class F, class Reducer, class... Outputs>
auto accumulator_for(const mapped_reducer<F, Reducer, store_result<Outputs...>>& mapped) {
  auto inner = accumulator_for<mapped_value<F, sizeof...(Outputs), Values...>>(mapped.reducer);
  if constexpr (needs_position<Reducer>) {
    return fronted<F, decltype(inner), store_result<Outputs...>, split_position>{{}, mapped.f, inner};
  } else {
    return fronted<F, decltype(inner), store_result<Outputs...>>{{}, mapped.f, inner};
  }
}

}  // namespace detail

/// A reducer that gives `reducer` the values `f(inputs...)`. `f` is a named functor, or on the host any lambda.
///
///     weft::reduce(on, loss, weft::mapped(squared_difference{}, weft::mean{}), weft::all_axes, a, b);
template <class F, class Reducer>
detail::mapped_reducer<F, Reducer> mapped(const F& f, const Reducer& reducer) {
  return {f, reducer};
}

}  // namespace weft
