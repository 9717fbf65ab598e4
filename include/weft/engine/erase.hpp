// Splits each typed argument in two: an erased operand for the planner, and a source that tells a kernel its type.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <weft/engine/convert.hpp>
#include <weft/engine/problem.hpp>
#include <weft/engine/results.hpp>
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

/// Constants along an axis. Its "address" is a place in the list.
template <class T, std::size_t Count>
struct tabled {
  using value = widened<T>;
  T values[Count];

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t place) const {
    T chosen = values[0];
    WEFT_DETAIL_UNROLL  // A subscript that varies would move the list to local memory.
        for (unsigned i = 1; i < Count; ++i) chosen = static_cast<unsigned>(place) == i ? values[i] : chosen;
    return widen(chosen);
  }
};

/// An element that is read by itself, so that its size does not limit the vectors.
template <class T>
struct looked_up {
  using value = T;

  [[nodiscard]] WEFT_HOST_DEVICE T at(std::uint64_t address) const { return element_at<T>(address); }
};

/// The same with a run-time dtype.
template <class Real>
struct converted {
  using value = Real;
  dtype type;
  bool present;
  Real if_absent;

  [[nodiscard]] WEFT_HOST_DEVICE Real at(std::uint64_t address) const {
    // Both loads come before any conversion, so that those of several operands are in flight together.
    const Real whole = present && type == dtype_of<Real> ? element_at<Real>(address) : if_absent;
    const bool narrow = present && type != dtype_of<Real>;
    const std::uint16_t bits = narrow ? element_at<std::uint16_t>(address) : std::uint16_t{0};
    const float widened = type == dtype::float16 ? widen(__builtin_bit_cast(__half, bits))
                                                 : widen(__builtin_bit_cast(__nv_bfloat16, bits));
    return narrow ? widened : whole;
  }
};

/// A source that finds its value from an "address" by itself.
template <class Source>
concept indirect = requires(const Source& source) { source.at(std::uint64_t{0}); };

/// Where a reducer's step puts one element of a per-element output.
template <class T>
struct element_sink {
  void* place;

  WEFT_HOST_DEVICE void put(const T& element) const {
#ifdef __CUDA_ARCH__  // There the place holds raw words.
    memcpy(__builtin_assume_aligned(place, alignof(T)), &element, sizeof(T));
#else
    *static_cast<T*>(place) = element;
#endif
  }
};

/// A per-element output of a reduction. The engines carry it among the inputs, since it has their shape.
template <class T>
struct written {
  using value = element_sink<T>;
};

template <class T>
struct written_operand {
  const output_view& target;
};

/// A position in two parts, so that a step within a batch has only the short one to choose.
struct split_position {
  std::int64_t base;
  std::int32_t offset;
};

/// The planner sees to it that these rise evenly through a batch.
struct ranked {
  using value = split_position;
};

/// The position that `argmin` and `argmax` need, which is not among the caller's inputs.
struct own_position_operand {};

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

template <operand_kind Kind>
struct position_traits {
  using element = std::int64_t;
  static operand erase(auto /*unused*/) { return {.kind = Kind}; }
  static counted source(auto /*unused*/) { return {}; }
};

template <>
struct input_traits<flat_index_operand> : position_traits<operand_kind::flat> {};

template <>
struct input_traits<position_operand> : position_traits<operand_kind::position> {};

template <>
struct input_traits<own_position_operand> {
  static ranked source(own_position_operand /*unused*/) { return {}; }
  static operand erase(own_position_operand /*unused*/) { return {.kind = operand_kind::rank, .name = "position"}; }
};

template <class T, std::size_t Count>
struct input_traits<constants_operand<T, Count>> {
  using element = T;
  static operand erase(const constants_operand<T, Count>& in) {
    return {.kind = operand_kind::constants, .own = {{Count}, {1}}, .axis = in.axis};
  }
  static tabled<T, Count> source(const constants_operand<T, Count>& in) {
    return __builtin_bit_cast(tabled<T, Count>, in.values);
  }
};

