// Splits the arguments of an op on lists as `erase.hpp` does those of any other, and checks their kinds.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <weft/engine/core/erase.hpp>
#include <weft/engine/values/view_lists.hpp>

namespace weft::detail {

/// This primary template is for a value.
template <class Input>
struct list_traits : input_traits<Input> {
  static erased_list members(const Input& /*unused*/) { return {}; }
};

/// A view beside lists has rank 0, so nothing streams through it.
template <class T>
struct list_traits<view<T>> : input_traits<view<T>> {
  static erased_list members(const view<T>& /*unused*/) { return {}; }
  static cached<std::remove_const_t<T>> source(const view<T>& /*unused*/) { return {}; }
};

/// The operand of a list says what its elements are, and has no memory.
template <class T>
struct list_traits<view_list<T>> {
  static operand erase(const view_list<T>& /*unused*/) { return input_traits<view<T>>::erase({}); }
  static erased_list members(const view_list<T>& in) { return in.members; }
  static streamed<std::remove_const_t<T>> source(const view_list<T>& /*unused*/) { return {}; }
};

/// The outputs, then the inputs.
template <std::size_t Count>
struct erased_arguments {
  static_assert(Count <= max_operands, "weft: an op has too many inputs for one kernel");
  std::array<operand, Count> operands;
  std::array<erased_list, Count> lists;
};

template <class... Ts, class... Inputs>
auto erase_with_lists(const outputs<Ts...>& out, const Inputs&... inputs) {
  int next = 0;  // The elements of a braced list are evaluated in order.
  erased_arguments<sizeof...(Ts) + sizeof...(Inputs)> result{
      {erase_output<Ts>(out.views[next++])..., list_traits<Inputs>::erase(inputs)...}, {}};
  ((result.lists[next++] = list_traits<Inputs>::members(inputs)), ...);
  return result;
}

template <class... Ts, class... Inputs>
auto erase_with_lists(const output_lists<Ts...>& out, const Inputs&... inputs) {
  auto result = erase_with_lists(outputs<Ts...>{}, inputs...);
  for (std::size_t i = 0; i < sizeof...(Ts); ++i) result.lists[i] = out.lists[i];
  return result;
}

template <class... Inputs>
auto sources_with_lists(const Inputs&... inputs) {
  return list_sources(list_traits<Inputs>::source(inputs)...);
}

/// Whether an input has a meaning in each member of a list, whatever that member's shape.
template <class Input>
concept fits_any_member = is_typed_view<member_of<Input>> ||
                          (!is_list<Input> && std::is_same_v<typename input_traits<Input>::element, Input>);

/// If not all do, it gives the one compile error.
template <class... Inputs>
constexpr bool accept_beside_lists() {
  static_assert((fits_any_member<Inputs> && ...),
                "weft::each: beside a list, an input is a list, a value or a view of rank 0");
  return (fits_any_member<Inputs> && ...);
}

}  // namespace weft::detail
