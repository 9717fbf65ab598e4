// How a normalize takes groups that are each one aligned row, which its threads hold in registers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/normalize_plan.hpp>

namespace weft::detail {

/// A thread's vectors in a row. They start at the elements first, first + pitch, ... that are below `end`.
struct row_share {
  unsigned first, pitch, end;

  [[nodiscard]] WEFT_HOST_DEVICE unsigned at(int vector) const { return first + static_cast<unsigned>(vector) * pitch; }
  [[nodiscard]] WEFT_HOST_DEVICE bool has(int vector) const { return at(vector) < end; }
};

/// A block's shared memory starts with two barriers. The places of the warps' states follow, in whole words.
inline constexpr unsigned row_barrier_bytes = 16;
WEFT_HOST_DEVICE constexpr int state_words(int bytes) { return (bytes + 3) / 4; }

struct row_operand {
  std::uint64_t base = 0;
  std::uint64_t across[3]{};  ///< for the parts of a `short_index`
  unsigned step = 0;
  access mode = access::splat;  ///< in memory, never a gather
  bool moves = false;           ///< it differs from one row to the next

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t at(const short_index& row) const {
    return base + row.index * across[0] + row.rows * across[1] + row.planes * across[2];
  }
};

/// A block has `slots` rows at once, with `lanes` threads on each. A long row is shared by the blocks of a cluster.
///
/// With no totals, a team takes that many rows and ends. With totals it goes on through a *segment*: rows that differ
/// along one axis, over which the totals reduce. `parts` teams take a segment's rows in turn, and each leaves a cell
/// for every element of a row.
struct rows_plan {
  short_space rows;
  unsigned length = 0;  ///< elements in a row
  small_divisor lanes;  ///< a power of two, or whole warps
  int lanes_in_warp = 1;
  int slots = 1;
  int team_bits = 0;         ///< the logarithm of a team's blocks
  int mergers = 1;           ///< threads of a warp that merge the states of a row's warps
  unsigned places = 0;       ///< for the states of one turn
  bool keeps_cells = false;  ///< false if every total is absent

  int segment = 1;  ///< rows in one
  int parts = 1;
  short_divisor by_parts;
  int stages = 0;  ///< rows that a thread has on their way through its ring
  unsigned ring_offset = 0;
  unsigned sums_offset = 0;
  unsigned sums_pitch = 0;  ///< a little over the threads, which spreads a vector's elements over the banks
  std::uint64_t cells = 0;  ///< in scratch memory; each launch fills it in

  [[nodiscard]] WEFT_HOST_DEVICE row_share share_of(int member, int lane, int width) const {
    return {static_cast<unsigned>((member * lanes.value + lane) * width),
            static_cast<unsigned>((lanes.value << team_bits) * width), length};
  }
};

template <int Operands>
struct rows_arguments {
  rows_plan plan;
  row_operand operands[Operands];
};

}  // namespace weft::detail
