// Whether strided views share a byte.
#pragma once

#include <cstdint>
#include <weft/engine/values/layout.hpp>

namespace weft::detail {

/// The bytes of a view that has elements, and whose span in bytes fits 63 bits.
struct region {
  std::uint64_t lowest;  ///< the address of its first byte in memory
  std::int64_t span;     ///< from there to one past its last
  std::int64_t element_size;
  const layout* strided;
};

inline bool lie_apart(const region& a, const region& b) {
  return a.lowest + static_cast<std::uint64_t>(a.span) <= b.lowest ||
         b.lowest + static_cast<std::uint64_t>(b.span) <= a.lowest;
}

enum class overlap : std::uint8_t { none, found, unknown };

// Both are exact, unless a fixed budget of work runs out. Views cut from one dense array need little of it.
overlap find_overlap(const region& a, const region& b);
overlap find_self_overlap(const region& of);

}  // namespace weft::detail
