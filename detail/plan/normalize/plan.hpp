// Plans a normalize.
#pragma once

#include <optional>
#include <span>
#include <weft/engine/plan/normalize_plan.hpp>

#include "../../checks/problem.hpp"
#include "../../cuda/runtime.hpp"

namespace weft::detail {

/// Fills in a plan for each operand, where a per-group one has only `base` and `across`, which runs over the groups.
/// Returns nothing if the layouts or the device need two passes.
std::optional<resident_plan> plan_resident(const problem& work, const normalize_counts& counts,
                                           const resident_kernels& kernels, const device_facts& device,
                                           bool independent_blocks, std::span<resident_operand> operands);

/// For two passes: an array with an element for each group, at address 0, in the order in which the groups lie in
/// memory.
operand group_array(const problem& work, const normalize_counts& counts, std::int64_t element_size,
                    std::int64_t alignment);

}  // namespace weft::detail
