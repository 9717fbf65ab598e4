// Splits each typed argument in two: an erased operand for the planner, and a source that tells a kernel its type.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <weft/engine/core/bits.hpp>
#include <weft/engine/core/operand.hpp>
#include <weft/engine/core/results.hpp>
#include <weft/engine/core/sources.hpp>
#include <weft/operands.hpp>

namespace weft::detail {

/// The position that `argmin` and `argmax` need, which is not among the caller's inputs.
struct ordinal_operand {};

template <class T>
operand erase_memory(operand_kind kind, const void* data, const layout& own, std::int64_t axis = 0) {
  return memory_operand(kind, data, own, sizeof(T), alignof(T), axis);
}

template <class Real>
operand erase_converted(operand_kind kind, const void* data, const layout& own, dtype type, std::int64_t axis = 0) {
  const std::int64_t size = converted_size(type, dtype_of<Real>);
  return memory_operand(kind, data, own, size, size, axis);
}

template <class Scalar>
struct input_traits {
  using element = Scalar;
  static operand erase(const Scalar& /*unused*/) { return computed_operand(operand_kind::scalar); }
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
    return erase_memory<T>(operand_kind::along, in.vector.data(), layout_of(in.vector), in.axis);
  }
  static cached<T> source(const along_operand<T>& /*unused*/) { return {}; }
};

template <>
struct input_traits<index_operand> {
  using element = std::int64_t;
  static operand erase(index_operand in) { return computed_operand(operand_kind::coordinate, in.axis); }
  static coordinate source(index_operand /*unused*/) { return {}; }
};

template <operand_kind Kind, class Source = counted>
struct position_traits {
  using element = typename Source::value;
  static operand erase(auto /*unused*/) { return computed_operand(Kind); }
  static Source source(auto /*unused*/) { return {}; }
};

template <>
struct input_traits<flat_index_operand> : position_traits<operand_kind::flat> {};

template <>
struct input_traits<position_operand> : position_traits<operand_kind::position> {};

template <>
struct input_traits<ordinal_operand> : position_traits<operand_kind::ordinal, ordinal> {};

template <class T, std::size_t Count>
struct input_traits<constants_operand<T, Count>> {
  using element = T;
  static operand erase(const constants_operand<T, Count>& in) { return constants_along(in.axis, Count); }
  static tabled<T, Count> source(const constants_operand<T, Count>& in) {
    struct whole {  // nvcc 13.0 crashes on a cast from a bare array in a function that the GPU may call.
      unsigned char bytes[sizeof(in.values)];
    } all;
    std::memcpy(&all, static_cast<const void*>(in.values), sizeof all);
    return bits_as<tabled<T, Count>>(all);
  }
};

template <class Real>
struct input_traits<converted_operand<Real>> {
  using element = Real;
  static operand erase(const converted_operand<Real>& in) {
    if (!in.from) return computed_operand(operand_kind::scalar);
    return erase_converted<Real>(in.laid_along ? operand_kind::along : operand_kind::lookup, in.from.data(),
                                 layout_of(in.from), in.from.dtype(), in.axis);
  }
  static converted<Real> source(const converted_operand<Real>& in) {
    return {in.from.dtype(), in.from.has_value(), in.if_absent};
  }
};

template <class Source>
struct input_traits<bits_operand<Source>> {
  using element = typename Source::value;
  static operand erase(const bits_operand<Source>& in) {
    if (in.numbers.shape.size() == 0) return computed_operand(operand_kind::scalar);
    return memory_operand(operand_kind::bits, nullptr, in.numbers, 1, 1);
  }
  static Source source(const bits_operand<Source>& in) { return in.source; }
};

template <class Input>
struct input_traits<steady_operand<Input>> {
  using element = typename input_traits<Input>::element;
  static operand erase(const steady_operand<Input>& in) {
    operand result = input_traits<Input>::erase(in.input);
    if (result.kind == operand_kind::tensor) result.kind = operand_kind::lookup;
    result.role = operand_role::per_group;
    return result;
  }
  static auto source(const steady_operand<Input>& in) {
    using inner = decltype(input_traits<Input>::source(in.input));
    return steady<inner>{input_traits<Input>::source(in.input)};
  }
};

/// The type in which a functor receives this argument.
template <class Input>
using value_of = widened<typename input_traits<Input>::element>;

template <class Output>
operand erase_output(const output_view& one) {
  if constexpr (is_converting<Output>) {
    return one.present ? erase_converted<stored<Output>>(operand_kind::tensor, one.data, one.own, one.type)
                       : computed_operand(operand_kind::scalar);
  } else {
    return erase_memory<stored<Output>>(operand_kind::tensor, one.data, one.own);
  }
}

/// The outputs, then the inputs.
template <class... Ts, class... Inputs>
std::array<operand, sizeof...(Ts) + sizeof...(Inputs)> erase_all([[maybe_unused]] const outputs<Ts...>& out,
                                                                 const Inputs&... inputs) {
  static_assert(sizeof...(Ts) + sizeof...(Inputs) <= max_operands, "weft: an op has too many inputs for one kernel");
  [[maybe_unused]] int next = 0;  // The elements of a braced list are evaluated in order.
  return {erase_output<Ts>(out.views[next++])..., input_traits<Inputs>::erase(inputs)...};
}

template <class... Inputs>
auto list_inputs(const Inputs&... inputs) {
  return list_sources(input_traits<Inputs>::source(inputs)...);
}

}  // namespace weft::detail
