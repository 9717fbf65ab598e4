// How a map is laid over threads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <weft/engine/indexing.hpp>
#include <weft/engine/problem.hpp>
#include <weft/engine/runtime.hpp>
#include <weft/engine/tiling.hpp>

namespace weft::detail {

/// The kernels that were compiled for a call's types.
struct map_kernels {
  int width = 1;  ///< elements in a vector of the wide kernel; the narrow one has 1
  int wide_depth = 1;
  int narrow_depth = 1;
  bool tiled = false;
};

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

/// Fills in one plan for each operand of `work`.
map_plan plan_map(const problem& work, const map_kernels& kernels, const device_facts& device,
                  std::span<operand_plan> operands);

tiled_map_plan plan_tiled_map(const problem& work, const device_facts& device, std::span<tile_operand> operands);

/// For the host, which needs only the order of the elements.
index_space plan_host_map(const problem& work, std::span<operand_plan> operands);

std::string explain(const problem& work, const map_plan& plan, std::span<const operand_plan> operands);
std::string explain(const problem& work, const tiled_map_plan& plan, std::span<const tile_operand> operands);

}  // namespace weft::detail
