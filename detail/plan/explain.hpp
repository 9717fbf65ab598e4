// Plans as text.
#pragma once

#include <span>
#include <string>
#include <weft/engine/plan/map_plan.hpp>
#include <weft/engine/plan/normalize_plan.hpp>
#include <weft/engine/plan/reduce_plan.hpp>

#include "../checks/problem.hpp"
#include "normalize/plan.hpp"

namespace weft::detail {

std::string explain(const problem& work, const map_plan& plan, std::span<const operand_plan> operands);
std::string explain(const problem& work, const tiled_map_plan& plan, std::span<const tile_operand> operands);
std::string explain(const problem& work, const group_plan& totals, const reduce_plan& plan,
                    std::span<const reduce_input> inputs);
std::string explain(const problem& work, const group_plan& totals, const tiled_reduce_plan& plan,
                    std::span<const tile_operand> operands);
std::string explain(const problem& work, const resident_plan& plan);
std::string explain(const problem& work, const planned_rows& rows);
std::string explain(const problem& work, const planned_boxes& boxes);
std::string explain(const cell_merging& merging);
std::string explain_two_passes(const problem& work);

/// The host executor has one way to run each op, so its plan is the problem itself.
std::string explain_host(const problem& work);

}  // namespace weft::detail
