// The host executor's loops over the members of lists.
#pragma once

#include "../checks/list_problem.hpp"

namespace weft::detail {

void map_lists_on_host(const list_problem& work, const map_code<host>& code);
void reduce_lists_on_host(const list_problem& work, const reduce_code<host>& code);

}  // namespace weft::detail
