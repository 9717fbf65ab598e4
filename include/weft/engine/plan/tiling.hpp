// Tiles: boxes of an op's shape that pass through shared memory, so that each tensor is read or written in its own
// order, in aligned 16-byte chunks, whatever its extents and alignment. Host and device share this arithmetic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <weft/engine/plan/indexing.hpp>
#include <weft/engine/plan/tuning.hpp>

namespace weft::detail {

/// The last tile along an axis is cut short by the tensor's edge. A tile's `edges` have a bit for each axis along which
/// it is the last. This is an amount, such as an extent, that is `at_edge` in the tiles with `edge_bit`.
struct tile_amount {
  int usual = 1;
  int at_edge = 1;
  unsigned edge_bit = 0;

  [[nodiscard]] WEFT_HOST_DEVICE int in(unsigned edges) const { return (edges & edge_bit) != 0 ? at_edge : usual; }
};

struct walk_digit {
  small_divisor radix;
  int radix_at_edge = 1;
  unsigned edge_bit = 0;
};

struct walk_item {
  unsigned outside = 0;  ///< the edges at which it lies beyond the tensor
  int piece = 0;
};

inline constexpr int max_digits = max_rank + 1;

/// Shares out a box among threads. One axis is the loop, cut into `pieces` that interleave. An item is one piece at one
/// position of the other axes: a thread decodes its digits once, and then only adds a constant at each step.
struct walk {
  int items = 1;
  int rank = 0;
  int piece_digit = -1;
  small_divisor pieces;
  tile_amount loop;
  walk_digit digits[max_digits];

  /// Calls `add(digit, coordinate)` for each digit of the item.
  template <class Add>
  [[nodiscard]] WEFT_HOST_DEVICE walk_item decode(int item, const Add& add) const {
    walk_item result;
    const auto take = [&](int d) {
      const int rest = digits[d].radix.quotient(item);
      const int coordinate = item - rest * digits[d].radix.value;
      item = rest;
      if (coordinate >= digits[d].radix_at_edge) result.outside |= digits[d].edge_bit;
      if (d == piece_digit) result.piece = coordinate;
      add(d, static_cast<unsigned>(coordinate));
    };
    // Most walks have two digits, and a kernel's parameters cost nothing at constant subscripts. Unused digits are 0.
    take(0);
    take(1);
    WEFT_DETAIL_KEEP_LOOP
    for (int d = 2; d < rank; ++d) take(d);
    return result;
  }

  [[nodiscard]] WEFT_HOST_DEVICE int steps(const walk_item& item, unsigned edges) const {
    return (item.outside & edges) != 0 ? 0 : pieces.quotient(loop.in(edges)-item.piece + pieces.value - 1);
  }
};

/// What each digit of a walk, and each step of its loop, adds to an address.
template <class Offset>
struct walk_strides {
  Offset step = 0;
  Offset digits[max_digits]{};
};

/// A place in a run. `begin` is where the run starts, counted from the aligned chunk that holds the place.
struct run_place {
  std::uint64_t global;
  unsigned shared;
  unsigned passed = 0;  ///< bytes since the start of the run

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t global_chunk() const {
    return global & ~std::uint64_t{tuning::vector_bytes - 1};
  }
  [[nodiscard]] WEFT_HOST_DEVICE unsigned shared_chunk() const { return shared & ~unsigned{tuning::vector_bytes - 1}; }
  [[nodiscard]] WEFT_HOST_DEVICE int begin() const { return static_cast<int>(shared % tuning::vector_bytes - passed); }
};

/// An output's run is stored in two walks: its whole sectors in chunks, and then the leftover elements at its two ends.
/// Memory is slow to take part of a sector, and pays that for each instruction, so a warp stores the leftovers with
/// one. This is what one place of such a walk stores: the piece that lies `offset` bytes on, if there is one.
struct run_share {
  unsigned offset;
  bool present;
};

/// The chunk that is `passed` bytes into the whole sectors.
WEFT_HOST_DEVICE inline run_share whole_share(const run_place& place, int run_bytes) {
  const unsigned head = (place.passed - static_cast<unsigned>(place.global)) % tuning::sector_bytes;
  return {head,
          head + (place.passed | tuning::vector_bytes) + tuning::vector_bytes <= static_cast<unsigned>(run_bytes)};
}

/// The element that is `passed` bytes into the leftovers.
WEFT_HOST_DEVICE inline run_share leftover_share(const run_place& place, int run_bytes) {
  const auto bytes = static_cast<unsigned>(run_bytes);
  const unsigned head = (place.passed - static_cast<unsigned>(place.global)) % tuning::sector_bytes;
  const unsigned skipped =
      place.passed < head || bytes < head ? 0 : (bytes - head) / tuning::sector_bytes * tuning::sector_bytes;
  return {skipped, place.passed + skipped < bytes};
}

/// A walk over places in the runs of a tile.
struct run_walk {
  walk over;
  walk_strides<std::uint64_t> global;
  walk_strides<unsigned> shared;
  walk_strides<unsigned> passed;

  /// Calls `visit(place, steps)` for each of this thread's items.
  template <class Visit>
  WEFT_HOST_DEVICE void for_each_item(const run_place& start, unsigned edges, int thread, int threads,
                                      const Visit& visit) const {
    WEFT_DETAIL_KEEP_LOOP
    for (int item = thread; item < over.items; item += threads) {
      run_place place = start;
      const walk_item found = over.decode(item, [&](int d, unsigned coordinate) {
        place.global += coordinate * global.digits[d];
        place.shared += coordinate * shared.digits[d];
        place.passed += coordinate * passed.digits[d];
      });
      visit(place, over.steps(found, edges));
    }
  }

