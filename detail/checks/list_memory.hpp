// The checks on the memory behind the members of lists.
#pragma once

#include "list_problem.hpp"

namespace weft::detail {

/// As `check_memory`, for every member, with errors that name it. A member of an output may be exactly the same member
/// of an input.
void check_list_memory(const host& on, const list_problem& work);
void check_list_memory(const gpu& on, const list_problem& work);

}  // namespace weft::detail
