// The shape of a box, and where an operand's part of it lies in shared memory.
#pragma once

#include <array>
#include <weft/engine/plan/boxes_plan.hpp>

#include "../table.hpp"

namespace weft::detail {

/// The inner and the outer reduced axis, and then the groups.
inline constexpr std::size_t box_rank = 3;
inline constexpr std::size_t group_axis = 2;
using box_strides = std::array<std::int64_t, box_rank>;
using box_axes = std::array<std::size_t, box_rank>;

struct box_shape {
  std::array<loop_axis, box_rank> whole{};
  std::array<tile_amount, box_rank> extents{};
  std::size_t cut = 0;  ///< the axis that a team shares out
  int team = 1;
  axis_list boxes;  ///< the axes that number them

  /// The table has one or two axes of steps, and up to three of columns. The team may come out smaller than is asked.
  box_shape(const table& of, std::int64_t groups, int blocks);

  [[nodiscard]] int size(std::size_t axis) const { return extents[axis].usual; }
  [[nodiscard]] std::int64_t elements() const { return std::int64_t{size(0)} * size(1) * size(2); }
  /// In bytes.
  [[nodiscard]] box_strides strides_of(const operand& one) const;
  [[nodiscard]] std::int64_t member_stride(const operand& one) const;
};

/// The last extent is that of the loop.
box_walk box_walk_of(const std::array<tile_amount, box_rank>& extents, int near_bits, std::int64_t far_pieces);
box_point along(const box_axes& axes, const box_strides& strides);

class box_layout {
 public:
  /// An element takes `size` bytes there. With 0 the operand is not copied.
  box_layout(const box_shape& shape, const operand& of, int size);

  /// A multiple of 16.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// Those that the walks follow.
  [[nodiscard]] const box_strides& strides() const { return strides_; }
  /// The bytes that are unbroken in global memory, and whether such a run may share a sector with another.
  [[nodiscard]] std::int64_t run_bytes() const { return run_bytes_; }
  [[nodiscard]] bool splits_sectors() const { return offset_bits_ % tuning::sector_bytes != 0; }
  [[nodiscard]] box_copy copy() const { return copy_; }
  /// The chunks or elements that are copied.
  [[nodiscard]] std::int64_t pieces() const;
  /// Whether every element of the two has the same place, if their copies begin at the same offset.
  [[nodiscard]] bool matches(const box_layout& other) const;

  /// All but its walks.
  [[nodiscard]] box_operand at(std::int64_t offset, int threads) const;
  [[nodiscard]] bool moves() const;

 private:
  void lay_out_chunks();
  void lay_out_elements();
  [[nodiscard]] int first_radix() const;

  const box_shape* shape_;
  const operand* of_;
  int size_;
  box_strides global_;
  box_strides strides_;
  short_list<std::size_t, box_rank> order_;  ///< the axes along which it moves, fastest first
  std::size_t run_axes_ = 1;                 ///< the first of those make up the first digit of its copy
  tile_amount run_;                          ///< that digit's extent
  box_copy copy_ = box_copy::elements;
  std::uint64_t offset_bits_ = 0;  ///< the bitwise or of the ends of all runs
  std::int64_t run_bytes_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace weft::detail
