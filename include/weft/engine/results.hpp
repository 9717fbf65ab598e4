// Splits a functor's result among the outputs.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/engine/convert.hpp>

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
  } else {
    const auto& [a, b, c, d, e, f, g, h] = all;
    return pick<Index>(a, b, c, d, e, f, g, h);
  }
}

/// Output `Index` of `Count`, whose elements have type T.
template <class T, int Index, int Count>
struct output_slot {
  using element = T;
  static constexpr int index = Index;

  template <class Result>
  WEFT_HOST_DEVICE static T from(const Result& result) {
    if constexpr (Count == 1 && storable_as<Result, T>) {
      return convert<T>(result);
    } else {
      static_assert(std::is_class_v<Result>,
                    "weft: the result must convert to the output's type, or be an aggregate with a member per output");
      return convert<T>(member<Index, Count>(result));
    }
  }
};

/// Stores a result, given each output's address.
template <class... Slots>
struct store_result {
  template <class Result>
  WEFT_HOST_DEVICE void operator()(const Result& result, const std::uint64_t* addresses) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    ((*reinterpret_cast<typename Slots::element*>(addresses[Slots::index]) = Slots::from(result)), ...);
  }
};

template <class... Ts, int... Indices>
store_result<output_slot<Ts, Indices, sizeof...(Ts)>...> store_for(std::integer_sequence<int, Indices...>);

template <class... Ts>
using store_to = decltype(store_for<Ts...>(std::make_integer_sequence<int, sizeof...(Ts)>{}));

}  // namespace weft::detail
