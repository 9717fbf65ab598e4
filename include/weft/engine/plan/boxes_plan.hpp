// How a normalize takes groups of any layout that fit a team's shared memory.
//
// A *box* has three axes: two that are reduced, and one along a few adjacent groups. Each operand is copied in its own
// order, so the layouts need not agree or be aligned. The blocks of a cluster cut one reduced axis among them.
#pragma once

#include <cstdint>
#include <weft/engine/plan/normalize_plan.hpp>
#include <weft/engine/plan/tiling.hpp>

namespace weft::detail {

/// The edges of a box: it is the last along the groups, or its block is the last of the team.
inline constexpr unsigned last_of_groups = 1;
inline constexpr unsigned last_of_team = 2;

struct box_point {
  unsigned first, second, third;

  [[nodiscard]] WEFT_HOST_DEVICE unsigned times(const box_point& strides) const {
    return first * strides.first + second * strides.second + third * strides.third;
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t times_wide(const box_point& strides) const {
    return std::uint64_t{first} * strides.first + std::uint64_t{second} * strides.second +
           std::uint64_t{third} * strides.third;
  }
};

/// Numbers the points of a box that is not cut short by an edge.
struct box_digits {
  unsigned count = 1;
  unsigned radices[2] = {1, 1};
  short_divisor by[2];
  tile_amount extents[3];

  [[nodiscard]] WEFT_HOST_DEVICE box_point at(unsigned number) const {
    const unsigned rest = by[0].quotient(number);
    const unsigned third = by[1].quotient(rest);
    return {number - rest * radices[0], rest - third * radices[1], third};
  }
  [[nodiscard]] WEFT_HOST_DEVICE box_point ends(unsigned edges) const {
    return {static_cast<unsigned>(extents[0].in(edges)), static_cast<unsigned>(extents[1].in(edges)),
            static_cast<unsigned>(extents[2].in(edges))};
  }
};

/// What a thread does at once: `steps` elements along the walk's loop, of which the first is at `start`.
struct box_item {
  box_point start;
  int steps;
  unsigned far;   ///< its piece of the loop, among those that are not in adjacent threads
  bool in_reach;  ///< its first two coordinates are within the box
};

/// Shares out a box among threads. Its third axis is the loop, cut into `pieces` that interleave. Each 2^near_bits
/// adjacent threads take pieces of the same loop, and merge their states by shuffles.
struct box_walk {
  box_digits digits;  ///< the first two axes, and the far pieces
  int near_bits = 0;
  unsigned pieces = 1;
  short_divisor by_pieces;

  [[nodiscard]] WEFT_HOST_DEVICE unsigned items() const { return digits.count << near_bits; }
  [[nodiscard]] WEFT_HOST_DEVICE unsigned near_of(unsigned item) const { return item & ((1U << near_bits) - 1); }

  /// Any number may be asked about.
  [[nodiscard]] WEFT_HOST_DEVICE box_item item_at(unsigned item, const box_point& ends) const {
    const box_point point = digits.at(item >> near_bits);
    const unsigned piece = point.third << near_bits | near_of(item);
    const bool in_reach = item < items() && point.first < ends.first && point.second < ends.second;
    const unsigned steps = in_reach ? by_pieces.quotient(ends.third + pieces - 1 - piece) : 0;
    return {{point.first, point.second, piece}, static_cast<int>(steps), point.third, in_reach};
  }
};

/// How an operand passes between global and shared memory.
enum class box_copy : std::uint8_t {
  elements,
  chunks,  ///< one axis of its walk goes along the runs. A byte keeps its address modulo 16.
  ragged,  ///< the same, where runs may begin or end within a chunk
};

/// A block's part of one box.
struct box_place {
  short_index box;
  unsigned member;
  unsigned edges;
};

struct box_operand {
  std::uint64_t base = 0;
  std::uint64_t across[3]{};  ///< for the parts of a `short_index`
  std::uint64_t by_member = 0;
  /// Along the axes of each walk. They are those of shared memory if it is copied there. A per-group operand has its
  /// stride along the groups as the first.
  box_point walks[2]{};
  unsigned offset = 0;  ///< in shared memory
  box_copy copy = box_copy::elements;
  bool moves = false;  ///< it differs from one box to the next
  box_walk pieces{};
  box_point global{};  ///< these three along that walk
  box_point shared{};
  box_point passed{};  ///< the bytes since the start of a run
  tile_amount run_bytes{};

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t at(const box_place& place) const {
    return base + place.box.index * across[0] + place.box.rows * across[1] + place.box.planes * across[2] +
           place.member * by_member;
  }
  /// Of the element at `origin`.
  [[nodiscard]] WEFT_HOST_DEVICE unsigned shared_origin(std::uint64_t origin) const {
    return offset + (copy == box_copy::ragged ? static_cast<unsigned>(origin) % tuning::vector_bytes : 0);
  }
};

/// An aligned chunk of a run, whose bytes are those from `begin` to `end`, counting from the chunk.
struct run_chunk {
  std::uint64_t global;
  unsigned shared;
  int begin, end;

