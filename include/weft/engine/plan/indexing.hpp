// From a flat index to an operand's address, in 64 bits and without a divide instruction. Host and device share it.
#pragma once

#include <cstdint>
#include <weft/dims.hpp>
#include <weft/engine/plan/divisors.hpp>

namespace weft::detail {

/// Nested axes numbered by one flat index, innermost first. `periods[d]` is the product of extents 0 to d.
struct index_space {
  std::int64_t size = 0;
  int rank = 0;
  divisor periods[max_rank - 1];

  /// The extent of the innermost axis, along which every operand keeps its step.
  [[nodiscard]] std::int64_t row_length() const { return rank > 1 ? periods[0].value : size; }
};

/// An operand's offset at flat index i, modulo 2^64: i * step + the sum of (i / periods[d]) * jumps[d].
/// A jump is zero where an axis continues the one inside it, so only `first` <= d < `last` costs anything, and a
/// dense operand costs nothing.
struct stride_map {
  std::uint64_t step = 0;
  std::uint64_t jumps[max_rank - 1]{};
  int first = 0;
  int last = 0;

  bool operator==(const stride_map&) const = default;
};

/// How many consecutive indices keep the same step.
inline std::int64_t run_length(const index_space& space, const stride_map& map) {
  return map.first == map.last ? space.size : space.periods[map.first].value;
}

/// How a thread gets the elements of one vector.
enum class access : std::uint8_t {
  vector,   ///< they are adjacent and aligned: one wide access.
  splat,    ///< they are one element, repeated
  gather,   ///< anything else: one access each
  shifted,  ///< the same, where they are known to be adjacent
  none,     ///< it is an output that this launch does not store
  even,     ///< they interleave with those of the view before or after it, and together the two fill aligned vectors
  odd,      ///< the same, where the other view's come first
};

WEFT_HOST_DEVICE inline bool is_paired(access mode) { return mode >= access::even; }

/// One operand of a planned op. Offsets are in bytes. For a coordinate the "address" is its value.
struct operand_plan {
  std::uint64_t base = 0;
  std::uint64_t advance = 0;  ///< from one vector of a batch to the next
  stride_map map{};
  access mode = access::gather;
  bool repeats = false;  ///< every vector of a thread is the same, so it is read once
  bool follows = false;  ///< in a map, it is a view to read, with the same `map` as the last such before it
};

/// The vectors that a thread works on at once: `count` >= 1 of them, at first, first + pitch, ...
struct batch {
  std::int64_t first;
  std::int64_t pitch = 0;
  int count = 1;
  std::int64_t rows = 0;  ///< `decoded` sets these two: how many of the space's first two periods lie before `first`
  std::int64_t planes = 0;

  [[nodiscard]] WEFT_HOST_DEVICE bool has(int k) const { return k == 0 || k < count; }
};

/// Cuts an index space into batches. Think of the indices as rows of `pitch`, and `depth` rows form a band; a batch is
/// the same vector from each row of a band. The rows of a band differ along one axis only, so in every operand the
/// vectors of a batch are evenly spaced, and one decoded index serves them all.
struct banding {
  std::int64_t pitch = 1;
  std::int64_t body = 0;  ///< indices in whole vectors; the rest are left over, to be taken one by one
  std::int64_t batches = 0;
  divisor batches_per_band;

