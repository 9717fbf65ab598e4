// Plans a map. Each function fills in one plan for each operand of `work`.
#pragma once

#include <span>
#include <weft/engine/plan/map_plan.hpp>

#include "../../checks/problem.hpp"
#include "../../cuda/runtime.hpp"

namespace weft::detail {

map_plan plan_map(const problem& work, const map_kernels& kernels, const device_facts& device,
                  std::span<operand_plan> operands);

tiled_map_plan plan_tiled_map(const problem& work, const device_facts& device, std::span<tile_operand> operands);

/// Only the order of the elements, for loops that take one at a time.
index_space plan_in_order(const problem& work, std::span<operand_plan> operands);

}  // namespace weft::detail
