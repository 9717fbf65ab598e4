// Rules on shapes and strides that views and ops share.
#pragma once

#include <cstdint>
#include <optional>
#include <weft/engine/values/layout.hpp>

namespace weft::detail {

inline dims zeros(std::int64_t count) {
  dims result;
  for (std::int64_t i = 0; i < count; ++i) result.push_back(0);
  return result;
}

/// Refuses negative extents, and a product of the nonzero ones that overflows.
void check_shape(const char* op, const dims& shape);

/// An op over more elements would take hours, and no machine has longer views. Within these bounds the planners' sizes
/// and strides in bytes cannot overflow.
inline constexpr int max_work_bits = 52;
inline constexpr std::int64_t max_span_bytes = std::int64_t{1} << 57;

/// Also refuses an op's shape if that product is over 2^max_work_bits, which broadcast views can reach.
void check_work(const char* op, const dims& shape);

/// The strides with which `from` repeats to fill `shape` by NumPy's rules, if it does. They are 0 where its extent
/// is 1.
std::optional<dims> broadcast_strides(const layout& from, const dims& shape);

/// The shape to which both broadcast, if there is one.
std::optional<dims> broadcast_together(const dims& first, const dims& second);

/// The least and greatest offset of an element, in elements from the first.
struct offset_range {
  std::int64_t low = 0;
  std::int64_t high = 0;
};

/// Nothing if an offset, or the distance between two, overflows.
std::optional<offset_range> offsets_of(const layout& of);

}  // namespace weft::detail
