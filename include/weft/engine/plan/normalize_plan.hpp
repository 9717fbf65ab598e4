// How a normalize keeps its groups on the chip, so that it reads memory once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/indexing.hpp>
#include <weft/engine/plan/tuning.hpp>
#include <weft/launch.hpp>

namespace weft::detail {

/// Who waits for whom.
enum class teamwork : std::uint8_t { block, cluster, grid };

/// The 8-byte words of a letter: each carries four bytes of a value beside the number of its round, and they are moved
/// in pairs.
WEFT_HOST_DEVICE constexpr int letter_words(int bytes) { return (bytes + 7) / 8 * 2; }

/// What the first thread of a block in a grid's team keeps in shared memory.
struct seat_notes {
  unsigned started;  ///< by the SM's clock
  int found;         ///< a free seat, or -1
};

struct seats_arguments {
  std::uint64_t seats = 0;  ///< in scratch memory; each launch fills it in
  unsigned bytes = 0;
};

/// What a state takes in the table in which columns meet.
WEFT_HOST_DEVICE constexpr int place_bytes(int state_bytes) {
  return state_bytes <= 4 ? 4 : (state_bytes <= 8 ? 8 : (state_bytes + 15) / 16 * 16);
}

/// A flat index into up to three axes, with the number of whole rows and of whole planes before it. An operand's offset
/// is a multiple of each of the three, so finding it takes no loop.
struct short_index {
  unsigned index, rows, planes;
};

struct short_space {
  int size = 0;
  short_divisor row, plane;

  [[nodiscard]] WEFT_HOST_DEVICE short_index at(int place) const {
    const auto index = static_cast<unsigned>(place);
    return {index, row.quotient(index), plane.quotient(index)};
  }
};

/// An element's number within its column, and the row that it is in: a column may be broken into rows, as a channel of
/// an NCHW tensor is into planes.
struct step_index {
  unsigned index, row;
};

struct resident_operand {
  std::uint64_t base = 0;
  std::uint64_t across[3]{};  ///< for the parts of a `short_index`
  std::uint64_t step = 0;     ///< these two for the parts of a `step_index`
  std::uint64_t jump = 0;
  access mode = access::gather;

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t at(const short_index& column) const {
    return base + column.index * across[0] + column.rows * across[1] + column.planes * across[2];
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t at(std::uint64_t origin, const step_index& place) const {
    return origin + place.index * step + place.row * jump;
  }
  /// The same for a view of `T`, whose step is known lengthwise.
  template <bool Crosswise, class T>
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t in_view(std::uint64_t origin, const step_index& place) const {
    return origin + place.index * (Crosswise ? step : sizeof(T)) + place.row * jump;
  }
};

/// A thread takes the steps first, first + stride, ... of its slot in each slab.
struct resident_share {
  int slot;
  int first;
  int vectors;
  int lane;  ///< within the whole team
};

struct fringe_share {
  int first, end;
};

/// As for a reduction, the elements form a table of columns and steps. A *slab* is a few adjacent columns that make up
/// whole groups, and a *team* of blocks shares its steps. Teams take the slabs in turn.
///
/// Crosswise, a thread keeps a vector of adjacent columns, and a group is `fold` columns that lie `cycle` apart.
/// Lengthwise, a column is a group, and a step is a vector. There the rows of a column may begin anywhere: each gives
/// the same number of aligned vectors, and the *fringe* before and after those is taken element by element.
/// Where inputs or totals differ only from row to row, each thread is *pinned* to one row, and so sees them as
/// constant.
struct resident_plan {
  bool crosswise = false;
  bool varies = false;         ///< an input other than a view differs from step to step
  bool evicts_inputs = false;  ///< at their last use they become the first to leave the L2
  bool evicts_outputs = false;
  bool keeps_cells = false;  ///< there are totals, and not all are absent
  teamwork joined_by = teamwork::block;

  int slabs = 0;
  int teams = 1;
  small_divisor team;  ///< blocks in a team
  small_divisor slots;
  small_divisor lanes;  ///< of a block
  int stride = 1;       ///< the lanes of the whole team; or, if they are pinned, those on a row
  int pinned_rows = 0;  ///< of a column, or 0
  int row_steps = 0;
  short_divisor by_stride;

  short_space columns;
  int slab_columns = 1;
  int steps = 0;
  short_divisor period;  ///< steps in a row

  unsigned phase_mask = 0;  ///< one less than the width if rows may be misaligned, and else 0
  unsigned row_phase = 0;   ///< minus the distance between rows, in elements
  unsigned body = 0;        ///< elements of a row that are in vectors
  int fringe = 0;           ///< elements in that of a column
  unsigned row_fringe = 0;  ///< and of a row
  short_divisor fringe_period;

  int vectors = 0;  ///< the most that a thread has in a slab
  int batches = 0;
  int kept = 0;             ///< the last batches, which stay in shared memory
  int in_attic = 0;         ///< the first, which stay in registers; the others are read twice
  unsigned warp_bytes = 0;  ///< of shared memory, for a warp's vectors

