// The typed half of an input: where its values come from, and in which type.
//
// The planner gives each element of an input an "address": one in memory, or for a computed input any number. A source
// has a type `value`, and `at(address)`, which is how every kernel and host loop reads one element. A new kind of input
// needs nothing more. A source of plain elements in memory also names their type, `element`, and then gets wide loads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#include <weft/engine/core/convert.hpp>

namespace weft::detail {

/// A small array, such as an `along` vector. It stays in cache, so it is loaded when needed, which saves registers.
template <class T>
struct cached {
  using element = T;
  using value = widened<T>;

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t address) const { return widen(element_at<T>(address)); }
};

/// A view. Its loads are issued ahead of the arithmetic, or it passes through shared memory.
template <class T>
struct streamed : cached<T> {};

/// A position. Its address is its value.
struct counted {
  using value = std::int64_t;

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t address) const { return static_cast<value>(address); }
};

/// An `index`.
struct coordinate : counted {};

/// The same along an axis that is known to have under 2^31 elements, so that the compiler can work in 32 bits.
struct short_coordinate {
  using value = std::int64_t;

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t address) const {
    auto place = static_cast<std::int32_t>(address);
#ifdef __CUDA_ARCH__
    asm("" : "+r"(place));  // Else it folds the two conversions into shifts of 64 bits.
#endif
    return place;
  }
};

/// A position in two parts, so that a step within a batch has only the short one to choose.
struct split_position {
  std::int64_t base;
  std::int32_t offset;
};

/// The position that `argmin` and `argmax` take. The planner sees to it that these rise evenly through a batch.
struct ordinal {
  using value = split_position;

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t address) const {
    return {static_cast<std::int64_t>(address), 0};
  }
};

template <class T>
struct constant {
  using value = T;
  T held;

  [[nodiscard]] WEFT_HOST_DEVICE T at(std::uint64_t /*address*/) const { return held; }
};

/// Constants along an axis. Its address is a place in the list.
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

/// A small array with a run-time dtype, which may be absent.
template <class Real>
struct converted {
  using value = Real;
  dtype type;
  bool present;
  Real if_absent;

  /// An element as it was loaded. A thread need not wait for memory until it asks for the value.
  struct bits {
    Real whole;
    std::uint16_t narrow;
  };

  [[nodiscard]] WEFT_HOST_DEVICE bits bits_at(std::uint64_t address) const {
    return {present && type == dtype_of<Real> ? element_at<Real>(address) : if_absent,
            is_narrow() ? element_at<std::uint16_t>(address) : std::uint16_t{0}};
  }
  [[nodiscard]] WEFT_HOST_DEVICE Real value_of(const bits& loaded) const {
    const float widened = type == dtype::float16 ? widen(__builtin_bit_cast(__half, loaded.narrow))
                                                 : widen(__builtin_bit_cast(__nv_bfloat16, loaded.narrow));
    return is_narrow() ? widened : loaded.whole;
  }
  [[nodiscard]] WEFT_HOST_DEVICE Real at(std::uint64_t address) const { return value_of(bits_at(address)); }
  [[nodiscard]] WEFT_HOST_DEVICE bool is_narrow() const { return present && type != dtype_of<Real>; }
};

/// Another source, where it is the same throughout each group. A thread reads it once for each of its groups.
template <class Source>
struct steady : Source {};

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

/// A per-element output of a reduction. The engine carries it among the inputs, since it has their shape.
template <class T>
struct written {
  using element = T;
  using value = element_sink<T>;
};

template <class Source>
concept has_elements = requires { typename Source::element; };

template <class Source>
concept is_streamed = std::is_same_v<Source, streamed<typename Source::element>>;

template <class Source>
concept is_written = std::is_same_v<Source, written<typename Source::element>>;

template <class Source>
concept is_constant = std::is_same_v<Source, constant<typename Source::value>>;

template <class Source>
concept is_counted = std::is_base_of_v<counted, Source>;
template <class Source>
concept is_converted = std::is_base_of_v<converted<typename Source::value>, Source>;

/// A source that looks its elements up in a table, and names their type `entry`.
template <class Source>
concept is_taken = requires { typename Source::entry; };

template <class Source>
inline constexpr bool is_steady = false;
template <class Source>
inline constexpr bool is_steady<steady<Source>> = true;

/// A source, with the place of its operand among the inputs.
template <class Source, int Index>
struct numbered_input {
  using source_type = Source;
  using value = typename Source::value;
  static constexpr int index = Index;

  /// The bytes of an element if it is in memory, and else 0; and the same only for a view that is read, or any view.
  static constexpr int element_bytes = [] {
    if constexpr (has_elements<Source>) {
      return int{sizeof(typename Source::element)};
    } else {
      return 0;
    }
  }();
  static constexpr int streamed_bytes = is_streamed<Source> ? element_bytes : 0;
  static constexpr int view_bytes = is_streamed<Source> || is_written<Source> ? element_bytes : 0;
  /// The same for any input whose vectors are loaded ahead of the arithmetic.
  static constexpr int prefetched_bytes = [] {
    if constexpr (is_taken<Source> && !is_steady<Source>) {
      return int{sizeof(typename Source::entry)};
    } else {
      return streamed_bytes;
    }
  }();

  /// Reading it takes much code, which kernels should not repeat by unrolling.
  static constexpr bool is_bulky =
      !is_steady<Source> && (is_converted<Source> || is_taken<Source> || (view_bytes == 0 && element_bytes > 8));

  Source source;
};

/// An op's inputs as one value.
template <class... Inputs>
struct input_list : Inputs... {
  static constexpr int count = sizeof...(Inputs);
};

template <class... Inputs>
inline constexpr int views_among = ((Inputs::streamed_bytes > 0 ? 1 : 0) + ... + 0);
template <class Input, class... Inputs>
inline constexpr int views_before = ((Inputs::streamed_bytes > 0 && Inputs::index < Input::index ? 1 : 0) + ...);

template <class Input, class List>
WEFT_HOST_DEVICE const typename Input::source_type& source_in(const List& list) {
  return static_cast<const Input&>(list).source;
}

template <class... Sources, int... Indices>
input_list<numbered_input<Sources, Indices>...> number_inputs(std::integer_sequence<int, Indices...>);

template <class... Sources>
using inputs_of = decltype(number_inputs<Sources...>(std::make_integer_sequence<int, sizeof...(Sources)>{}));

template <class... Sources>
inputs_of<Sources...> list_sources(const Sources&... sources) {
  return {{sources}...};
}

}  // namespace weft::detail
