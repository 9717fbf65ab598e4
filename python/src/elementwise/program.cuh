// What the programs that weft/_program.py writes have in common.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <weft/map.cuh>

#include "entry.hpp"
#include "with_integers.hpp"

/// Marks a constant of the user's, which device code could otherwise neither index nor pass by reference.
#ifdef __CUDA_ARCH__
#define WEFT_CONSTANT __device__
#else
#define WEFT_CONSTANT
#endif

extern "C" __attribute__((visibility("default"))) weft::python::entry weft_entry;

namespace weft::python {

template <class Element>
view<Element> array_in(const argument& given) {
  return std::get<any_view>(given).as<Element>();
}

template <class T>
T number_in(std::span<const argument> arguments, std::size_t place) {
  const auto refuse = [&](const std::string& reason) {
    throw error(error_code::invalid_argument, "weft::map: input " + std::to_string(place) + " is " + reason);
  };
  if (const double* const real = std::get_if<double>(&arguments[place])) {
    if (std::is_integral_v<T>) refuse("a float, but its parameter is an integer");
    return static_cast<T>(*real);
  }
  const auto whole = std::get<std::int64_t>(arguments[place]);
  if constexpr (std::is_integral_v<T>) {
    constexpr __int128_t least = std::numeric_limits<T>::min();
    constexpr std::uint64_t most = std::numeric_limits<T>::max();
    if (whole < least || __int128_t{whole} > most) {
      refuse(std::to_string(whole) + ", but its parameter holds " + std::to_string(std::int64_t{least}) + " to " +
             std::to_string(most));
    }
  }
  return static_cast<T>(whole);
}

/// Calls `f` with each value converted to the type of its parameter.
template <class F, class... Parameters>
struct converting {
  F f;

  template <class... Values>
  WEFT_HOST_DEVICE auto operator()(Values... values) const {
    return f(detail::convert<Parameters>(values)...);
  }
};

}  // namespace weft::python
