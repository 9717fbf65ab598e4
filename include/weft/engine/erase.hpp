// Splits each typed argument in two: an erased operand for the planner, and a source that tells a kernel its type.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/engine/convert.hpp>
#include <weft/engine/problem.hpp>
#include <weft/operands.hpp>

namespace weft::detail {

/// A view. Its loads are issued ahead of the arithmetic.
template <class T>
struct streamed {
  using value = widened<T>;
};

/// An `along` vector. It stays in cache, so it is loaded when needed, which saves registers.
template <class T>
struct cached {
  using value = widened<T>;
};

/// An `index` or a position: computed, not loaded.
struct counted {
  using value = std::int64_t;
};

template <class T>
struct constant {
  using value = T;
  T held;
};

/// Each element's row-major position within the reduced axes.
struct position_operand {};

template <class T>
operand erase_memory(operand_kind kind, const void* data, const layout& own) {
  return {.kind = kind, .data = data, .element_size = sizeof(T), .alignment = alignof(T), .own = own};
}

template <class Scalar>
struct input_traits {
  using element = Scalar;
  static operand erase(const Scalar& /*unused*/) { return {}; }
  static constant<widened<Scalar>> source(const Scalar& scalar) { return {widen(scalar)}; }
};

template <class T>
struct input_traits<view<T>> {
  using element = std::remove_const_t<T>;
  static operand erase(const view<T>& in) { return erase_memory<T>(operand_kind::tensor, in.data(), layout_of(in)); }
  static streamed<element> source(const view<T>& /*unused*/) { return {}; }
};

template <class T>
struct input_traits<along_operand<T>> {
  using element = T;
  static operand erase(const along_operand<T>& in) {
    operand result = erase_memory<T>(operand_kind::along, in.vector.data(), layout_of(in.vector));
    result.axis = in.axis;
    return result;
  }
  static cached<T> source(const along_operand<T>& /*unused*/) { return {}; }
};

template <>
struct input_traits<index_operand> {
  using element = std::int64_t;
  static operand erase(index_operand in) { return {.kind = operand_kind::coordinate, .axis = in.axis}; }
  static counted source(index_operand /*unused*/) { return {}; }
};

template <>
struct input_traits<position_operand> {
  using element = std::int64_t;
  static operand erase(position_operand /*unused*/) { return {.kind = operand_kind::position}; }
  static counted source(position_operand /*unused*/) { return {}; }
};

/// The type in which a functor receives this argument.
template <class Input>
using value_of = widened<typename input_traits<Input>::element>;

template <class Input>
concept valid_input = std::is_trivially_copyable_v<typename input_traits<Input>::element> && !std::is_array_v<Input> &&
                      !one_of<Input, any_view, any_const_view>;

template <class Out>
inline constexpr bool valid_output = false;
template <class T>
inline constexpr bool valid_output<view<T>> = !std::is_const_v<T> && std::is_trivially_copyable_v<T>;
template <class... Ts>
inline constexpr bool valid_output<outputs<Ts...>> = (valid_output<view<Ts>> && ...);

/// Whether the arguments are of the right kinds. If not, it gives the one compile error.
template <class Out, class... Inputs>
constexpr bool accept_operands() {
  if constexpr (!valid_output<Out>) {
    static_assert(valid_output<Out>,
                  "weft: an output must be a view<T> of non-const, trivially copyable elements, or outs() of such");
    return false;
  } else {
    static_assert((valid_input<Inputs> && ...),
                  "weft: an input must be a view<T>, along(), index() or a scalar, with trivially copyable elements; "
                  "convert an any_view with as<T>()");
    return (valid_input<Inputs> && ...);
  }
}

template <class T>
outputs<T> as_outputs(const view<T>& out) {
  return outs(out);
}

template <class... Ts>
const outputs<Ts...>& as_outputs(const outputs<Ts...>& out) {
  return out;  // NOLINT(bugprone-return-const-ref-from-parameter): the argument outlives the op
}

/// The outputs, then the inputs.
template <class... Ts, class... Inputs>
std::array<operand, sizeof...(Ts) + sizeof...(Inputs)> erase_all(const outputs<Ts...>& out, const Inputs&... inputs) {
  const auto erase_output = []<class T>(std::type_identity<T>, const output_view& one) {
    return erase_memory<T>(operand_kind::tensor, one.data, one.own);
  };
  int next = 0;  // The elements of a braced list are evaluated in order.
  return {erase_output(std::type_identity<Ts>{}, out.views[next++])..., input_traits<Inputs>::erase(inputs)...};
}

/// A source, with the place of its operand among the inputs.
template <class Source, int Index>
struct input_slot {
  using value = typename Source::value;
  static constexpr int index = Index;
  Source source;
};

template <int Index, class Source>
input_slot<Source, Index> slot_at(const Source& source) {
  return {source};
}

template <class F, int... Indices, class... Inputs>
decltype(auto) with_slots_at(const F& f, std::integer_sequence<int, Indices...> /*places*/, const Inputs&... inputs) {
  return f(slot_at<Indices>(input_traits<Inputs>::source(inputs))...);
}

/// Returns `f(slots...)`, with an `input_slot` for each input.
template <class F, class... Inputs>
decltype(auto) with_slots(const F& f, const Inputs&... inputs) {
  return with_slots_at(f, std::make_integer_sequence<int, sizeof...(Inputs)>{}, inputs...);
}

/// The bytes of one element that a slot loads ahead of the arithmetic, and in all.
template <class Slot>
inline constexpr int streamed_bytes = 0;
template <class T, int Index>
inline constexpr int streamed_bytes<input_slot<streamed<T>, Index>> = sizeof(T);

template <class Slot>
inline constexpr int loaded_bytes = streamed_bytes<Slot>;
template <class T, int Index>
inline constexpr int loaded_bytes<input_slot<cached<T>, Index>> = sizeof(T);

}  // namespace weft::detail
