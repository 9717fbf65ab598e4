// Chooses a tile's extents, and lays each view's part of it out in shared memory.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <weft/engine/plan/tiling.hpp>

#include "../../cuda/runtime.hpp"
#include "../axes.hpp"
#include "walks.hpp"

namespace weft::detail {

struct tile_axis {
  loop_axis whole;
  bool reduced = false;
  std::int64_t size = 1;
  unsigned edge_bit = 0;

  [[nodiscard]] std::int64_t tiles() const { return ceil_div(whole.extent, size); }
  [[nodiscard]] tile_amount amount() const {
    return {static_cast<int>(size), static_cast<int>(whole.extent - (tiles() - 1) * size), edge_bit};
  }
  /// Modulo 2^64.
  [[nodiscard]] std::uint64_t byte_stride(const operand& of) const {
    return static_cast<std::uint64_t>(whole.stride(of)) * static_cast<std::uint64_t>(of.element_size);
  }
};

struct tile_limits {
  std::int64_t shared_bytes;
  std::int64_t elements;
  std::int64_t groups;  ///< elements along the kept axes
};

/// Enough elements to be worth a block, and few enough to leave several tiles for each SM.
std::int64_t most_tile_elements(const problem& work, const device_facts& device);

inline std::int64_t shared_bytes_for(int tiles_per_sm, const device_facts& device) {
  return std::min(device.shared_bytes_per_sm / tiles_per_sm - tuning::reserved_shared_bytes,
                  device.shared_bytes_per_block);
}

/// Positions in a tile's list of axes.
using axis_order = short_list<std::size_t>;

/// It starts as one element, and grows.
class tile_shape {
 public:
  tile_shape(const problem& work, const axis_list& kept, const axis_list& reduced);

  /// The kept axes and then the reduced ones, as they were given.
  [[nodiscard]] const short_list<tile_axis>& axes() const { return axes_; }
  [[nodiscard]] std::int64_t elements(bool reduced) const;
  [[nodiscard]] std::int64_t tiles(bool reduced) const;
  [[nodiscard]] std::int64_t shared_bytes() const;

  /// Takes in all of the reduced axes, if the tile then stays within the limits.
  bool take_whole_groups(const tile_limits& limits);
  /// Doubles the axis that saves the most traffic, by lengthening runs or reusing broadcast elements, again and again,
  /// while the limits allow and more than `tolerable` of the traffic is at stake.
  void cut_traffic(const tile_limits& limits, double tolerable);
  /// Grows along the kept or the reduced axes in turn, as far as the limits allow.
  void fill(const tile_limits& limits, bool reduced);
  /// Evens out the tiles, and numbers them, kept axes first. The shape is then final.
  tile_grid settle();

  /// The kept or the reduced axes for a walk, in the order in which `lead` lies in memory.
  [[nodiscard]] walk_axes walk_order(bool reduced, const operand& lead) const;
  /// Fills in a plan for each operand, for these walks over the kept and the reduced axes.
  void describe(const planned_walk& kept, const planned_walk& reduced, int threads,
                std::span<tile_operand> plans) const;
  /// The plan of an operand that is not copied to shared memory, and has these strides along the axes.
  [[nodiscard]] tile_operand describe_direct(const planned_walk& kept, const planned_walk& reduced,
                                             const std::array<std::uint64_t, max_rank>& strides) const;

 private:
  /// For each axis, the bytes for each element that a tile twice as long would halve.
  [[nodiscard]] std::array<double, max_rank> traffic_at_stake() const;
  [[nodiscard]] bool within(const tile_limits& limits) const;
  void try_part_of_doubling(tile_axis& axis, const tile_limits& limits);
  bool try_size(tile_axis& axis, std::int64_t size, const tile_limits& limits);

  const problem& work_;
  short_list<tile_axis> axes_;
};

}  // namespace weft::detail
