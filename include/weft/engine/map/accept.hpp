// The checks at compile time on the arguments of `map`.
#pragma once

#include <type_traits>
#include <weft/engine/core/accept.hpp>
#include <weft/executor.hpp>

namespace weft::detail {

/// Whether this is a map that can be compiled. If not, it gives the one compile error.
template <class On, class Out, class F, class... Inputs>
constexpr bool accept_map() {
  using plain = typename without_totals<Out>::type;
  if constexpr (!accept_operands<plain, Inputs...>()) {
    return false;
  } else if constexpr (adds_to_output<plain>) {
    static_assert(!adds_to_output<plain>, "weft::map: add_to is for reductions; pass the output as an input too");
    return false;
  } else if constexpr ((std::is_same_v<Inputs, position_operand> || ...)) {
    static_assert(!(std::is_same_v<Inputs, position_operand> || ...), "weft::map: reduced_index is for reductions");
    return false;
  } else if constexpr (device_lambda<F, value_of<Inputs>...>) {
    static_assert(std::is_same_v<On, gpu>, "weft::map: a __device__ lambda cannot run on the host executor");
    return std::is_same_v<On, gpu>;
  } else if constexpr (std::is_pointer_v<std::decay_t<F>> && std::is_same_v<On, gpu>) {
    static_assert(!std::is_same_v<On, gpu>, "weft::map: the GPU cannot call a function pointer; pass a functor");
    return false;
  } else if constexpr (!std::is_invocable_v<const F&, value_of<Inputs>...>) {
    static_assert(std::is_invocable_v<const F&, value_of<Inputs>...>,
                  "weft::map: the functor must be callable, as const, with one value for each input");
    return false;
  } else {
    constexpr bool has_result = !std::is_void_v<std::invoke_result_t<const F&, value_of<Inputs>...>>;
    static_assert(has_result, "weft::map: the functor must return the output's element");
    return has_result;
  }
}

}  // namespace weft::detail
