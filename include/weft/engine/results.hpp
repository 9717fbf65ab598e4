// Splits a functor's result among the outputs.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/engine/convert.hpp>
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

/// An output that takes member `Index` of a result with `Count` members.
template <class Output, int Index, int Count>
struct output_slot {
  using element = stored<Output>;
  static constexpr int index = Index;

  template <class Result>
  WEFT_HOST_DEVICE static auto part_of(const Result& result) {
    if constexpr (Count == 1 && storable_as<Result, element>) {
      return result;
    } else {
      static_assert(std::is_class_v<Result>,
                    "weft: the result must convert to the output's type, or be an aggregate with a member per output");
      return member<Index, Count>(result);
    }
  }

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

  template <class Result>
  WEFT_HOST_DEVICE static void store(const Result& result, element& target) {
    if constexpr (std::is_same_v<Output, adding<element>>) {
      target = convert<element>(plus{}(widen(target), widen(part_of(result))));
    } else {
      target = from(result);
    }
  }
};

/// Stores a result, given each output's address.
template <class... Slots>
struct store_result {
  template <class Result>
  WEFT_HOST_DEVICE void operator()(const Result& result, const std::uint64_t* addresses) const {
    (Slots::store(result, element_at<typename Slots::element>(addresses[Slots::index])), ...);
  }
};

template <int Members, class... Ts, int... Indices>
store_result<output_slot<Ts, Indices, Members>...> store_for(std::integer_sequence<int, Indices...>);

/// For a result with `Spare` more members than there are outputs.
template <int Spare, class... Ts>
using store_with_spare =
    decltype(store_for<sizeof...(Ts) + Spare, Ts...>(std::make_integer_sequence<int, sizeof...(Ts)>{}));

template <class... Ts>
using store_to = store_with_spare<0, Ts...>;

}  // namespace weft::detail
