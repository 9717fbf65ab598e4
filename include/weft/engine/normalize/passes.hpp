// A normalize in two passes, which takes any layout: a reduction that leaves each group's coefficients in scratch
// memory, and then a map that looks them up.
#pragma once

#include <cstdint>
#include <new>
#include <type_traits>
#include <weft/engine/normalize/job.hpp>

namespace weft::detail {

/// The sink of the first pass. Its operands are the array of coefficients, and then those of the group's step.
template <class Group, class Coefficients>
struct keep_coefficients {
  static_assert(std::is_trivially_copyable_v<Coefficients>,
                "weft::normalize: the coefficients must be trivially copyable");
  static constexpr int count = 1 + Group::operand_count;

  Group group;

  template <class Result>
  WEFT_HOST_DEVICE void operator()(const Result& result, const std::uint64_t* addresses) const {
    ::new (static_cast<void*>(&element_at<Coefficients>(addresses[0])))
        Coefficients(group.finish(result, group.read(addresses + 1), addresses + 1, true));
  }
};

/// Coefficients of a narrow type reach the element functor as they are, where an input's elements would be widened.
template <class Coefficients>
struct narrow_coefficients {
  using value = Coefficients;

  [[nodiscard]] WEFT_HOST_DEVICE value at(std::uint64_t address) const { return element_at<value>(address); }
};

template <class Coefficients, class Summed, class... Passed, class... More>
auto second_pass_inputs([[maybe_unused]] const Summed& summed, const input_list<Passed...>* /*passed*/,
                        [[maybe_unused]] const input_list<More...>& more) {
  using array = std::conditional_t<narrow_float<Coefficients>, narrow_coefficients<Coefficients>, cached<Coefficients>>;
  return list_sources(array{}, source_in<Passed>(summed)..., source_in<More>(more)...);
}

}  // namespace weft::detail
