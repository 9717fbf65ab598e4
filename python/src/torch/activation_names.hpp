// What Python calls each activation. Both extension modules use it.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <weft/activation.hpp>

namespace weft::python {

/// It knows no name for `none`.
inline std::optional<activation> find_activation(std::string_view name) {
  constexpr std::array<std::string_view, 6> by_value{"relu", "silu", "leaky_relu", "relu6", "gelu", "hardswish"};
  const auto* const found = std::ranges::find(by_value, name);
  if (found == by_value.end()) return {};
  return static_cast<activation>(found - by_value.begin() + 1);
}

inline constexpr const char* activation_names = "'relu', 'silu', 'leaky_relu', 'relu6', 'gelu' or 'hardswish'";

}  // namespace weft::python
