// How a normalize takes groups that are each one row, which its threads hold in registers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/normalize_plan.hpp>

namespace weft::detail {

/// A thread may have one element before the aligned vectors of a ragged row, and one after them.
inline constexpr int fringe_places = 2;

/// A thread's vectors in a row. They start at the elements first, first + pitch, ... that are below `end`.
struct row_share {
  static constexpr unsigned none = ~0U;

  unsigned first, pitch, end;
  unsigned fringe[fringe_places] = {none, none};

  [[nodiscard]] WEFT_HOST_DEVICE unsigned at(int vector) const { return first + static_cast<unsigned>(vector) * pitch; }
  [[nodiscard]] WEFT_HOST_DEVICE bool has(int vector) const { return at(vector) < end; }
  [[nodiscard]] WEFT_HOST_DEVICE bool has_fringe(int place) const { return fringe[place] != none; }
};

/// The lane that has an element of a row, and which of its elements that is. Its fringe follows its vectors.
struct row_holder {
  unsigned lane, element;
};

/// A block's shared memory starts with two barriers. The places of the warps' states follow, in whole words.
inline constexpr unsigned row_barrier_bytes = 16;
WEFT_HOST_DEVICE constexpr int state_words(int bytes) { return (bytes + 3) / 4; }

struct row_operand {
  std::uint64_t base = 0;
  std::uint64_t across[3]{};  ///< for the parts of a `short_index`
  unsigned step = 0;
  access mode = access::splat;  ///< in memory, a gather only where rows are ragged and it does not move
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
///
/// *Ragged* rows begin or end within a vector, and always go through segments. A thread's rows all have one *phase*,
/// which is their first address in elements, modulo the width. So its vectors are aligned, and in the same columns.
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

  unsigned row_phase = 0;  ///< what each row of a segment adds to the phase
  int segment = 1;         ///< rows in one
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

  [[nodiscard]] WEFT_HOST_DEVICE row_share ragged_share_of(unsigned phase, unsigned lane, unsigned width) const {
    const unsigned head = -phase & (width - 1);
    const unsigned end = length - (length - head) % width;
    return {head + lane * width,
            static_cast<unsigned>(lanes.value) * width,
            end,
            {lane < head ? lane : row_share::none, end + lane < length ? end + lane : row_share::none}};
  }

  /// The reverse, where a thread has `vectors`.
  [[nodiscard]] WEFT_HOST_DEVICE row_holder holder_of(unsigned column, unsigned phase, unsigned width,
                                                      unsigned vectors) const {
    const row_share share = ragged_share_of(phase, 0, width);
    if (column < share.first) return {column, vectors * width};
    if (column >= share.end) return {column - share.end, vectors * width + 1};
    const unsigned number = (column - share.first) / width;
    const auto vector = static_cast<unsigned>(lanes.quotient(static_cast<int>(number)));
    return {number - vector * static_cast<unsigned>(lanes.value), vector * width + (column - share.first) % width};
  }
};

template <int Operands>
struct rows_arguments {
  rows_plan plan;
  row_operand operands[Operands];
};

}  // namespace weft::detail
