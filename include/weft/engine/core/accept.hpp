// The checks at compile time on the kinds of an op's arguments.
#pragma once

#include <type_traits>
#include <weft/engine/core/erase.hpp>

namespace weft::detail {

template <class Input>
concept valid_input = plain_bytes<typename input_traits<Input>::element> && !std::is_array_v<Input> &&
                      !one_of<Input, any_view, any_const_view>;

template <class F, class... Values>
inline constexpr bool device_lambda =
#ifndef __NVCC__  // Clang has no such test, but it hides these lambdas' calls from the host.
    !std::is_invocable_v<const F&, Values...>;
#elif defined(__CUDACC_EXTENDED_LAMBDA__)
    __nv_is_extended_device_lambda_closure_type(F);
#else
    false;
#endif

template <class Out>
inline constexpr bool valid_output = false;
template <class T>
inline constexpr bool valid_output<view<T>> = !std::is_const_v<T> && plain_bytes<T>;
template <class... Ts>
inline constexpr bool valid_output<outputs<Ts...>> = (valid_output<view<stored<Ts>>> && ...);

template <class Out>
inline constexpr bool converts_output = false;
template <class... Ts>
inline constexpr bool converts_output<outputs<Ts...>> = (is_converting<Ts> || ...);

template <class Out>
inline constexpr bool adds_to_output = false;
template <class... Ts>
inline constexpr bool adds_to_output<outputs<Ts...>> = (std::is_same_v<Ts, adding<stored<Ts>>> || ...);

template <class... Plain>
outputs<typename is_plain<Plain>::element...> plain_outputs(type_list<Plain...>);

/// An op's outputs as the checks see them where `reduce_into` is allowed, which checks its own.
template <class Out>
struct without_totals : std::type_identity<Out> {};
template <class Reducer, class... Ts>
struct without_totals<reducing_output<Reducer, Ts...>> : std::type_identity<outputs<>> {};
template <class... Placed>
struct without_totals<mixed_outputs<Placed...>>
    : std::type_identity<decltype(plain_outputs(typename mixed_outputs<Placed...>::plain{}))> {};

template <class Input>
inline constexpr bool is_steady_operand = false;
template <class Input>
inline constexpr bool is_steady_operand<steady_operand<Input>> = true;

/// An input as the checks see it where `per_group(input)` is allowed.
template <class Input>
struct without_steady : std::type_identity<Input> {};
template <class Input>
struct without_steady<steady_operand<Input>> : std::type_identity<Input> {};

/// Whether the arguments are of the right kinds. If not, it gives the one compile error.
template <class Out, class... Inputs>
constexpr bool accept_operands() {
  if constexpr (!valid_output<Out>) {
    static_assert(valid_output<Out>,
                  "weft: an output must be a view<T> of non-const, trivially copyable elements, or outs() of such");
    return false;
  } else if constexpr (converts_output<Out>) {
    static_assert(!converts_output<Out>, "weft: write_as is for the per-group outputs of normalize");
    return false;
  } else if constexpr ((is_steady_operand<Inputs> || ...)) {
    static_assert(!(is_steady_operand<Inputs> || ...), "weft: per_group(input) is for the inputs of summarize");
    return false;
  } else {
    static_assert((valid_input<Inputs> && ...),
                  "weft: an input must be a view<T>, along(), index() or a scalar, with trivially copyable elements; "
                  "convert an any_view with as<T>()");
    return (valid_input<Inputs> && ...);
  }
}

}  // namespace weft::detail
