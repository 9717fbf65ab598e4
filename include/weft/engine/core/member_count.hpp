// Whether a result can be taken apart into so many members, which a structured binding tells only by a hard error.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace weft::detail {

/// It initializes any one member.
template <std::size_t Place>
struct any_member {
  template <class T>
  operator T() const;
};

template <class Derived>
struct any_base_of {
  template <class T>
    requires(std::is_base_of_v<T, Derived> && !std::is_same_v<T, Derived>)
  operator T() const;
};

template <class T, std::size_t... Places>
constexpr bool takes_initializers(std::index_sequence<Places...> /*places*/) {
  return requires { T{any_member<Places>{}...}; };
}

/// It is false only where that is certain. An aggregate with a base has an initializer for that, not for its members.
template <class T, std::size_t Count>
constexpr bool may_have_members() {
  if constexpr (!std::is_class_v<T>) {
    return false;
  } else if constexpr (requires { sizeof(std::tuple_size<T>); }) {
    return std::tuple_size_v<T> == Count;
  } else if constexpr (!std::is_aggregate_v<T> || requires { T{any_base_of<T>{}}; }) {
    return true;
  } else {
    return takes_initializers<T>(std::make_index_sequence<Count>{}) &&
           !takes_initializers<T>(std::make_index_sequence<Count + 1>{});
  }
}

}  // namespace weft::detail
