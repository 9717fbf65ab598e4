// How a host loop reads a strip of each input.
#pragma once

#include <cstdint>
#include <weft/engine/core/sources.hpp>
#include <weft/engine/plan/calls.hpp>

// A strip is the same memory as another, or none of it, so no iteration depends on an earlier one.
#if defined(__CUDA_ARCH__) || defined(__clang__)
#define WEFT_DETAIL_INDEPENDENT
#else
#define WEFT_DETAIL_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace weft::detail {

/// The format for an array of `Wanted`, from or to elements of type `Stored`.
template <class Stored, class Wanted>
constexpr strip_format array_format() {
  if constexpr (std::is_same_v<Stored, Wanted>) {
    return {true};
  } else {
    return {true, true, dtype_of<Stored>};
  }
}

/// A source as a loop has it. Elements in memory come as an array, and already widened.
template <class Source>
auto for_host([[maybe_unused]] const Source& source) {
  if constexpr (has_elements<Source> && !is_written<Source>) {
    return cached<typename Source::value>{};
  } else {
    return source;
  }
}

template <class... Inputs>
auto for_host(const input_list<Inputs...>& inputs) {
  return list_sources(for_host(source_in<Inputs>(inputs))...);
}

template <class Source>
constexpr strip_format format_for() {
  if constexpr (is_written<Source>) {
    return {true};
  } else if constexpr (has_elements<Source>) {
    return array_format<typename Source::element, typename Source::value>();
  } else {
    return {};
  }
}

/// The functor's argument at each place of a strip.
template <class Source>
struct strip_values {
  const Source& source;
  strip where;

  auto operator[](int j) const {
    const auto place = static_cast<std::uint64_t>(j);
    if constexpr (is_written<Source>) {
      return typename Source::value{__builtin_addressof(element_at<typename Source::element>(where.first)) + j};
    } else if constexpr (has_elements<Source>) {
      return __builtin_addressof(element_at<typename Source::element>(where.first))[j];
    } else {
      return source.at(where.first + place * where.step);
    }
  }
};

}  // namespace weft::detail
