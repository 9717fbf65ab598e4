// Splits a functor's result among the outputs.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/engine/core/convert.hpp>
#include <weft/engine/core/denominator.hpp>
#include <weft/functors.hpp>
#include <weft/operands.hpp>

namespace weft::detail {

template <int Index, class First, class... Rest>
WEFT_HOST_DEVICE auto pick(const First& first, [[maybe_unused]] const Rest&... rest) {
  if constexpr (Index == 0) {
    return first;
  } else {
    return pick<Index - 1>(rest...);
  }
}

template <std::size_t Index, class T>
struct tuple_member {
  T value;
};

/// An aggregate that the engine makes, with any number of members.
template <class... Members>
struct tuple : Members... {};

template <std::size_t... Indices, class... Ts>
WEFT_HOST_DEVICE tuple<tuple_member<Indices, Ts>...> tuple_of(std::index_sequence<Indices...> /*indices*/,
                                                              const Ts&... values) {
  return {{values}...};
}

template <std::size_t Index, class T>
WEFT_HOST_DEVICE T value_in(const tuple_member<Index, T>& one) {
  return one.value;
}

template <int Index, int Count, class... Members>
WEFT_HOST_DEVICE auto member(const tuple<Members...>& all) {
  return value_in<Index>(all);
}

/// Member `Index` of an aggregate with `Count` members.
template <int Index, int Count, class Aggregate>
WEFT_HOST_DEVICE auto member(const Aggregate& all) {
  if constexpr (Count == 1) {
    const auto& [a] = all;
    return a;
  } else if constexpr (Count == 2) {
    const auto& [a, b] = all;
    return pick<Index>(a, b);
  } else if constexpr (Count == 3) {
    const auto& [a, b, c] = all;
    return pick<Index>(a, b, c);
  } else if constexpr (Count == 4) {
    const auto& [a, b, c, d] = all;
    return pick<Index>(a, b, c, d);
  } else if constexpr (Count == 5) {
    const auto& [a, b, c, d, e] = all;
    return pick<Index>(a, b, c, d, e);
  } else if constexpr (Count == 6) {
    const auto& [a, b, c, d, e, f] = all;
    return pick<Index>(a, b, c, d, e, f);
  } else if constexpr (Count == 7) {
    const auto& [a, b, c, d, e, f, g] = all;
    return pick<Index>(a, b, c, d, e, f, g);
  } else if constexpr (Count == 8) {
    const auto& [a, b, c, d, e, f, g, h] = all;
    return pick<Index>(a, b, c, d, e, f, g, h);
  } else {
    const auto& [a, b, c, d, e, f, g, h, i] = all;
    return pick<Index>(a, b, c, d, e, f, g, h, i);
  }
}

template <class Output>
struct unwrapped : std::type_identity<Output> {};
template <class T>
struct unwrapped<rounding<T>> : std::type_identity<T> {};
template <class T>
struct unwrapped<adding<T>> : std::type_identity<T> {};
template <class Real>
struct unwrapped<converting<Real>> : std::type_identity<Real> {};

/// The element type of an output.
template <class Output>
using stored = typename unwrapped<Output>::type;

template <class Output>
concept is_converting = std::is_same_v<Output, converting<stored<Output>>>;

/// Output number `Index`. It takes member `Member` of a result that has `Members`.
template <class Output, int Index, int Member, int Members>
struct numbered_output {
  using kind = Output;
  using element = stored<Output>;
  static constexpr int index = Index;

  /// The same output with another element type.
  template <class T>
  using as = numbered_output<T, Index, Member, Members>;

  template <class Result>
  WEFT_HOST_DEVICE static auto part_of(const Result& result) {
    if constexpr (Members == 1 && storable_as<Result, element>) {
      return to_store(result);
    } else {
      static_assert(std::is_class_v<Result>,
                    "weft: the result must convert to the output's type, or be an aggregate with a member per output");
      return to_store(member<Member, Members>(result));
    }
  }

  /// The element to store. Every kernel and host loop gets it here.
  template <class Result>
  WEFT_HOST_DEVICE static element from(const Result& result) {
    const auto part = part_of(result);
    using value = widened<std::remove_const_t<decltype(part)>>;
    if constexpr (std::is_same_v<Output, rounding<element>> && std::is_floating_point_v<value>) {
      return convert<element>(std::rint(widen(part)));
    } else {
      return convert<element>(part);
    }
  }

  /// Stores a group's result. A `converting` output has the dtype `type`, and is absent at address 0.
  template <class Result>
  WEFT_HOST_DEVICE static void store(const Result& result, std::uint64_t address, [[maybe_unused]] dtype type) {
    if constexpr (is_converting<Output>) {
      // Stores under a condition each, since a whole team may be waiting while one thread takes branches.
      if (address != 0 && type == dtype::float16) element_at<__half>(address) = as<__half>::from(result);
      if (address != 0 && type == dtype::bfloat16) element_at<__nv_bfloat16>(address) = as<__nv_bfloat16>::from(result);
      if (address != 0 && type == dtype_of<element>) element_at<element>(address) = from(result);
    } else if constexpr (std::is_same_v<Output, adding<element>>) {
      auto& target = element_at<element>(address);
      target = convert<element>(plus{}(widen(target), widen(part_of(result))));
    } else {
      element_at<element>(address) = from(result);
    }
  }
};

/// An op's outputs. Those of elements are only a list of types; those of groups also store a result.
template <class... Outputs>
struct output_list {
  static constexpr int count = sizeof...(Outputs);

  dtype types[count + 1]{};

  template <class Result>
  WEFT_HOST_DEVICE void operator()([[maybe_unused]] const Result& result,
                                   [[maybe_unused]] const std::uint64_t* addresses) const {
    (Outputs::store(result, addresses[Outputs::index], types[Outputs::index]), ...);
  }
};

template <int Before, int Members, class... Ts, int... Indices>
output_list<numbered_output<Ts, Indices, Before + Indices, Members>...> number_outputs(
    std::integer_sequence<int, Indices...>);

/// For a result that has `Before` other members in front of the outputs'.
template <int Before, class... Ts>
using outputs_after = decltype(number_outputs<Before, Before + int{sizeof...(Ts)}, Ts...>(
    std::make_integer_sequence<int, sizeof...(Ts)>{}));

template <class... Ts>
using outputs_of = outputs_after<0, Ts...>;

template <int Before = 0, class... Ts>
outputs_after<Before, Ts...> list_outputs([[maybe_unused]] const outputs<Ts...>& out) {
  outputs_after<Before, Ts...> list;
  for (std::size_t i = 0; i != sizeof...(Ts); ++i) list.types[i] = out.views[i].type;
  return list;
}

}  // namespace weft::detail
