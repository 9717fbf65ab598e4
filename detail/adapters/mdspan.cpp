// The preconditions of mdspan's layouts, which it checks only in debug builds.
#include <algorithm>
#include <utility>
#include <vector>
#include <weft/engine/values/adapters.hpp>

#include "../checks/shapes.hpp"
#include "../support/message.hpp"

namespace weft::detail {
namespace {

constexpr const char* to_mdspan_op = "to_mdspan";

std::string described(const layout& of) { return text("shape ", of.shape, " with strides ", of.strides); }

void check_extents(const dims& shape, const dims& static_extents) {
  if (shape.size() != static_extents.size()) {
    fail(error_code::bad_shape, to_mdspan_op, "shape ", shape, " has rank ", shape.size(), ", not ",
         static_extents.size());
  }
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    if (static_extents[axis] < 0 || static_extents[axis] == shape[axis]) continue;
    fail(error_code::bad_shape, to_mdspan_op, "axis ", axis, " of shape ", shape, " is not the static extent ",
         static_extents[axis]);
  }
}

void check_dense(const layout& of, mdspan_layout order) {
  const bool right = order == mdspan_layout::right;
  std::int64_t expected = 1;
  for (std::int64_t i = 0; i < of.shape.size(); ++i) {
    const std::int64_t axis = right ? of.shape.size() - 1 - i : i;
    if (of.shape[axis] > 1 && of.strides[axis] != expected) {
      fail(error_code::invalid_argument, to_mdspan_op, described(of), " is not ",
           right ? "layout_right" : "layout_left");
    }
    expected *= of.shape[axis];
  }
}

/// layout_stride's rule: in order of stride, each axis starts no sooner than the one before it ends.
bool axes_nest(const layout& of) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  axes.reserve(max_rank);
  for (std::int64_t axis = 0; axis < of.shape.size(); ++axis) axes.emplace_back(of.strides[axis], of.shape[axis]);
  std::ranges::sort(axes);
  __int128_t least = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride < least) return false;
    least = __int128_t{stride} * extent;
  }
  return true;
}

bool all_fit(const dims& values, std::uint64_t largest) {
  return std::ranges::all_of(values, [&](std::int64_t value) { return std::cmp_less_equal(value, largest); });
}

dims nested_strides(const layout& of, std::uint64_t largest_index) {
  if (axes_nest(of) && all_fit(of.strides, largest_index)) return of.strides;
  // An axis of extent 1 is never stepped along, so its stride is free.
  layout result = of;
  for (std::int64_t axis = 0; axis < of.shape.size(); ++axis) {
    if (of.shape[axis] == 1) result.strides[axis] = 1;
    if (result.strides[axis] > 0) continue;
    fail(error_code::invalid_argument, to_mdspan_op, described(of), " has a ",
         of.strides[axis] == 0 ? "zero" : "negative", " stride on axis ", axis, ", which layout_stride forbids");
  }
  if (!axes_nest(result)) {
    fail(error_code::invalid_argument, to_mdspan_op, described(of),
         " has a stride below a smaller stride times its extent, which layout_stride forbids");
  }
  return result.strides;
}

}  // namespace

dims mdspan_strides(const layout& of, const mdspan_type& type) {
  check_extents(of.shape, type.static_extents);
  layout result = of;
  if (product(of.shape) == 0) {
    result = row_major_layout(of.shape);
  } else if (type.layout == mdspan_layout::stride) {
    result.strides = nested_strides(of, type.largest_index);
  } else {
    check_dense(of, type.layout);
  }
  const std::int64_t last = offsets_of(result).value_or(offset_range{}).high;  // A view's offsets never overflow.
  const bool strides_fit = type.layout != mdspan_layout::stride || all_fit(result.strides, type.largest_index);
  if (std::cmp_greater_equal(last, type.largest_index) || !all_fit(of.shape, type.largest_index) || !strides_fit) {
    fail(error_code::bad_shape, to_mdspan_op, described(of), " overflows an index type that ends at ",
         type.largest_index);
  }
  return result.strides;
}

}  // namespace weft::detail