  [[nodiscard]] WEFT_HOST_DEVICE batch batch_at(std::int64_t number, int width, int depth) const {
    batch result{number * width + batches_per_band.quotient(number) * (depth - 1) * pitch, pitch, depth};
    const std::int64_t left = body - result.first;
    WEFT_DETAIL_KEEP_LOOP
    while ((result.count - 1) * pitch >= left) --result.count;
    return result;
  }
};

WEFT_HOST_DEVICE inline std::uint64_t locate(const index_space& space, const stride_map& map, std::uint64_t origin,
                                             std::int64_t index) {
  std::uint64_t address = origin + static_cast<std::uint64_t>(index) * map.step;
  WEFT_DETAIL_KEEP_LOOP
  for (int d = map.first; d < map.last; ++d) {
    address += static_cast<std::uint64_t>(space.periods[d].quotient(index)) * map.jumps[d];
  }
  return address;
}

/// All operands share the quotients of a batch's first index, so most find their address without a loop.
WEFT_HOST_DEVICE inline batch decoded(const index_space& space, batch vectors) {
  if (space.rank > 1) vectors.rows = space.periods[0].quotient(vectors.first);
  if (space.rank > 2) vectors.planes = space.periods[1].quotient(vectors.first);
  return vectors;
}

/// The address of each element of the vector at `index`. If that is a multiple of `Width`, it may cross any rows.
/// The index is decoded once; the other elements only add the rows that end before them.
template <int Width>
WEFT_HOST_DEVICE void locate_elements(const index_space& space, const stride_map& map, std::uint64_t origin,
                                      std::int64_t index, std::uint64_t (&addresses)[Width]) {
  origin += static_cast<std::uint64_t>(index) * map.step;
  WEFT_DETAIL_UNROLL
  for (unsigned j = 0; j < Width; ++j) addresses[j] = j * map.step;
  WEFT_DETAIL_KEEP_LOOP
  for (int d = map.first; d < map.last; ++d) {
    const divisor& period = space.periods[d];
    const std::int64_t quotient = period.quotient(index);
    origin += static_cast<std::uint64_t>(quotient) * map.jumps[d];
    if ((period.value & (Width - 1)) == 0) continue;  // No vector crosses the end of such a row.
    const std::int64_t left = (quotient + 1) * period.value - index;
    const int row = period.value < Width ? static_cast<int>(period.value) : Width;
    int next_row = left < Width ? static_cast<int>(left) : Width;
    std::uint64_t jumped = 0;
    WEFT_DETAIL_UNROLL
    for (int j = 1; j < Width; ++j) {
      if (j == next_row) {
        jumped += map.jumps[d];
        next_row += row;
      }
      addresses[j] += jumped;
    }
  }
  WEFT_DETAIL_UNROLL
  for (int j = 0; j < Width; ++j) addresses[j] += origin;
}

/// One thread's way through one operand, where vectors lie along the index that the thread advances.
struct lengthwise_path {
  const index_space& space;
  const operand_plan& operand;
  std::uint64_t origin;

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t at(std::int64_t index) const {
    return locate(space, operand.map, origin, index);
  }

  template <int Width>
  WEFT_HOST_DEVICE void elements(std::int64_t index, std::uint64_t (&addresses)[Width]) const {
    locate_elements(space, operand.map, origin, index, addresses);
  }
  /// These two for the first vector of a batch that is `decoded`.
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t start_of(const batch& vectors) const {
    const stride_map& map = operand.map;
    std::uint64_t address = origin + static_cast<std::uint64_t>(vectors.first) * map.step +
                            static_cast<std::uint64_t>(vectors.rows) * map.jumps[0] +
                            static_cast<std::uint64_t>(vectors.planes) * map.jumps[1];
    WEFT_DETAIL_KEEP_LOOP
    for (int d = 2; d < map.last; ++d)
      address += static_cast<std::uint64_t>(space.periods[d].quotient(vectors.first)) * map.jumps[d];
    return address;
  }

  template <int Width>
  WEFT_HOST_DEVICE void first_elements(const batch& vectors, std::uint64_t (&addresses)[Width]) const {
    if (operand.mode == access::gather) return elements(vectors.first, addresses);
    const std::uint64_t start = start_of(vectors);
    WEFT_DETAIL_UNROLL
    for (unsigned j = 0; j < Width; ++j) addresses[j] = start + j * operand.map.step;
  }

  /// One element of a vector.
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t element(std::int64_t index, int j) const { return at(index + j); }
};

/// The same in a kernel that has code for the modes `even` and `odd`.
struct pairing_path : lengthwise_path {};

/// The same where vectors lie across that index: the thread keeps a few adjacent columns, and goes down the rows.
struct crosswise_path : lengthwise_path {
  const index_space& columns;
  const stride_map& column_map;
  std::int64_t column;  ///< the first, whose offset `origin` includes

  template <int Width>
  WEFT_HOST_DEVICE void elements(std::int64_t index, std::uint64_t (&addresses)[Width]) const {
    locate_elements(columns, column_map, locate(space, operand.map, operand.base, index), column, addresses);
  }
  template <int Width>
  WEFT_HOST_DEVICE void first_elements(const batch& vectors, std::uint64_t (&addresses)[Width]) const {
    elements(vectors.first, addresses);
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): readers are templates over the path
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t element(std::int64_t index, int j) const {
    return locate(columns, column_map, locate(space, operand.map, operand.base, index), column + j);
  }
};

}  // namespace weft::detail
