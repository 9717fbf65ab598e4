// From the reducer that a caller names to the accumulator that the engine runs.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/engine/core/accumulators.hpp>
#include <weft/engine/core/complex.hpp>
#include <weft/engine/core/fronted.hpp>
#include <weft/reducers.hpp>

namespace weft::detail {

template <class Reducer>
concept built_in_reducer =
    one_of<Reducer, sum, prod, mean, moments, logsumexp, softmax_terms, min, max, absmax, argmin, argmax>;

/// Whether a built-in reducer takes values of this type.
template <class Reducer, class Value>
concept takes_value = std::is_arithmetic_v<Value> || (one_of<Reducer, sum, mean> && complex_number<Value>);

/// These have no result over nothing.
template <class Reducer>
inline constexpr bool needs_elements = one_of<Reducer, min, max, argmin, argmax>;
template <class F, class Reducer>
inline constexpr bool needs_elements<mapped_reducer<F, Reducer>> = needs_elements<Reducer>;

/// These take each element's position, before the other operands.
template <class Reducer>
inline constexpr bool needs_position = one_of<Reducer, argmin, argmax>;
template <class F, class Reducer>
inline constexpr bool needs_position<mapped_reducer<F, Reducer>> = needs_position<Reducer>;

template <built_in_reducer Reducer, class Value>
constexpr auto built_in_accumulator() {
  using real = std::conditional_t<std::is_floating_point_v<Value>, Value, double>;
  using whole = std::conditional_t<std::is_signed_v<Value>, std::int64_t, std::uint64_t>;
  using total = std::conditional_t<std::is_floating_point_v<Value>, Value, whole>;
  if constexpr (complex_number<Value>) {
    return complex_total<Value, std::is_same_v<Reducer, mean>>{};
  } else if constexpr (std::is_same_v<Reducer, sum>) {
    return running_total<total, plus, 0>{};
  } else if constexpr (std::is_same_v<Reducer, prod>) {
    return running_total<total, multiplies, 1>{};
  } else if constexpr (std::is_same_v<Reducer, mean>) {
    return mean_of<real>{};
  } else if constexpr (std::is_same_v<Reducer, moments>) {
    return moments_of<real>{};
  } else if constexpr (std::is_same_v<Reducer, logsumexp>) {
    return logsumexp_of<real>{};
  } else if constexpr (std::is_same_v<Reducer, softmax_terms>) {
    return softmax_terms_of<real>{};
  } else if constexpr (std::is_same_v<Reducer, absmax>) {
    return greatest_magnitude<Value>{};
  } else if constexpr (needs_position<Reducer>) {
    return extreme_position<Value, std::is_same_v<Reducer, argmax>>{};
  } else {
    return extreme<Value, std::is_same_v<Reducer, max>>{};
  }
}

/// The type of the values that `f` gives the reducer behind it.
template <class F, class... Values>
using mapped_value = widened<std::decay_t<std::invoke_result_t<const F&, Values...>>>;

/// The reducer that the engines run for `reducer`, on inputs of these types.
template <class... Values, class Reducer>
auto accumulator_for([[maybe_unused]] const Reducer& reducer) {
  if constexpr (built_in_reducer<Reducer>) {
    return built_in_accumulator<Reducer, Values...>();
  } else {
    return reducer;
  }
}

template <class... Values, class F, class Reducer>
auto accumulator_for(const mapped_reducer<F, Reducer>& mapped) {
  auto inner = accumulator_for<mapped_value<F, Values...>>(mapped.reducer);
  if constexpr (needs_position<Reducer>) {
    return fronted<F, decltype(inner), output_list<>, split_position>{{}, mapped.f, inner};
  } else {
    return fronted<F, decltype(inner), output_list<>>{{}, mapped.f, inner};
  }
}

}  // namespace weft::detail