inline operand erase_converted(operand_kind kind, const void* data, const layout& own, dtype type, dtype real) {
  const std::int64_t size = converted_size(type, real);
  return {.kind = kind, .data = data, .element_size = size, .alignment = size, .own = own};
}

template <class Real>
struct input_traits<converted_operand<Real>> {
  using element = Real;
  static operand erase(const converted_operand<Real>& in) {
    if (!in.from) return {};
    const operand_kind kind = in.laid_along ? operand_kind::along : operand_kind::lookup;
    operand result = erase_converted(kind, in.from.data(), layout_of(in.from), in.from.dtype(), dtype_of<Real>);
    result.axis = in.axis;
    return result;
  }
  static converted<Real> source(const converted_operand<Real>& in) {
    return {in.from.dtype(), in.from.has_value(), in.if_absent};
  }
};

template <class T>
struct input_traits<written_operand<T>> {
  static operand erase(const written_operand<T>& out) {
    operand result = erase_memory<T>(operand_kind::tensor, out.target.data, out.target.own);
    result.written = true;
    return result;
  }
  static written<T> source(const written_operand<T>& /*unused*/) { return {}; }
};

/// The type in which a functor receives this argument.
template <class Input>
using value_of = widened<typename input_traits<Input>::element>;

template <class Input>
concept valid_input = std::is_trivially_copyable_v<typename input_traits<Input>::element> && !std::is_array_v<Input> &&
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
inline constexpr bool valid_output<view<T>> = !std::is_const_v<T> && std::is_trivially_copyable_v<T>;
template <class... Ts>
inline constexpr bool valid_output<outputs<Ts...>> = (valid_output<view<stored<Ts>>> && ...);

template <class Out>
inline constexpr bool converts_output = false;
template <class... Ts>
inline constexpr bool converts_output<outputs<Ts...>> = (std::is_same_v<Ts, converting<stored<Ts>>> || ...);

template <class Out>
inline constexpr bool adds_to_output = false;
template <class... Ts>
inline constexpr bool adds_to_output<outputs<Ts...>> = (std::is_same_v<Ts, adding<stored<Ts>>> || ...);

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
  } else {
    static_assert((valid_input<Inputs> && ...),
                  "weft: an input must be a view<T>, along(), index() or a scalar, with trivially copyable elements; "
                  "convert an any_view with as<T>()");
    return (valid_input<Inputs> && ...);
  }
}

template <class Output>
operand erase_output(const output_view& one) {
  if constexpr (std::is_same_v<Output, converting<stored<Output>>>) {
    return one.present ? erase_converted(operand_kind::tensor, one.data, one.own, one.type, dtype_of<stored<Output>>)
                       : operand{};
  } else {
    return erase_memory<stored<Output>>(operand_kind::tensor, one.data, one.own);
  }
}

/// The outputs, then the inputs.
template <class... Ts, class... Inputs>
std::array<operand, sizeof...(Ts) + sizeof...(Inputs)> erase_all([[maybe_unused]] const outputs<Ts...>& out,
                                                                 const Inputs&... inputs) {
  [[maybe_unused]] int next = 0;  // The elements of a braced list are evaluated in order.
  return {erase_output<Ts>(out.views[next++])..., input_traits<Inputs>::erase(inputs)...};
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

/// The bytes of one element that a slot loads ahead of the arithmetic.
template <class Slot>
inline constexpr int streamed_bytes = 0;
template <class T, int Index>
inline constexpr int streamed_bytes<input_slot<streamed<T>, Index>> = sizeof(T);

template <class Slot>
inline constexpr int written_bytes = 0;
template <class T, int Index>
inline constexpr int written_bytes<input_slot<written<T>, Index>> = sizeof(T);

/// The same for any view, read or written.
template <class Slot>
inline constexpr int tensor_bytes = streamed_bytes<Slot> + written_bytes<Slot>;

/// The same for any operand in memory.
template <class Slot>
inline constexpr int loaded_bytes = tensor_bytes<Slot>;
template <class T, int Index>
inline constexpr int loaded_bytes<input_slot<cached<T>, Index>> = sizeof(T);

}  // namespace weft::detail
