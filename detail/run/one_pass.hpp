// Schedules a normalize in one pass. A schedule has no launch if its kernels cannot take the call, or two passes are
// likely to be faster. If it has, and `explanation` is set, the plan is put there.
#pragma once

#include <string>

#include "parts.hpp"

namespace weft::detail {

shared_schedule schedule_rows(const gpu& on, const problem& work, const normalize_counts& counts,
                              const one_pass_code& code, std::string* explanation);

/// In slabs or in boxes.
shared_schedule schedule_resident(const gpu& on, const problem& work, const normalize_counts& counts,
                                  const one_pass_code& code, std::string* explanation);

}  // namespace weft::detail
