// How a map is laid over threads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <weft/engine/indexing.hpp>
#include <weft/engine/problem.hpp>
#include <weft/engine/runtime.hpp>

namespace weft::detail {

/// The two kernels that were compiled for a call's types.
struct map_kernels {
  int width = 1;  ///< elements in a vector of the wide kernel; the narrow one has 1
  int wide_depth = 1;
  int narrow_depth = 1;
};

/// Elements are numbered in the memory order of the first output. Each thread takes one batch, and the first few also
/// one of the elements that are left over.
struct map_plan {
  index_space space;
  banding bands;
  int width = 1;
  int depth = 1;
  launch_config launch;
};

/// Fills in one plan for each operand of `work`.
map_plan plan_map(const problem& work, const map_kernels& kernels, const device_facts& device,
                  std::span<operand_plan> operands);

/// For the host, which needs only the order of the elements.
index_space plan_host_map(const problem& work, std::span<operand_plan> operands);

std::string explain(const problem& work, const map_plan& plan, std::span<const operand_plan> operands);

}  // namespace weft::detail
