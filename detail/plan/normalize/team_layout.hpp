// Lays out the shared and scratch memory of a one-pass normalize, and who merges what, for a given choice of teams.
#pragma once

#include <algorithm>
#include <bit>

#include "../axes.hpp"
#include "teams.hpp"

namespace weft::detail {

inline int floor_power(std::int64_t n) {
  return static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(n, 1))));
}

inline int parts_of(std::int64_t n, std::int64_t part) { return static_cast<int>(ceil_div(n, part)); }

inline short_space short_space_of(const axis_list& axes) {
  const index_space space = space_of(axes);
  return {static_cast<int>(space.size), short_divisor(space.periods[0]), short_divisor(space.periods[1])};
}

/// Whether an output of this many vectors would be gone from the L2 before the next op gets there.
inline bool outgrows_l2(std::int64_t vectors, int l2_bytes) {
  return 4 * vectors * tuning::vector_bytes > 3 * std::int64_t{l2_bytes};
}

/// The steps from one vector of a thread to its next. It is 0 if there are too few threads to pin one to each row.
int stride_of(const table_sizes& sizes, const arrangement& of);

/// Lengthwise, how many adjacent lanes share a cell.
int lanes_per_cell(const table_sizes& sizes, const arrangement& of);

/// The groups of a slab that each block finishes: all, unless a grid's team would then read too many letters.
int owned_groups(const arrangement& of);

/// The shared memory of a block, for its vectors and for all else.
int vector_bytes_of(const table_sizes& sizes, const resident_kernels& kernels, const arrangement& of);
int other_bytes_of(const table_sizes& sizes, const resident_kernels& kernels, const arrangement& of);

/// A plan that lacks only the index spaces.
resident_plan plan_for(const table_sizes& sizes, const team_limits& limits, const arrangement& chosen);

}  // namespace weft::detail