  short_space groups;
  int slab_groups = 1;
  /// The groups that each block finishes. If those are all of the slab's, the team needs one exchange and not two.
  int owned_groups = 1;
  small_divisor cycle;     ///< the distance between the columns of a group
  small_divisor fold;      ///< columns in a group
  small_divisor span;      ///< cycle * fold
  int mergers = 1;         ///< adjacent threads that merge a group's states within a block
  int team_mergers = 1;    ///< the same across the team
  std::int64_t count = 0;  ///< elements in a group

  unsigned warp_states_offset = 0;
  unsigned seat_notes_offset = 0;
  unsigned block_states_offset = 0;
  unsigned group_inputs_offset = 0;
  unsigned coefficients_offset = 0;

  unsigned patience[2]{};  ///< cycles that a grid's first team, and any other, waits for a block to start

  launch_config launch;
  std::size_t shared_bytes = 0;
  std::size_t scratch_bytes = 0;
  std::uint64_t seats = 0;  ///< these three in scratch memory; each launch fills them in
  std::uint64_t mailboxes = 0;
  std::uint64_t cells = 0;

  /// Lengthwise, a column has a cell for every 2^cell_bits lanes, of which there are `column_cells`. Crosswise, each
  /// block of a team has a row of cells, with one for every column.
  int cell_bits = 0;
  int column_cells = 0;

  [[nodiscard]] WEFT_HOST_DEVICE resident_share share_of(bool across, int member, int thread) const {
    const small_divisor& adjacent = across ? slots : lanes;
    const int outer = adjacent.quotient(thread);
    const int inner = thread - outer * adjacent.value;
    const int lane = across ? outer : inner;
    const int first = member * lanes.value + lane;
    if (!across && pinned_rows > 0) {
      const auto row = static_cast<int>(by_stride.quotient(static_cast<unsigned>(first)));
      const int within = first - row * stride;
      if (row >= pinned_rows) return {outer, 0, 0, first};
      return {outer, row * row_steps + (within < row_steps ? within : 0),
              within + (vectors - 1) * stride < row_steps ? vectors : vectors - 1, first};
    }
    const int own = first + (vectors - 1) * stride < steps ? vectors : vectors - 1;
    return {across ? inner : outer, first, lane < lanes.value ? own : 0, first};
  }

  /// The elements before a row's first vector. `phase` is the address of the column in a view, in elements.
  [[nodiscard]] WEFT_HOST_DEVICE unsigned head_of(unsigned row, unsigned phase) const {
    return (row * row_phase - phase) & phase_mask;
  }
  /// A step has `width` elements of the column: crosswise, one.
  [[nodiscard]] WEFT_HOST_DEVICE step_index vector_at(int step, int width, unsigned phase) const {
    const auto index = static_cast<unsigned>(step);
    const unsigned row = period.quotient(index);
    return {width == 1 ? index : index * static_cast<unsigned>(width) + head_of(row, phase), row};
  }
  /// A lane takes the elements first, first + stride, ... below `end` of the fringe: of its own row's if it is pinned.
  /// The last lanes come first, since they have the least else to do.
  [[nodiscard]] WEFT_HOST_DEVICE fringe_share fringe_of(int lane) const {
    if (pinned_rows == 0) return {stride - 1 - lane, fringe};
    const auto row = static_cast<int>(by_stride.quotient(static_cast<unsigned>(lane)));
    const int start = row * static_cast<int>(row_fringe);
    return {start + (row + 1) * stride - 1 - lane, row < pinned_rows ? start + static_cast<int>(row_fringe) : 0};
  }

  [[nodiscard]] WEFT_HOST_DEVICE step_index fringe_at(int number, unsigned phase) const {
    const unsigned row = fringe_period.quotient(static_cast<unsigned>(number));
    const unsigned within = static_cast<unsigned>(number) - row * row_fringe;
    return {row * body + (within < head_of(row, phase) ? within : within + body), row};
  }

  /// These two count from the start of the slab.
  [[nodiscard]] WEFT_HOST_DEVICE int group_of(int column) const {
    return column - cycle.quotient(column) * cycle.value + span.quotient(column) * cycle.value;
  }
  [[nodiscard]] WEFT_HOST_DEVICE int column_of(int group, int part) const {
    return group + cycle.quotient(group) * (span.value - cycle.value) + part * cycle.value;
  }
  [[nodiscard]] WEFT_HOST_DEVICE int groups_in(int slab) const {
    const int left = groups.size - slab * slab_groups;
    return left < slab_groups ? left : slab_groups;
  }
  [[nodiscard]] WEFT_HOST_DEVICE bool finishes_all() const { return owned_groups == slab_groups; }
  [[nodiscard]] WEFT_HOST_DEVICE int seat_words() const { return 2 + team.value; }
  [[nodiscard]] WEFT_HOST_DEVICE int state_places() const { return finishes_all() ? 2 : 1; }
};

template <int Operands>
struct resident_arguments {
  resident_plan plan;
  resident_operand operands[Operands];
};

}  // namespace weft::detail
