// Checks of a layout, and the layouts derived from one.
#include <algorithm>
#include <utility>
#include <weft/engine/values/layout.hpp>

#include "../checks/shapes.hpp"
#include "../support/message.hpp"

namespace weft::detail {
namespace {

/// Modulo 2^64, for strides of axes that are never stepped along and so may hold anything.
std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

/// An empty view keeps its pointer, which may be null or have nothing behind it.
sublayout starting_at(const layout& result, std::int64_t position, std::int64_t stride) {
  return {result, product(result.shape) == 0 ? 0 : position * stride};
}

/// The product of the nonzero extents.
std::int64_t checked_size(const char* op, const dims& shape) {
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(error_code::bad_shape, op, "shape ", shape, " has a negative extent");
    if (__builtin_mul_overflow(size, std::max<std::int64_t>(extent, 1), &size)) {
      fail(error_code::bad_shape, op, "the size of shape ", shape, " overflows 64 bits");
    }
  }
  return size;
}

dims with_inferred_extent(const dims& wanted, const dims& from) {
  dims shape = wanted;
  const std::int64_t unknown = std::ranges::find(wanted, -1) - wanted.begin();
  if (std::ranges::count(wanted, -1) > 1) {
    fail(error_code::bad_shape, "view::reshape", "shape ", wanted, " has more than one -1");
  }
  if (unknown < shape.size()) shape[unknown] = 1;
  check_shape("view::reshape", shape);
  const std::int64_t known = product(shape);
  if (unknown < shape.size()) {
    if (known == 0) fail(error_code::bad_shape, "view::reshape", "the -1 in shape ", wanted, " could be any extent");
    shape[unknown] = product(from) / known;
  }
  if (product(shape) != product(from)) {
    fail(error_code::bad_shape, "view::reshape", "shape ", wanted, " does not hold the ", product(from),
         " elements of shape ", from);
  }
  return shape;
}

}  // namespace

void check_shape(const char* op, const dims& shape) { (void)checked_size(op, shape); }

void check_work(const char* op, const dims& shape) {
  if (checked_size(op, shape) <= std::int64_t{1} << max_work_bits) return;
  fail(error_code::bad_shape, op, "shape ", shape, " is too large: an op takes 2^", max_work_bits, " elements at most");
}

std::optional<offset_range> offsets_of(const layout& of) {
  offset_range range;
  if (product(of.shape) == 0) return range;
  for (std::int64_t axis = 0; axis < of.shape.size(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(of.shape[axis] - 1, of.strides[axis], &reach)) return {};
    std::int64_t& bound = reach < 0 ? range.low : range.high;
    if (__builtin_add_overflow(bound, reach, &bound)) return {};
  }
  std::int64_t span = 0;
  if (__builtin_sub_overflow(range.high, range.low, &span)) return {};
  return range;
}

void check_layout(const layout& candidate) {
  const auto& [shape, strides] = candidate;
  if (shape.size() != strides.size()) {
    fail(error_code::bad_shape, "view", "shape ", shape, " and strides ", strides, " differ in length");
  }
  check_shape("view", shape);
  if (!offsets_of(candidate)) {
    fail(error_code::bad_shape, "view", "the offsets of shape ", shape, " with strides ", strides, " overflow 64 bits");
  }
}

std::optional<dims> broadcast_together(const dims& first, const dims& second) {
  dims joined;
  for (std::int64_t from_end = std::max(first.size(), second.size()); from_end > 0; --from_end) {
    const std::int64_t a = from_end > first.size() ? 1 : first[first.size() - from_end];
    const std::int64_t b = from_end > second.size() ? 1 : second[second.size() - from_end];
    if (a != b && a != 1 && b != 1) return {};
    joined.push_back(a == 1 ? b : a);
  }
  return joined;
}

std::optional<dims> broadcast_strides(const layout& from, const dims& shape) {
  const std::int64_t added = shape.size() - from.shape.size();
  if (added < 0) return {};
  dims strides;
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = axis < added ? 1 : from.shape[axis - added];
    if (extent != 1 && extent != shape[axis]) return {};
    strides.push_back(extent == 1 ? 0 : from.strides[axis - added]);
  }
  return strides;
}