  WEFT_HOST_DEVICE void step(run_place& place) const {
    place = {place.global + global.step, place.shared + shared.step, place.passed + passed.step};
  }
};

/// How a tensor's part of a tile is copied. It consists of runs, which are unbroken in global memory. In shared memory
/// every byte keeps its address modulo 16, so the aligned chunks that cover a run are aligned on both sides, and an
/// element's place is still a sum of coordinates times strides.
struct tile_copy {
  int offset = 0;         ///< in shared memory, of the tile's first element, less its address modulo 16
  tile_amount run_start;  ///< from a run's first element to its lowest byte
  tile_amount run_bytes;
  run_walk chunks;  ///< a place for each chunk of each run, and perhaps a spare one
  /// The origins, from the lowest and in number, at which a tile's chunks lie wholly within the tensor's bytes.
  std::uint64_t first_inner_origin = 0;
  std::uint64_t inner_origins = 0;
  std::uint64_t lowest = 0;  ///< of the tensor's bytes
  std::uint64_t span = 0;
  run_walk leftovers;  ///< of an output

  [[nodiscard]] WEFT_HOST_DEVICE unsigned shared_origin(std::uint64_t origin) const {
    return static_cast<unsigned>(offset) + static_cast<unsigned>(origin) % tuning::vector_bytes;
  }
  [[nodiscard]] WEFT_HOST_DEVICE run_place start(std::uint64_t origin, unsigned edges) const {
    const int to_lowest = run_start.in(edges);
    return {origin + static_cast<std::uint64_t>(std::int64_t{to_lowest}),
            shared_origin(origin) + static_cast<unsigned>(to_lowest)};
  }
  [[nodiscard]] WEFT_HOST_DEVICE bool is_inner(std::uint64_t origin) const {
    return origin - first_inner_origin < inner_origins;
  }
};

/// The axes along which there is more than one tile, fastest first.
struct tile_grid {
  int rank = 0;
  bool small = true;  ///< it has fewer than 2^31 tiles
  divisor counts[max_rank];
};

/// Views are copied to shared memory, and their strides in the walks are those of shared memory. Other operands keep
/// their own.
struct tile_operand {
  std::uint64_t base = 0;
  std::uint64_t tile_strides[max_rank]{};
  walk_strides<std::uint64_t> kept;     ///< over a map's elements, or a reduction's groups
  walk_strides<std::uint64_t> reduced;  ///< over the elements of a group
  tile_copy copy;
};

/// An address for each operand.
template <int Operands>
struct cursor {
  std::uint64_t at[Operands];

  WEFT_HOST_DEVICE static cursor at_bases(const tile_operand* operands) {
    cursor result;
    WEFT_DETAIL_UNROLL
    for (int i = 0; i < Operands; ++i) result.at[i] = operands[i].base;
    return result;
  }

  /// Moves to tile `number` of the grid's axes [first, last), and returns its edges.
  WEFT_HOST_DEVICE unsigned enter_tile(const tile_grid& grid, int first, int last, std::int64_t number,
                                       const tile_operand* operands) {
    return grid.small ? enter_numbered(grid, first, last, static_cast<std::int32_t>(number), operands)
                      : enter_numbered(grid, first, last, number, operands);
  }

  /// Moves to the first step of an item of the walk over the kept or the reduced axes.
  template <bool Reduced>
  WEFT_HOST_DEVICE walk_item enter_item(const walk& over, int item, const tile_operand* operands) {
    return over.decode(item, [&](int d, unsigned coordinate) {
      WEFT_DETAIL_UNROLL
      for (int i = 0; i < Operands; ++i)
        at[i] += coordinate * (Reduced ? operands[i].reduced : operands[i].kept).digits[d];
    });
  }

  template <bool Reduced>
  WEFT_HOST_DEVICE void step(const tile_operand* operands, unsigned count) {
    WEFT_DETAIL_UNROLL
    for (int i = 0; i < Operands; ++i) at[i] += count * (Reduced ? operands[i].reduced : operands[i].kept).step;
  }

  WEFT_HOST_DEVICE cursor operator+(const cursor& other) const {
    cursor result;
    WEFT_DETAIL_UNROLL
    for (int i = 0; i < Operands; ++i) result.at[i] = at[i] + other.at[i];
    return result;
  }

  template <class Number>
  WEFT_HOST_DEVICE unsigned enter_numbered(const tile_grid& grid, int first, int last, Number number,
                                           const tile_operand* operands) {
    unsigned edges = 0;
    WEFT_DETAIL_KEEP_LOOP
    for (int d = first; d < last; ++d) {
      const auto count = static_cast<Number>(grid.counts[d].value);
      const Number rest = grid.counts[d].quotient(number);
      const Number coordinate = number - rest * count;
      number = rest;
      if (coordinate == count - 1) edges |= 1U << d;
      WEFT_DETAIL_UNROLL
      for (int i = 0; i < Operands; ++i)
        at[i] += static_cast<std::make_unsigned_t<Number>>(coordinate) * operands[i].tile_strides[d];
    }
    return edges;
  }
};

}  // namespace weft::detail
