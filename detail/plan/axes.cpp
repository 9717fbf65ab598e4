#include "axes.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "../support/tuning.hpp"

namespace weft::detail {
namespace {

/// Whole steps of the outermost axis, since broadcast operands mostly repeat along that one.
std::int64_t choose_pitch(const axis_list& axes, std::int64_t width, std::int64_t depth, std::int64_t threads,
                          std::int64_t adjacent, std::int64_t period) {
  const std::int64_t outer = axes[axes.size() - 1].extent;
  const std::int64_t inner = floor_div(axes.elements(), outer);
  // Rows start on cache lines if that leaves enough of them for a band, and otherwise on vectors.
  const std::int64_t line = std::min<std::int64_t>(threads, tuning::line_bytes / tuning::vector_bytes) * width;
  std::int64_t group = floor_div(line, std::gcd(line, inner));
  if (group * depth > outer) group = floor_div(width, std::gcd(width, inner));
  group = std::lcm(group, period);
  const std::int64_t steps = ceil_div(ceil_div(threads * width, inner), group) * group;
  // That axis may be too short for a band, or leave much of its last band empty. Then another that divides evenly can
  // be a band by itself.
  const std::int64_t covered = ceil_div(outer, steps * depth) * steps * depth;
  if (covered - outer <= covered / 4) return steps * inner;
  std::int64_t within = inner;
  for (std::size_t d = axes.size() - 1; d-- > 0; within /= axes[d].extent) {
    const std::int64_t part = within / depth;
    if (axes[d].extent % depth == 0 && part % width == 0 && part >= adjacent * width) return part;
  }
  return steps < outer ? steps * inner : axes.elements() & -width;
}

}  // namespace

axis_list axes_in_memory_order(const problem& work, bool reduced, const operand& lead) {
  // Subtracting one sends a zero stride to the end. Ties keep row-major order.
  const auto place = [&](const loop_axis& axis) {
    const auto stride = static_cast<std::uint64_t>(axis.stride(lead));
    return std::min(stride, -stride) - 1;
  };
  axis_list axes;
  for (std::int64_t axis = work.shape.size() - 1; axis >= 0; --axis) {
    if (work.reduces(axis) == reduced && work.shape[axis] != 1) axes.insert_by({work.shape[axis], axis, 1}, place);
  }
  if (axes.elements() == 0) {
    axes = {};
    axes.push_back({0, 0, 0});
  }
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

double bytes_of(const problem& work, const operand& of) {
  double bytes = of.in_memory() ? static_cast<double>(of.element_size) : 0;
  if (of.kind == operand_kind::taken) bytes = static_cast<double>(of.behind.table.element_size);
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (of.strides[axis] != 0) bytes *= static_cast<double>(work.shape[axis]);
  }
  return bytes;
}

const operand& largest_of(const problem& work, std::span<const operand> candidates) {
  return *std::ranges::max_element(candidates, {}, [&](const operand& one) { return bytes_of(work, one); });
}

bool is_scattered(const problem& work, const axis_list& axes, const operand& of) {
  if (of.kind != operand_kind::tensor || bytes_of(work, of) <= tuning::cached_view_bytes) return false;
  axis_list own;
  for (const loop_axis& axis : axes) {
    if (axis.stride(of) != 0) own.insert_by(axis, [&](const loop_axis& one) { return std::abs(one.stride(of)); });
  }
  // Follow the view's own order while `axes` do.
  const loop_axis* next = own.begin();
  std::int64_t run = of.element_size;
  std::int64_t passed = 1;
  std::int64_t sectors = 1;
  const loop_axis& outermost = axes[axes.size() - 1];
  const bool repeats = outermost.stride(of) == 0 && outermost.extent >= 4;
  for (const loop_axis& axis : axes) {
    if (next == own.end()) break;
    const std::int64_t stride = std::abs(next->stride(of)) * of.element_size;
    if (run >= tuning::good_run_bytes || stride >= run + tuning::sector_bytes) break;
    if (axis.stride(of) == 0 && next == own.begin() && sectors == 1 &&
        passed * axis.extent * of.element_size >= tuning::splat_bytes)
      break;
    if (std::abs(axis.stride(of)) == std::abs(next->stride(of))) {
      if (sectors > 1 && repeats && sectors <= tuning::cached_sectors) return false;
      if (sectors > 1)
        return run < std::int64_t{2} * tuning::sector_bytes ||
               (passed > tuning::near_elements && run % tuning::line_bytes != 0);
      run += (next++->extent - 1) * stride;
    } else if (axis.stride(of) != 0) {
      sectors *= axis.extent;
    }
    passed *= axis.extent;
  }
  return false;
}

divisor divisor_of(std::int64_t value) {
  const auto wide = static_cast<std::uint64_t>(value);
  const int shift = static_cast<int>(std::bit_width(wide - 1));
  if (std::has_single_bit(wide)) return {.value = value, .multiplier = (std::uint64_t{1} << 63) + 1, .shift = shift};
  return {.value = value,
          .multiplier = static_cast<std::uint64_t>((__uint128_t{1} << (63 + shift)) / wide) + 1,
          .shift = shift};
}

small_divisor small_divisor_of(std::int64_t value) {
  return {static_cast<int>(value), (1U << 31) / static_cast<unsigned>(value) + 1};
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

banding banding_of(const axis_list& axes, int width, int depth, int threads, int adjacent, std::int64_t period) {
  const std::int64_t vectors = floor_div(axes.elements(), width);
  const std::int64_t row =
      axes.empty() || vectors == 0 ? 1 : floor_div(choose_pitch(axes, width, depth, threads, adjacent, period), width);
  const std::int64_t whole_bands = floor_div(vectors, row * depth);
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
  if (map.first != map.last && (run_length(space, map) & (width - 1)) != 0) return access::gather;
  if (map.step == 0) return access::splat;
  for (const std::uint64_t jump : map.jumps) elsewhere |= jump;
  const std::uint64_t alignment = tuning::vector_alignment(static_cast<std::size_t>(width * of.element_size));
  const bool adjacent = map.step == static_cast<std::uint64_t>(of.element_size);
  return adjacent && (elsewhere & (alignment - 1)) == 0 ? access::vector : access::gather;
}

}  // namespace weft::detail
