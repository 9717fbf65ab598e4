// The activations that a precompiled norm can apply to its result.
#pragma once

namespace weft {

/// Each has PyTorch's meaning, and `gelu` is the exact one. The values are stable.
enum class activation { none = 0, relu = 1, silu = 2, leaky_relu = 3, relu6 = 4, gelu = 5, hardswish = 6 };

}  // namespace weft
