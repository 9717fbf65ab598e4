// Says why a call has missed the fast path, with a line for each operand that is a cause.
#pragma once

#include <string>
#include <weft/engine/plan/map_plan.hpp>
#include <weft/engine/plan/reduce_plan.hpp>

#include "../checks/problem.hpp"

namespace weft::detail {

// These two are empty if every view has whole vectors.
std::string misses_of(const problem& work, const map_kernels& kernels, const map_plan& plan,
                      std::span<const operand_plan> operands);
std::string misses_of(const problem& work, const reduce_kernels& kernels, const reduce_plan& plan);

/// For a normalize that takes boxes or two passes. It is empty if two passes are only likely to be faster.
std::string misses_of(const problem& work, const normalize_counts& counts, const one_pass_code& code);

}  // namespace weft::detail
