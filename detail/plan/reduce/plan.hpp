// Plans a reduction.
#pragma once

#include <span>
#include <weft/engine/plan/reduce_plan.hpp>

#include "../../checks/problem.hpp"
#include "../../cuda/runtime.hpp"

namespace weft::detail {

/// Fills in `totals` and one plan for each output and input of `work`, or picks tiles. The scratch size depends on
/// shapes and strides but not on addresses.
reduce_plan plan_reduce(const problem& work, const reduce_kernels& kernels, const device_facts& device,
                        group_plan& totals, std::span<operand_plan> outputs, std::span<reduce_input> inputs);

/// Follows `plan_reduce` if that picked tiles, and completes its `totals`.
tiled_reduce_plan plan_tiled_reduce(const problem& work, const reduce_kernels& kernels, const device_facts& device,
                                    group_plan& totals, std::span<tile_operand> operands);

/// For the host, which needs only the three index spaces, and never folds.
reduce_plan plan_host_reduce(const problem& work, group_plan& totals, std::span<operand_plan> outputs,
                             std::span<reduce_input> inputs);

}  // namespace weft::detail
