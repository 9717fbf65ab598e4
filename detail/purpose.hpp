// How far a precompiled op goes.
#pragma once

#include <cstdint>

namespace weft::detail {

enum class purpose : std::uint8_t {
  measure,  ///< checks all but the memory, and returns the bytes that `gpu::with_scratch` must provide
  check,    ///< makes every check, and writes nothing
  run,
};

}  // namespace weft::detail
