// How the totals of a one-pass normalize are finished. Its threads leave their partial states in an array of *cells*.
#pragma once

#include <cstdint>
#include <weft/engine/plan/indexing.hpp>

namespace weft::detail {

/// A block takes `slots` adjacent groups, with `lanes` threads on each.
struct cells_plan {
  small_divisor slots;
  int lanes = 1;
  std::int64_t tiles = 0;
  std::int64_t count = 0;   ///< elements in a group
  std::uint64_t cells = 0;  ///< in scratch memory; each launch fills it in
  index_space groups;
  index_space partials;
  stride_map by_group;
  stride_map by_partial;
};

template <int Outputs>
struct cells_arguments {
  cells_plan plan;
  operand_plan outputs[Outputs];
};

}  // namespace weft::detail
