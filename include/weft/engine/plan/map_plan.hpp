// How a map is laid over threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/indexing.hpp>
#include <weft/engine/plan/tiling.hpp>
#include <weft/launch.hpp>

namespace weft::detail {

/// Elements are numbered in the memory order of the first output. Each thread takes one batch, and the first few also
/// one of the elements that are left over.
struct map_plan {
  index_space space;
  banding bands;
  int width = 1;
  int depth = 1;
  launch_config launch;
  bool backwards = false;
  bool needs_tiles = false;  ///< then the rest is not filled in, and `plan_tiled_map` takes over
};

/// For operands that disagree on the fastest axis, or lack whole vectors. Each block takes a tile.
struct tiled_map_plan {
  tile_grid grid;
  std::int64_t tiles = 0;
  walk elements;
  launch_config launch;
  std::size_t shared_bytes = 0;
};

/// A kernel's second parameter: a plan, and a plan for each operand, the outputs first.
template <int Operands>
struct map_arguments {
  map_plan plan;
  operand_plan operands[Operands];
};

template <int Operands>
struct tiled_map_arguments {
  tiled_map_plan plan;
  tile_operand operands[Operands];
};

/// For the kernel that runs a per-group step by itself.
template <int Operands>
struct lone_step_arguments {
  index_space groups;
  operand_plan operands[Operands];
};

}  // namespace weft::detail
