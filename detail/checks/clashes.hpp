// Whether any of thousands of views shares a byte with one that is written, without comparing every pair.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "overlap.hpp"

namespace weft::detail {

struct claim {
  region bytes;
  bool written;
};

/// The addresses from `start` up to `end` hold all of claim `number`, or do so modulo some period.
struct claimed_range {
  std::uint64_t start;
  std::uint64_t end;
  std::size_t number;
};

std::vector<claimed_range> in_address_order(std::span<const claim> claims);

/// Two claims, of which the first is written.
struct clash {
  std::size_t written;
  std::size_t other;
  overlap answer;  ///< `unknown` also if the search gave up when it came to these two
};

/// `ranges` come from `in_address_order`, and are used up. The work is bounded by a multiple of n log n, and views cut
/// from dense arrays, even thousands of columns of one, never exhaust it.
std::optional<clash> find_clash(std::span<const claim> claims, std::span<claimed_range> ranges);

}  // namespace weft::detail
