// The arguments of the verbs other than plain views and scalars.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/engine/values/operand_types.hpp>
#include <weft/view.hpp>

namespace weft {

/// A rank-1 view laid along one axis of the op's shape, and repeated along the others.
template <class T>
detail::along_operand<std::remove_const_t<T>> along(std::int64_t axis, const view<T>& vector) {
  return {axis, vector};
}

/// Up to 16 host values laid along one axis. They are copied into the launch, so they need no GPU memory.
template <class T, std::size_t Count>
detail::constants_operand<T, Count> along(std::int64_t axis, const T (&values)[Count]) {
  return detail::constants_from(axis, values, std::make_index_sequence<Count>{});
}

template <class T, std::size_t Count>
detail::constants_operand<T, Count> along(std::int64_t axis, const std::array<T, Count>& values) {
  return detail::constants_from(axis, values.data(), std::make_index_sequence<Count>{});
}

/// A small input, such as weights or statistics, whose dtype is a run-time value, so that it does not multiply the
/// kernels. It is fp16, bf16 or `Real`, which is float or double, and reaches the functor as `Real`. It may be absent.
template <class Real>
detail::converted_operand<Real> read_as(const any_const_view& from, std::type_identity_t<Real> if_absent = 0) {
  static_assert(detail::one_of<Real, float, double>, "weft::read_as reads as float or double");
  return {from, if_absent};
}

template <class Real>
detail::converted_operand<Real> along(std::int64_t axis, const detail::converted_operand<Real>& vector) {
  return {vector.from, vector.if_absent, true, axis};
}

/// The same for a per-group output of `normalize`. An absent one is not stored.
template <class Real>
detail::outputs<detail::converting<Real>> write_as(const any_view& to) {
  static_assert(detail::one_of<Real, float, double>, "weft::write_as writes from float or double");
  return {{{to.data(), layout_of(to), to.dtype(), to.has_value()}}};
}

/// The table's element at the op's position, with the element of `indices` there in the place of the position along the
/// table's `axis`. The indices are integers of 32 or 64 bits. They broadcast against the table's other axes, and the
/// result broadcasts as a view does. An index that is negative or past the end gives 0, and reads nothing. No output
/// may overlap the table or the indices.
template <class T, class Index>
detail::take_operand<std::remove_const_t<T>, std::remove_const_t<Index>> take(const view<T>& table, std::int64_t axis,
                                                                              const view<Index>& indices) {
  static_assert(std::is_integral_v<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8),
                "weft::take: the indices must be integers of 32 or 64 bits");
  return {table, axis, indices};
}

/// Each element's position along one axis of the op's shape, as `std::int64_t`.
constexpr detail::index_operand index(std::int64_t axis) { return {axis}; }

/// Each element's row-major position in the op's shape, as `std::int64_t`. No layout affects it.
constexpr detail::flat_index_operand flat_index() { return {}; }

/// Each element's row-major position within the axes that a reduction reduces, as `std::int64_t`.
constexpr detail::position_operand reduced_index() { return {}; }

/// An integer output that rounds to nearest, ties to even, where a plain one truncates. Both saturate.
template <class T>
detail::outputs<detail::rounding<T>> rounded(const view<T>& output) {
  static_assert(std::is_integral_v<T> && !std::is_same_v<T, bool>, "weft::rounded takes a view of integers");
  return {{{output.data(), layout_of(output)}}};
}

/// An output of a reduction that adds the result to what it holds. The sum is rounded once, on store.
template <class T>
detail::outputs<detail::adding<T>> add_to(const view<T>& output) {
  return {{{output.data(), layout_of(output)}}};
}

/// Up to eight outputs: views, `rounded(...)`, `add_to(...)` or `reduce_into(...)`. The functor or `finish` returns an
/// aggregate with a member for each.
template <class... Outs>
auto outs(const Outs&... each) {
  static_assert(sizeof...(Outs) >= 1 && sizeof...(Outs) <= 8, "weft::outs takes one to eight views");
  return detail::joined(detail::as_part(each)...);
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

 private:
  friend const detail::axis_selection& detail::selection_of(const axes& of);

  detail::axis_selection selection_;
};

inline const detail::axis_selection& detail::selection_of(const axes& of) { return of.selection_; }

inline constexpr axes all_axes{detail::axis_selection{{}, detail::axis_selection::rule::all}};

/// The axes along which the output would broadcast to the inputs' shape. Summing over them is the backward of that
/// broadcast: (N, C, H, W) to (C, 1, 1), for example.
inline constexpr axes broadcast_axes{detail::axis_selection{{}, detail::axis_selection::rule::broadcast}};

}  // namespace weft
