// Shapes and layouts to test with, and plain index arithmetic that shares nothing with the engines.
#pragma once

#include <cstdint>
#include <random>
#include <vector>
#include <weft/dims.hpp>

namespace testing {

using generator = std::mt19937_64;

/// A tensor's place in an array of `storage` elements.
struct placement {
  weft::dims shape;
  weft::dims strides;
  std::int64_t offset = 0;
  std::int64_t storage = 0;
};

std::int64_t pick(generator& random, std::int64_t low, std::int64_t high);
std::int64_t size_of(const weft::dims& shape);

placement row_major(const weft::dims& shape);
/// Dense, with axis 1 innermost.
placement channels_last(const weft::dims& shape);
/// Often dense; otherwise with axes permuted, padded, stepped or flipped, and misaligned. It never overlaps itself.
placement random_placement(generator& random, const weft::dims& shape);

/// At most `most` elements. Extents favour vector widths and their neighbours.
weft::dims random_shape(generator& random, std::int64_t least_rank, std::int64_t most);
/// A shape that broadcasts to `shape`.
weft::dims random_broadcast(generator& random, const weft::dims& shape);
/// Each axis of the rank with probability one half.
weft::dims random_axes(generator& random, std::int64_t rank);

/// For each position of `shape` in row-major order, the sum of position times stride, where `of` broadcasts to `shape`.
std::vector<std::int64_t> offsets_in(const weft::dims& shape, const placement& of);

/// `shape` with extent 1 on the given axes.
weft::dims reduced_shape(const weft::dims& shape, const weft::dims& axes);

/// For each position of `shape` in row-major order, its row-major position in `part`, which broadcasts to `shape`.
inline std::vector<std::int64_t> positions_in(const weft::dims& shape, const weft::dims& part) {
  return offsets_in(shape, row_major(part));
}

}  // namespace testing
