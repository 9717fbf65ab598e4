// Where a view's part of a tile lies in shared memory, and how it gets there.
#pragma once

#include <array>

#include "shape.hpp"

namespace weft::detail {

/// Every view passes through shared memory, except the outputs of a reduction.
inline bool is_copied(const operand& one) {
  return one.kind == operand_kind::tensor && one.role == operand_role::per_element;
}

/// The axes along which an operand moves, fastest first.
axis_order memory_order(const short_list<tile_axis>& axes, const operand& of);

/// Whether an axis with this stride in bytes extends a run of `bytes`. Small gaps may be read, but not written.
inline bool extends_run(const operand& of, std::int64_t stride, std::int64_t bytes) {
  return of.written ? stride == bytes : stride < bytes + tuning::sector_bytes;
}

class tile_layout {
 public:
  tile_layout(const short_list<tile_axis>& axes, const operand& of);

  /// A multiple of 16.
  [[nodiscard]] std::int64_t bytes() const;
  [[nodiscard]] const shared_strides& strides() const { return strides_; }
  /// For a tile that starts at `offset` in shared memory.
  [[nodiscard]] tile_copy copy_at(std::int64_t offset, int threads) const;

 private:
  [[nodiscard]] std::int64_t headroom() const;
  void measure_runs(tile_copy& copy) const;
  void bound(tile_copy& copy, bool whole_chunks) const;
  /// A power of two, up to a sector, that the address of every run is a multiple of.
  [[nodiscard]] std::int64_t run_alignment(const tile_copy& copy) const;
  /// For places that are `bytes` apart along a run.
  [[nodiscard]] run_walk run_walk_of(const planned_walk& planned, std::int64_t bytes) const;

  const short_list<tile_axis>& axes_;
  const operand& of_;
  axis_order order_;
  std::size_t run_axes_ = 0;  ///< the first of `order_` make up a run
  shared_strides strides_{};
  std::int64_t low_ = 0;  ///< from the first element to the lowest byte
  std::int64_t span_;
};

}  // namespace weft::detail
