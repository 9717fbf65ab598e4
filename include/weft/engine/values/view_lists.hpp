// The types that `each` returns, alone and within `outs`.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>
#include <weft/engine/values/operand_types.hpp>
#include <weft/view.hpp>

namespace weft::detail {

struct member_view {
  const void* data;
  const layout* own;
};

/// An array of views with their element type erased. A default one stands for an operand that is no list.
struct erased_list {
  const void* views = nullptr;
  std::size_t count = 0;
  member_view (*read)(const void* views, std::size_t member) = nullptr;
  std::shared_ptr<const void> owner{};  ///< set if the array is not the caller's

  [[nodiscard]] bool exists() const { return read != nullptr; }
  member_view operator[](std::size_t member) const { return read(views, member); }
};

template <class T>
struct view_list {
  erased_list members;
};

template <class T>
member_view read_member(const void* views, std::size_t member) {
  const view<T>& one = static_cast<const view<T>*>(views)[member];
  return {one.data(), &layout_of(one)};
}

template <class T>
view_list<T> borrowed_list(const view<T>* views, std::size_t count) {
  return {{views, count, read_member<T>}};
}

template <class T>
view_list<T> owned_list(std::vector<view<T>> views) {
  auto owner = std::make_shared<const std::vector<view<T>>>(std::move(views));
  return {{owner->data(), owner->size(), read_member<T>, owner}};
}

/// `Ts` are as in `outputs`.
template <class... Ts>
struct output_lists {
  erased_list lists[sizeof...(Ts)];
};

/// What `outs` makes of lists beside other outputs. The op that gets it gives the compile error.
struct partly_lists {};

template <class T>
output_lists<T> as_output_lists(const view_list<T>& out) {
  return {{out.members}};
}

template <class... Ts>
const output_lists<Ts...>& as_output_lists(const output_lists<Ts...>& out) {
  return out;  // NOLINT(bugprone-return-const-ref-from-parameter): the argument outlives the op
}

template <class... Ts>
output_lists<Ts...> joined_lists(const output_lists<Ts>&... each) {
  return {{each.lists[0]...}};
}

/// An argument as it would be if each list in it were one view.
template <class Argument>
struct one_member : std::type_identity<Argument> {};
template <class T>
struct one_member<view_list<T>> : std::type_identity<view<T>> {};
template <class... Ts>
struct one_member<output_lists<Ts...>> : std::type_identity<outputs<Ts...>> {};

template <class Argument>
using member_of = typename one_member<Argument>::type;

template <class Argument>
concept is_list = !std::is_same_v<Argument, member_of<Argument>>;

template <class... Arguments>
concept has_list = ((is_list<Arguments> || std::is_same_v<Arguments, partly_lists>) || ...);

template <class T>
inline constexpr bool is_typed_view = false;
template <class T>
inline constexpr bool is_typed_view<view<T>> = true;

template <class Range>
concept view_range = is_typed_view<std::remove_cvref_t<decltype(*std::begin(std::declval<Range&>()))>>;

template <class Range>
concept view_array = requires(Range& views) { std::data(views) + std::size(views); };

}  // namespace weft::detail
