// The host executor's outer loops, which hand strips to a call's typed inner ones.
#pragma once

#include "../checks/problem.hpp"

namespace weft::detail {

void map_on_host(const problem& work, const map_code<host>& code);
void reduce_on_host(const problem& work, const reduce_code<host>& code);

}  // namespace weft::detail
