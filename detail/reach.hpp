// Whether an executor can access an address. In doubt it can: valid memory is never refused.
#pragma once

#include <cstdint>
#include <weft/executor.hpp>

namespace weft::detail {

/// What kind of memory this is, if it is out of reach, and otherwise null.
const char* out_of_reach(const host& on, const char* op, std::uint64_t address);
const char* out_of_reach(const gpu& on, const char* op, std::uint64_t address);

}  // namespace weft::detail
