// How a normalize keeps its groups on the chip, so that it reads memory once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <weft/engine/indexing.hpp>
#include <weft/engine/problem.hpp>
#include <weft/engine/runtime.hpp>
#include <weft/engine/tiling.hpp>

namespace weft::detail {

/// The two kernels that were compiled for a call's types.
struct resident_kernels {
  int width = 1;
  int staged = 0;  ///< the reducer's views
  int state_bytes = 0;
  int coefficient_bytes = 0;
  int architecture = 0;
};

/// Who waits for whom.
enum class teamwork : std::uint8_t { block, cluster, grid };

/// Words with a round's number in them, which need no fence. Each carries four bytes.
WEFT_HOST_DEVICE constexpr int letter_words(int bytes) { return (bytes + 7) / 8 * 2; }

/// An index below 2^31 in a space of up to three axes. Every operand's offset follows from it without a loop.
struct short_index {
  unsigned index, rows, planes;

  WEFT_HOST_DEVICE short_index(const index_space& space, int at)
      : index(static_cast<unsigned>(at)),
        rows(static_cast<unsigned>(space.periods[0].quotient(at))),
        planes(static_cast<unsigned>(space.periods[1].quotient(at))) {}

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t offset(const stride_map& map) const {
    return index * map.step + rows * map.jumps[0] + planes * map.jumps[1];
  }
};

/// An operand's address at step i of a column is that of the column, + i * step + (i / period) * jump.
struct resident_operand {
  std::uint64_t base = 0;
  stride_map columns{};
  std::uint64_t step = 0;
  std::uint64_t jump = 0;
  std::uint64_t advance = 0;  ///< from one vector of a batch to the next
  std::uint64_t inner = 0;    ///< between the elements of a vector
  access mode = access::gather;

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t at(const short_index& column) const {
    return base + column.offset(columns);
  }
};

/// The steps first, first + pitch, ... that are below the end of the column.
struct resident_batch {
  int first;
  int row;
  int left;  ///< steps from the first to the end, or 0 if the thread has no such batch

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t in(const resident_operand& operand, std::uint64_t origin) const {
    return origin + static_cast<unsigned>(first) * operand.step + static_cast<unsigned>(row) * operand.jump;
  }
};

/// A thread's batches in each slab are first, first + lanes, ... below end.
struct resident_share {
  int slot;
  int first;
  int end;
};

/// As for a reduction, the elements form a table of columns and steps. A *slab* is a few adjacent columns that make up
/// whole groups, and a *team* of blocks shares its steps. Teams take the slabs in turn.
///
/// Lengthwise, a column is a group, and a step is a vector. Crosswise, a thread keeps a vector of adjacent columns, and
/// a group is `fold` columns that lie `cycle` apart.
struct resident_plan {
  bool crosswise = false;
  teamwork joined_by = teamwork::block;
  index_space groups;
  index_space columns;
  std::int64_t count = 0;  ///< elements in a group
  int steps = 0;
  divisor period;
  divisor pitch;  ///< as in a `banding`
  int all_batches = 0;
  bool varies = false;  ///< an input other than a view differs from step to step

  int slabs = 0;
  int slab_columns = 1;
  int slab_groups = 1;
  small_divisor cycle;
  small_divisor fold;
  small_divisor span;  ///< cycle * fold

  small_divisor team;
  int teams = 1;
  unsigned stagger = 0;  ///< nanoseconds between the starts of one team and the next
  int chunk = 0;         ///< batches of each block of a team
  small_divisor slots;
  small_divisor lanes;

  int batches = 0;  ///< of a thread in each slab
  int kept = 0;     ///< the last of them, which stay in shared memory; the others are read twice
  int ring = 0;     ///< batches that shared memory holds

  int mergers = 1;       ///< adjacent threads that merge a group's states within a block
  int team_mergers = 1;  ///< the same across the team
  int lane_pitch = 0;    ///< in the table of states
  int element_pitch = 0;
  unsigned table_offset = 0;
  unsigned coefficients_offset = 0;

  launch_config launch;
  std::size_t shared_bytes = 0;
  std::size_t scratch_bytes = 0;

  [[nodiscard]] WEFT_HOST_DEVICE resident_share share_of(int member, int thread) const {
    const small_divisor& adjacent = crosswise ? slots : lanes;
    const int outer = adjacent.quotient(thread);
    const int inner = thread - outer * adjacent.value;
    const int lane = crosswise ? outer : inner;
    const int begin = member * chunk;
    const int end = all_batches - begin < chunk ? all_batches : begin + chunk;
    return {crosswise ? inner : outer, begin + lane, lane < lanes.value ? end : 0};
  }
  /// Batch `number` of a thread whose batches end at `end`.
  [[nodiscard]] WEFT_HOST_DEVICE resident_batch batch_at(const resident_share& share, int end, int number,
                                                         int depth) const {
    const int among_all = share.first + number * lanes.value;
    const int first = among_all + pitch.quotient(among_all) * (depth - 1) * between_vectors();
    return {first, period.quotient(first), among_all < end ? steps - first : 0};
  }
  [[nodiscard]] WEFT_HOST_DEVICE int between_vectors() const { return static_cast<int>(pitch.value); }

  /// These two count from the start of the slab.
  [[nodiscard]] WEFT_HOST_DEVICE int group_of(int column) const {
    return column - cycle.quotient(column) * cycle.value + span.quotient(column) * cycle.value;
  }
  [[nodiscard]] WEFT_HOST_DEVICE int column_of(int group, int part) const {
    return group + cycle.quotient(group) * (span.value - cycle.value) + part * cycle.value;
  }
  [[nodiscard]] WEFT_HOST_DEVICE int groups_in(int slab) const {
    const int left = static_cast<int>(groups.size) - slab * slab_groups;
    return left < slab_groups ? left : slab_groups;
  }
};

/// Fills in a plan for each operand, where a per-group one has only `base` and `columns`, which runs over the groups.
/// Returns nothing if the layouts or the device need two passes.
std::optional<resident_plan> plan_resident(const problem& work, const normalize_counts& counts,
                                           const resident_kernels& kernels, const device_facts& device,
                                           bool independent_blocks, checks addresses,
                                           std::span<resident_operand> operands);

/// An array with an element for each group, at address 0, in the order in which the groups lie in memory.
operand group_array(const problem& work, const normalize_counts& counts, std::int64_t element_size,
                    std::int64_t alignment);

std::string explain(const problem& work, const resident_plan& plan);
std::string explain_two_passes(const problem& work);

}  // namespace weft::detail
