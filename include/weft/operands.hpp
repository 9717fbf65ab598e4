// The arguments of map and reduce other than plain views and scalars.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/view.hpp>

namespace weft {
namespace detail {

template <class T>
struct along_operand {
  std::int64_t axis;
  view<const T> vector;
};

struct index_operand {
  std::int64_t axis;
};

struct output_view {
  const void* data;
  layout own;
};

template <class... Ts>
struct outputs {
  output_view views[sizeof...(Ts)];
};

struct axis_selection {
  dims list;
  bool all = false;
};

}  // namespace detail

/// A rank-1 view laid along one axis of the op's shape, and repeated along the others.
template <class T>
detail::along_operand<std::remove_const_t<T>> along(std::int64_t axis, const view<T>& vector) {
  return {axis, vector};
}

/// Each element's position along one axis of the op's shape, as `std::int64_t`.
constexpr detail::index_operand index(std::int64_t axis) { return {axis}; }

/// Up to eight outputs. The functor or `finish` returns an aggregate with a member for each.
template <class... Ts>
detail::outputs<Ts...> outs(const view<Ts>&... views) {
  static_assert(sizeof...(Ts) >= 1 && sizeof...(Ts) <= 8, "weft::outs takes one to eight views");
  return {{{views.data(), layout_of(views)}...}};
}

/// The axes to reduce, from braces or a run-time range. None reduces nothing; a repeated one is an error.
class axes {
 public:
  constexpr axes() = default;

  template <detail::integer... Axes>
    requires(sizeof...(Axes) > 0)
  constexpr axes(Axes... list) : selection_{dims{list...}} {}

  template <detail::integer_range Range>
  axes(const Range& list) : selection_{dims{list}} {}

  constexpr explicit axes(const detail::axis_selection& selection) : selection_(selection) {}

  friend const detail::axis_selection& selection_of(const axes& of) { return of.selection_; }

 private:
  detail::axis_selection selection_;
};

inline constexpr axes all_axes{detail::axis_selection{{}, true}};

}  // namespace weft
