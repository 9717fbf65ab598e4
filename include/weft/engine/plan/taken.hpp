// The source of a `take`. Its elements are numbered in the table's order, and such a number is the operand's address.
#pragma once

#include <cstdint>
#include <weft/engine/core/erase.hpp>
#include <weft/engine/plan/indexing.hpp>

namespace weft::detail {

struct taken_place {
  std::uint64_t index;  ///< the address of an element's index
  std::uint64_t entry;  ///< and that of the element, if the index were 0
  std::int64_t left_in_row;
};

struct taken_plan {
  index_space space;
  stride_map table_map, index_map;
  std::uint64_t table = 0;
  std::uint64_t indices = 0;
  std::uint64_t extent = 0;  ///< these two along the axis that the indices choose along
  std::uint64_t pitch = 0;
  std::int64_t row_length = 0;
  bool has_rows = false;  ///< a row's elements are adjacent in the table, and have one index

  [[nodiscard]] WEFT_HOST_DEVICE taken_place place_of(std::uint64_t number) const {
    const auto first = static_cast<std::int64_t>(number);
    const std::int64_t row = space.rank > 1 ? space.periods[0].quotient(first) : 0;
    taken_place place{indices + number * index_map.step + static_cast<std::uint64_t>(row) * index_map.jumps[0],
                      table + number * table_map.step + static_cast<std::uint64_t>(row) * table_map.jumps[0],
                      (row + 1) * row_length - first};
    WEFT_DETAIL_KEEP_LOOP
    for (int d = 1; d + 1 < space.rank; ++d) {
      const auto passed = static_cast<std::uint64_t>(space.periods[d].quotient(first));
      place.index += passed * index_map.jumps[d];
      place.entry += passed * table_map.jumps[d];
    }
    return place;
  }
};

/// Checks the axis, and broadcasts the two against each other.
operand taken_operand(const operand& table, std::int64_t axis, const operand& indices);
taken_plan plan_taken(const operand& taken);

template <class T, class Index>
struct taken {
  using entry = T;
  using value = widened<T>;
  taken_plan plan;

  /// A negative index becomes one past any extent.
  [[nodiscard]] WEFT_HOST_DEVICE bool holds(Index index) const {
    return static_cast<std::uint64_t>(index) < plan.extent;
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::uint64_t address_of(std::uint64_t first_entry, Index index) const {
    return first_entry + static_cast<std::uint64_t>(index) * plan.pitch;
  }

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t number) const {
    const taken_place place = plan.place_of(number);
    const Index index = element_at<Index>(place.index);
    if (holds(index)) return widen(element_at<T>(address_of(place.entry, index)));
    return widen(bits_as<T>(zero_bytes{}));
  }

 private:
  struct zero_bytes {
    unsigned char bytes[sizeof(T)];
  };
};

template <class T, class Index>
struct input_traits<take_operand<T, Index>> {
  using element = T;
  static operand erase(const take_operand<T, Index>& in) {
    return taken_operand(input_traits<view<const T>>::erase(in.table), in.axis,
                         input_traits<view<const Index>>::erase(in.indices));
  }
  static taken<T, Index> source(const take_operand<T, Index>& in) { return {plan_taken(erase(in))}; }
};

}  // namespace weft::detail
