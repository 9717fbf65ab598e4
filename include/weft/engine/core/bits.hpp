// Arrays with a bit for each element of an op, such as the signs that a ReLU leaves for its gradient.
//
// To the planner such an operand is computed: its address is the number of its bit, and its source knows the memory.
// One that is written is an input too, whose value takes the bit.
#pragma once

#include <cstdint>
#include <weft/config.hpp>
#include <weft/engine/core/convert.hpp>
#include <weft/engine/values/layout.hpp>

namespace weft::detail {

/// The numbers form rows of 2^row_shift, which are cut into *panels* of 64 columns. A panel's rows follow each other in
/// memory, so a kernel that takes only a few columns at a time still moves whole sectors.
struct bit_array {
  static constexpr unsigned panel_columns = 64;
  static constexpr unsigned one_row = 63;

  std::uint64_t data = 0;
  unsigned row_shift = one_row;  ///< with these two, a bit's place is its number
  std::uint64_t panel_bits = panel_columns;

  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t place_of(std::uint64_t number) const {
    const std::uint64_t row = number >> row_shift;
    const std::uint64_t column = number - (row << row_shift);
    return column / panel_columns * panel_bits + row * panel_columns + number % panel_columns;
  }

  /// The same for the distance between two numbers of one column.
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t places_between(std::uint64_t distance) const {
    if (row_shift == one_row) return distance;
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(distance) >> row_shift) * panel_columns;
  }

  /// Replaces the bits in `wanted` of the byte at this place. Other threads may be writing its other bits.
  WEFT_HOST_DEVICE void put_some(std::uint64_t place, unsigned wanted, unsigned bits) const {
    const std::uint64_t address = data + place / 8;
#ifdef __CUDA_ARCH__
    const unsigned shift = static_cast<unsigned>(address % 4 * 8 + place % 8);
    const std::uint64_t word = address - address % 4;
    if (bits != wanted) asm volatile("red.global.and.b32 [%0], %1;" ::"l"(word), "r"(~((wanted ^ bits) << shift)));
    if (bits != 0) asm volatile("red.global.or.b32 [%0], %1;" ::"l"(word), "r"(bits << shift));
#else
    volatile std::uint8_t& byte = element_at<std::uint8_t>(address);  // A loop's steps depend on each other here.
    byte = static_cast<std::uint8_t>((byte & ~(wanted << place % 8)) | bits << place % 8);
#endif
  }
};

struct bits_read : bit_array {
  using value = bool;

  [[nodiscard]] WEFT_HOST_DEVICE bool at(std::uint64_t number) const {
    const std::uint64_t place = place_of(number);
    return ((element_at<std::uint8_t>(data + place / 8) >> place % 8) & 1) != 0;
  }
};

/// It is absent at address 0. A functor takes its value as `auto`, since vector kernels pass another type.
struct bits_written : bit_array {
  struct value {
    const bit_array* array;
    std::uint64_t number;

    WEFT_HOST_DEVICE void put(bool bit) const {
      if (array->data != 0) array->put_some(array->place_of(number), 1, bit ? 1 : 0);
    }
  };

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t number) const { return {this, number}; }
};

template <class Source>
concept is_bits = std::is_base_of_v<bit_array, Source>;

/// An argument of a verb. `numbers` has the op's shape, or none if the array is absent. The caller checks the memory.
template <is_bits Source>
struct bits_operand {
  Source source;
  layout numbers;
};

}  // namespace weft::detail
