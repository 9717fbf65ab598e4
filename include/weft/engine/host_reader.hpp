// Reads an input's value on the host, given the address that its plan yields.
#pragma once

#include <cstdint>
#include <weft/engine/erase.hpp>

namespace weft::detail {

template <class T>
widened<T> read_element(std::uint64_t address) {
  return widen(*reinterpret_cast<const T*>(address));  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
widened<T> read(streamed<T> /*source*/, std::uint64_t address) {
  return read_element<T>(address);
}

template <class T>
widened<T> read(cached<T> /*source*/, std::uint64_t address) {
  return read_element<T>(address);
}

inline std::int64_t read(counted /*source*/, std::uint64_t address) { return static_cast<std::int64_t>(address); }

template <class T>
T read(const constant<T>& source, std::uint64_t /*address*/) {
  return source.held;
}

}  // namespace weft::detail
