// How weft._native calls a library that was built from a user's source.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace weft::python {

/// An array, or a Python number.
using argument = std::variant<any_view, double, std::int64_t>;

/// A library exports one of these, as `weft_entry`. It takes the inputs and then the outputs, with the dtypes that it
/// was built for, and `on` is null if it was built for the host. It throws what `weft::map` throws.
using entry = void(const gpu* on, std::span<const argument> arguments);

}  // namespace weft::python
