// The activations that a precompiled norm can apply to its result.
#pragma once

namespace weft {

/// The values are stable.
enum class activation { none = 0, relu = 1, silu = 2 };

}  // namespace weft
