// The adapter for cuda::std::mdspan, both ways.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cuda/std/array>
#include <cuda/std/mdspan>
#include <limits>
#include <type_traits>
#include <utility>
#include <weft/engine/values/adapters.hpp>

namespace weft {
namespace detail {

/// Whether an accessor means `pointer[offset]`, as a view does.
template <class Accessor, class T = typename Accessor::element_type>
concept plain_accessor =
    std::is_convertible_v<Accessor, cuda::std::default_accessor<T>> && std::is_same_v<typename Accessor::reference, T&>;

template <class Mdspan>
mdspan_type describe_mdspan() {
  using layout_type = typename Mdspan::layout_type;
  static_assert(one_of<layout_type, cuda::std::layout_right, cuda::std::layout_left, cuda::std::layout_stride>,
                "weft::to_mdspan: the layout must be layout_right, layout_left or layout_stride");
  mdspan_type type{mdspan_layout::stride, {}, std::numeric_limits<typename Mdspan::index_type>::max()};
  if (std::is_same_v<layout_type, cuda::std::layout_right>) type.layout = mdspan_layout::right;
  if (std::is_same_v<layout_type, cuda::std::layout_left>) type.layout = mdspan_layout::left;
  if constexpr (Mdspan::rank() > 0) {
    for (std::size_t axis = 0; axis < Mdspan::rank(); ++axis) {
      const std::size_t extent = Mdspan::static_extent(axis);
      type.static_extents.push_back(extent == cuda::std::dynamic_extent ? -1 : static_cast<std::int64_t>(extent));
    }
  }
  return type;
}

template <class Index, std::size_t... Axes>
cuda::std::array<Index, sizeof...(Axes)> as_array([[maybe_unused]] const dims& values,
                                                  std::index_sequence<Axes...> /*axes*/) {
  return {static_cast<Index>(values[Axes])...};
}

/// It is 0 for the standard layouts, but a user's own may start past the data handle.
template <class Mapping, std::size_t... Axes>
WEFT_HOST_DEVICE auto first_offset(const Mapping& mapping, std::index_sequence<Axes...> /*axes*/) {
  return mapping(static_cast<typename Mapping::index_type>(0 * Axes)...);
}

}  // namespace detail

/// A view of the same elements, for static or dynamic extents and any strided layout. It also works in device code.
template <class T, class Extents, class Layout, class Accessor>
[[nodiscard]] WEFT_HOST_DEVICE view<T> from_mdspan(const cuda::std::mdspan<T, Extents, Layout, Accessor>& source) {
  static_assert(Extents::rank() <= max_rank, "weft::from_mdspan: a view has at most 8 axes");
  static_assert(Layout::template mapping<Extents>::is_always_strided(), "weft::from_mdspan: the layout has no strides");
  static_assert(detail::plain_accessor<Accessor>, "weft::from_mdspan: the accessor must read plain memory");
  dims shape;
  dims strides;
  if constexpr (Extents::rank() > 0) {
    for (std::size_t axis = 0; axis < Extents::rank(); ++axis) {
      shape.push_back(static_cast<std::int64_t>(source.extent(axis)));
      strides.push_back(static_cast<std::int64_t>(source.stride(axis)));
    }
  }
  const auto first =
      source.empty() ? 0 : detail::first_offset(source.mapping(), std::make_index_sequence<Extents::rank()>{});
  return {source.data_handle() + first, shape, strides};
}

/// The view as an mdspan of the given type. It is an error if that type's rank, static extents, index type or layout
/// cannot describe the view. `layout_stride` takes only positive strides, each of which steps over all smaller ones.
template <class Mdspan, class T>
[[nodiscard]] Mdspan to_mdspan(const view<T>& source) {
  using index_type = typename Mdspan::index_type;
  using mapping = typename Mdspan::mapping_type;
  static_assert(Mdspan::rank() <= max_rank, "weft::to_mdspan: a view has at most 8 axes");
  static_assert(detail::one_of<typename Mdspan::element_type, T, const T>,
                "weft::to_mdspan: the mdspan must have the view's element type, and keep its const");
  static_assert(detail::plain_accessor<typename Mdspan::accessor_type>,
                "weft::to_mdspan: the accessor must read plain memory");
  constexpr std::make_index_sequence<Mdspan::rank()> axes;
  [[maybe_unused]] const dims strides = detail::mdspan_strides(layout_of(source), detail::describe_mdspan<Mdspan>());
  const typename Mdspan::extents_type extents(detail::as_array<index_type>(source.shape(), axes));
  if constexpr (std::is_same_v<typename Mdspan::layout_type, cuda::std::layout_stride>) {
    return Mdspan(source.data(), mapping(extents, detail::as_array<index_type>(strides, axes)));
  } else {
    return Mdspan(source.data(), mapping(extents));
  }
}

/// The same with `Rank` dynamic 64-bit extents and `layout_stride`.
template <std::size_t Rank, class T>
[[nodiscard]] auto to_mdspan(const view<T>& source) {
  return to_mdspan<cuda::std::mdspan<T, cuda::std::dextents<std::int64_t, Rank>, cuda::std::layout_stride>>(source);
}

}  // namespace weft