sublayout slice(const layout& from, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step) {
  const char* const op = "view::slice";
  axis = resolve_axis(op, axis, from.shape.size());
  if (step <= 0) fail(error_code::invalid_argument, op, "step ", step, " is not positive; use flip to reverse an axis");
  const std::int64_t extent = from.shape[axis];
  const std::int64_t first = begin < 0 ? begin + extent : begin;
  const std::int64_t last = end < 0 ? end + extent : end;
  if (first < 0 || last > extent || first > last) {
    fail(error_code::invalid_argument, op, "[", begin, ", ", end, ") is not a range within axis ", axis, " of shape ",
         from.shape);
  }
  layout result = from;
  result.shape[axis] = first == last ? 0 : (last - first - 1) / step + 1;
  result.strides[axis] = wrapping_product(from.strides[axis], step);
  return starting_at(result, first, from.strides[axis]);
}

sublayout select(const layout& from, std::int64_t axis, std::int64_t position) {
  axis = resolve_axis("view::select", axis, from.shape.size());
  const std::int64_t extent = from.shape[axis];
  if (position < -extent || position >= extent) {
    fail(error_code::invalid_argument, "view::select", "position ", position, " is outside axis ", axis, " of shape ",
         from.shape);
  }
  layout result;
  for (std::int64_t kept = 0; kept < from.shape.size(); ++kept) {
    if (kept == axis) continue;
    result.shape.push_back(from.shape[kept]);
    result.strides.push_back(from.strides[kept]);
  }
  return starting_at(result, position < 0 ? position + extent : position, from.strides[axis]);
}

sublayout flip(const layout& from, std::int64_t axis) {
  axis = resolve_axis("view::flip", axis, from.shape.size());
  layout result = from;
  result.strides[axis] = wrapping_product(from.strides[axis], -1);
  return starting_at(result, from.shape[axis] - 1, from.strides[axis]);
}

sublayout unsqueeze(const layout& from, std::int64_t axis) {
  const std::int64_t rank = from.shape.size();
  if (rank == max_rank) fail(error_code::bad_shape, "view::unsqueeze", "shape ", from.shape, " has the most axes");
  axis = resolve_axis("view::unsqueeze", axis, rank + 1);
  const std::int64_t stride = axis < rank ? wrapping_product(from.shape[axis], from.strides[axis]) : 1;
  layout result;
  for (std::int64_t i = 0; i <= rank; ++i) {
    const std::int64_t source = i < axis ? i : i - 1;
    result.shape.push_back(i == axis ? 1 : from.shape[source]);
    result.strides.push_back(i == axis ? stride : from.strides[source]);
  }
  return {result};
}

sublayout transpose(const layout& from, std::int64_t first, std::int64_t second) {
  first = resolve_axis("view::transpose", first, from.shape.size());
  second = resolve_axis("view::transpose", second, from.shape.size());
  layout result = from;
  std::swap(result.shape[first], result.shape[second]);
  std::swap(result.strides[first], result.strides[second]);
  return {result};
}

sublayout permute(const layout& from, const dims& order) {
  const std::int64_t rank = from.shape.size();
  layout result;
  unsigned seen = 0;
  for (const std::int64_t given : order) {
    const std::int64_t axis = resolve_axis("view::permute", given, rank);
    seen |= 1U << axis;
    result.shape.push_back(from.shape[axis]);
    result.strides.push_back(from.strides[axis]);
  }
  if (order.size() != rank || seen + 1 != 1U << rank) {
    fail(error_code::invalid_argument, "view::permute", order, " does not name each of the ", rank, " axes once");
  }
  return {result};
}

sublayout reshape(const layout& from, const dims& shape) {
  layout result = row_major_layout(with_inferred_extent(shape, from.shape));
  if (product(from.shape) == 0) return {result};
  // From the innermost axis out, each new axis is cut from a run of old axes that continue each other.
  std::int64_t source = from.shape.size();
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (std::int64_t axis = result.shape.size() - 1; axis >= 0; --axis) {
    while (run % result.shape[axis] != 0) {
      --source;
      if (from.shape[source] == 1) continue;
      if (run == 1) stride = from.strides[source];
      if (from.strides[source] != wrapping_product(run, stride)) {
        fail(error_code::bad_shape, "view::reshape", "shape ", from.shape, " with strides ", from.strides,
             " cannot become ", result.shape, " without a copy");
      }
      run *= from.shape[source];
    }
    result.strides[axis] = stride;
    stride = wrapping_product(stride, result.shape[axis]);
    run /= result.shape[axis];
  }
  return {result};
}

sublayout broadcast_to(const layout& from, const dims& shape) {
  check_shape("view::broadcast_to", shape);
  const std::optional<dims> strides = broadcast_strides(from, shape);
  if (!strides)
    fail(error_code::bad_shape, "view::broadcast_to", "shape ", from.shape, " does not broadcast to ", shape);
  return {{shape, *strides}};
}

}  // namespace weft::detail
