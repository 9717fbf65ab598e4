#include "layouts.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace testing {
namespace {

/// `order` lists the axes from the outermost.
placement dense(const weft::dims& shape, const std::vector<std::int64_t>& order) {
  placement result{shape, shape, 0, 1};
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    result.strides[*axis] = result.storage;
    result.storage *= shape[*axis];
  }
  return result;
}

std::vector<std::int64_t> in_order(std::int64_t rank) {
  std::vector<std::int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

bool one_in(generator& random, std::int64_t n) { return pick(random, 1, n) == 1; }

}  // namespace

std::int64_t pick(generator& random, std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(high - low + 1));
}

std::int64_t size_of(const weft::dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

placement row_major(const weft::dims& shape) { return dense(shape, in_order(shape.size())); }

placement channels_last(const weft::dims& shape) {
  std::vector<std::int64_t> order = in_order(shape.size());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return dense(shape, order);
}

placement random_placement(generator& random, const weft::dims& shape) {
  std::vector<std::int64_t> order = in_order(shape.size());
  if (one_in(random, 3)) std::ranges::shuffle(order, random);
  if (one_in(random, 2) || size_of(shape) == 0) return dense(shape, order);
  weft::dims whole = shape;
  weft::dims steps = shape;
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    steps[axis] = one_in(random, 8) ? 2 : 1;
    whole[axis] = shape[axis] * steps[axis] + (one_in(random, 4) ? pick(random, 1, shape[axis] < 8 ? 1 : 8) : 0);
  }
  placement result = dense(whole, order);
  result.shape = shape;
  result.offset = one_in(random, 3) ? pick(random, 1, 9) : 0;
  result.storage += result.offset;
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    result.strides[axis] *= steps[axis];
    if (!one_in(random, 6)) continue;
    result.offset += (shape[axis] - 1) * result.strides[axis];
    result.strides[axis] *= -1;
  }
  return result;
}

weft::dims random_shape(generator& random, std::int64_t least_rank, std::int64_t most) {
  constexpr std::array extents = {1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 32, 33, 49, 64, 128, 196, 257, 1024, 4099};
  const std::int64_t rank = pick(random, least_rank, one_in(random, 5) ? weft::max_rank : 4);
  std::vector<std::int64_t> shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t room = rank > 4 ? std::min<std::int64_t>(most, 5) : most;
    const std::int64_t fitting = std::ranges::upper_bound(extents, room) - extents.begin();
    shape.push_back(extents[pick(random, 0, fitting - 1)]);
    most /= shape.back();
  }
  std::ranges::shuffle(shape, random);
  return shape;
}

weft::dims random_broadcast(generator& random, const weft::dims& shape) {
  if (one_in(random, 3)) return shape;
  weft::dims result;
  for (std::int64_t axis = one_in(random, 2) ? 0 : pick(random, 0, shape.size()); axis < shape.size(); ++axis) {
    result.push_back(one_in(random, 3) ? 1 : shape[axis]);
  }
  return result;
}

weft::dims random_axes(generator& random, std::int64_t rank) {
  weft::dims axes;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (one_in(random, 2)) axes.push_back(axis);
  }
  return axes;
}

std::vector<std::int64_t> offsets_in(const weft::dims& shape, const placement& of) {
  std::vector<std::int64_t> offsets = {of.offset};
  const std::int64_t added = shape.size() - of.shape.size();
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t stride = axis < added || of.shape[axis - added] == 1 ? 0 : of.strides[axis - added];
    std::vector<std::int64_t> finer;
    finer.reserve(offsets.size() * shape[axis]);
    for (const std::int64_t outer : offsets) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) finer.push_back(outer + i * stride);
    }
    offsets.swap(finer);
  }
  return offsets;
}

weft::dims reduced_shape(const weft::dims& shape, const weft::dims& axes) {
  weft::dims result = shape;
  for (const std::int64_t axis : axes) result[axis] = 1;
  return result;
}

}  // namespace testing