  [[nodiscard]] WEFT_HOST_DEVICE bool is_whole() const { return begin <= 0 && end >= tuning::vector_bytes; }
};

/// One operand in one box.
class box_window {
 public:
  WEFT_HOST_DEVICE box_window(const box_operand& operand, const box_place& place, unsigned base)
      : operand_(operand),
        origin_(operand.at(place)),
        start_(base + operand.shared_origin(origin_)),
        ends_(operand.pieces.digits.ends(place.edges)),
        run_bytes_(operand.run_bytes.in(place.edges)) {}

  [[nodiscard]] WEFT_HOST_DEVICE box_copy copy() const { return operand_.copy; }

  /// Calls `visit(place, steps)` for each of a thread's items.
  template <class Visit>
  WEFT_HOST_DEVICE void for_items(unsigned thread, unsigned threads, const Visit& visit) const {
    WEFT_DETAIL_KEEP_LOOP
    for (unsigned number = thread; number < operand_.pieces.items(); number += threads) {
      const box_item item = operand_.pieces.item_at(number, ends_);
      visit(place_at(item.start), item.steps);
    }
  }

  WEFT_HOST_DEVICE void step(run_place& place) const {
    const unsigned pieces = operand_.pieces.pieces;
    place = {place.global + std::uint64_t{pieces} * operand_.global.third,
             place.shared + pieces * operand_.shared.third, place.passed + pieces * operand_.passed.third};
  }

  [[nodiscard]] WEFT_HOST_DEVICE run_chunk chunk_at(const run_place& place) const {
    return {place.global_chunk(), place.shared_chunk(), place.begin(), place.begin() + run_bytes_};
  }

  /// Calls `visit(global, shared)` for a thread's pieces of the chunks in which runs begin or end. Adjacent threads
  /// take those of one run, since memory pays for each instruction that stores part of a sector.
  template <unsigned PieceBytes, class Visit>
  WEFT_HOST_DEVICE void for_ends(unsigned thread, unsigned threads, const Visit& visit) const {
    constexpr unsigned each = tuning::vector_bytes / PieceBytes;
    const bool in_tail = (thread & each) != 0;
    const bool loops_along = operand_.passed.third != 0;
    const unsigned rows = loops_along ? ends_.first : ends_.third;
    WEFT_DETAIL_KEEP_LOOP
    for (unsigned plane = 0; plane < ends_.second; ++plane) {
      WEFT_DETAIL_KEEP_LOOP
      for (unsigned row = thread / (2 * each); row < rows; row += threads / (2 * each)) {
        const run_chunk head = chunk_at(place_at({loops_along ? row : 0, plane, loops_along ? 0 : row}));
        const int tail = head.end & -tuning::vector_bytes;
        const int at = static_cast<int>(thread % each * PieceBytes) + (in_tail ? tail : 0);
        const bool is_partial = in_tail ? tail > 0 : head.begin > 0 || tail == 0;
        if (is_partial && at >= head.begin && at < head.end)
          visit(head.global + static_cast<unsigned>(at), head.shared + static_cast<unsigned>(at));
      }
    }
  }

 private:
  [[nodiscard]] WEFT_HOST_DEVICE run_place place_at(const box_point& point) const {
    return {origin_ + point.times_wide(operand_.global), start_ + point.times(operand_.shared),
            point.times(operand_.passed)};
  }

  const box_operand& operand_;
  std::uint64_t origin_;
  unsigned start_;
  box_point ends_;
  int run_bytes_;
};

/// The first walk sums the groups up, and its items leave `parts` states for each. The second applies the coefficients.
/// The teams take the boxes in turn.
struct boxes_plan {
  short_space boxes;
  unsigned boxes_along_groups = 1;
  unsigned teams = 1;
  unsigned team = 1;
  short_divisor by_team;
  tile_amount groups;  ///< of a box
  box_walk walks[2];

  unsigned parts = 1;
  int merger_bits = 0;  ///< the logarithm of the adjacent threads that merge a group's parts
  box_point part_strides{};
  box_point group_strides{};  ///< along the second walk
  std::int64_t count = 0;     ///< elements in a group

  unsigned parts_offset = 0;
  unsigned block_states_offset = 0;
  unsigned group_inputs_offset = 0;
  unsigned coefficients_offset = 0;
  unsigned totals_offset = 0;

  bool keeps_cells = false;  ///< there are totals, and not all are absent
  /// The totals reduce along all the boxes, so a team leaves one set of cells, and not one for each box.
  bool gathers_cells = false;
  box_operand cells;  ///< in scratch memory, along the second walk's digits

  [[nodiscard]] WEFT_HOST_DEVICE box_place place_of(unsigned box, unsigned member) const {
    const short_index index = boxes.at(static_cast<int>(box));
    const bool last = box + 1 == (index.rows + 1) * boxes_along_groups;
    return {index, member, (last ? last_of_groups : 0) | (member + 1 == team ? last_of_team : 0)};
  }
};

template <int Operands>
struct boxes_arguments {
  boxes_plan plan;
  box_operand operands[Operands];
};

}  // namespace weft::detail
