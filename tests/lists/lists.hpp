// Lists of guarded tensors.
#pragma once

#include <vector>

#include "../support/tensor.hpp"

namespace testing {

template <class T>
struct tensor_list {
  std::vector<tensor<T>> tensors;
  std::vector<weft::view<T>> views;
  std::vector<values> first_values;

  template <class On>
  void add(const On& on, const placement& place, const values& data) {
    views.push_back(tensors.emplace_back(on, place, data).view());
    first_values.push_back(data);
  }

  void check_unchanged() const {
    for (std::size_t k = 0; k < tensors.size(); ++k) check_equal(tensors[k].read(), first_values[k]);
  }
};

/// Row-major, `offset` elements after an aligned address.
inline placement shifted(const weft::dims& shape, std::int64_t offset) {
  placement place = row_major(shape);
  place.offset = offset;
  place.storage += offset;
  return place;
}

/// Rows of `columns` that start `pitch` apart.
inline placement padded(std::int64_t rows, std::int64_t columns, std::int64_t pitch) {
  return {{rows, columns}, {pitch, 1}, 0, rows * pitch};
}

}  // namespace testing
