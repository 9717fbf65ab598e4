#include "axes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <weft/engine/tuning.hpp>

namespace weft::detail {
namespace {

/// Whole steps of the outermost axis, since broadcast operands mostly repeat along that one.
std::int64_t choose_pitch(const axis_list& axes, std::int64_t width, std::int64_t depth, std::int64_t threads) {
  const std::int64_t outer = axes[axes.size() - 1].extent;
  const std::int64_t inner = axes.elements() / outer;
  // Rows start on cache lines if that leaves enough of them for a band, and otherwise on vectors.
  const std::int64_t line = std::min<std::int64_t>(threads, tuning::line_bytes / tuning::vector_bytes) * width;
  std::int64_t group = line / std::gcd(line, inner);
  if (group * depth > outer) group = width / std::gcd(width, inner);
  const std::int64_t steps = ceil_div(ceil_div(threads * width, inner), group) * group;
  if (steps * depth <= outer) return steps * inner;
  // That axis is too short for a band. A long innermost one that divides evenly can be a band by itself.
  const std::int64_t part = axes[0].extent / depth;
  if (axes[0].extent % (depth * width) == 0 && part >= tuning::warp * width) return part;
  return steps < outer ? steps * inner : axes.elements() / width * width;
}

}  // namespace

axis_list axes_in_memory_order(const problem& work, bool reduced, const operand& lead) {
  axis_list axes;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (work.reduces(axis) == reduced && work.shape[axis] != 1) axes.push_back({work.shape[axis], axis});
  }
  if (axes.elements() == 0) {
    axes = {};
    axes.push_back({0, 0, 0});
  }
  // Subtracting one sends a zero stride to the end. Ties keep row-major order.
  const auto place = [&](const loop_axis& axis) {
    const auto stride = static_cast<std::uint64_t>(axis.stride(lead));
    return std::pair{std::min(stride, -stride) - 1, -axis.source};
  };
  std::ranges::partial_sort(axes, axes.end(), {}, place);
  return axes;
}

axis_list merged(const problem& work, const axis_list& axes) {
  axis_list result;
  for (const loop_axis& axis : axes) {
    const auto continues = [&](const operand& one) {
      const loop_axis& inner = result[result.size() - 1];
      return axis.stride(one) == __int128_t{inner.stride(one)} * inner.extent;
    };
    if (!result.empty() && std::ranges::all_of(work.operands, continues)) {
      result[result.size() - 1].extent *= axis.extent;
    } else {
      result.push_back(axis);
    }
  }
  return result;
}

divisor divisor_of(std::int64_t value) {
  const auto wide = static_cast<std::uint64_t>(value);
  const int shift = static_cast<int>(std::bit_width(wide - 1));
  return {.value = value,
          .multiplier = static_cast<std::uint64_t>((__uint128_t{1} << (63 + shift)) / wide) + 1,
          .shift = shift};
}

index_space space_of(const axis_list& axes) {
  index_space space;
  space.size = 1;
  for (const loop_axis& axis : axes) {
    if (space.rank > 0) space.periods[space.rank - 1] = divisor_of(space.size);
    space.size *= axis.extent;
    ++space.rank;
  }
  return space;
}

stride_map map_of(const axis_list& axes, const std::array<std::uint64_t, max_rank>& strides) {
  stride_map map;
  map.step = strides[0];
  for (std::size_t d = 0; d + 1 < axes.size(); ++d) {
    map.jumps[d] = strides[d + 1] - static_cast<std::uint64_t>(axes[d].extent) * strides[d];
    if (map.jumps[d] == 0) continue;
    if (map.last == 0) map.first = static_cast<int>(d);
    map.last = static_cast<int>(d) + 1;
  }
  return map;
}

stride_map map_of(const axis_list& axes, const operand& of) {
  std::array<std::uint64_t, max_rank> strides{};
  for (std::size_t d = 0; d < axes.size(); ++d) {
    strides[d] = static_cast<std::uint64_t>(axes[d].stride(of)) * static_cast<std::uint64_t>(of.element_size);
  }
  return map_of(axes, strides);
}

banding banding_of(const axis_list& axes, int width, int depth, int threads) {
  const std::int64_t vectors = axes.elements() / width;
  const std::int64_t row = axes.empty() || vectors == 0 ? 1 : choose_pitch(axes, width, depth, threads) / width;
  const std::int64_t whole_bands = vectors / row / depth;
  return {.pitch = row * width,
          .body = vectors * width,
          .batches = whole_bands * row + std::min(row, vectors - whole_bands * row * depth),
          .batches_per_band = divisor_of(row)};
}

std::uint64_t offset_bits(const stride_map& map) {
  std::uint64_t bits = map.step;
  for (const std::uint64_t jump : map.jumps) bits |= jump;
  return bits;
}

access access_for(const operand& of, int width, const index_space& space, const stride_map& map,
                  std::uint64_t elsewhere) {
  if (width == 1) return access::vector;
  if (map.first != map.last && run_length(space, map) % width != 0) return access::gather;
  if (map.step == 0) return access::splat;
  for (const std::uint64_t jump : map.jumps) elsewhere |= jump;
  const auto alignment =
      static_cast<std::uint64_t>(std::min<std::int64_t>(width * of.element_size, tuning::vector_bytes));
  const bool adjacent = map.step == static_cast<std::uint64_t>(of.element_size);
  return adjacent && elsewhere % alignment == 0 ? access::vector : access::gather;
}

}  // namespace weft::detail
