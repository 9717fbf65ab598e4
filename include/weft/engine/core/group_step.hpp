// A functor that runs once for each group, with inputs and outputs of its own.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/engine/core/results.hpp>
#include <weft/engine/core/sources.hpp>

namespace weft::detail {

/// The group functor where the caller gives none.
struct result_as_it_is {
  template <class Result>
  WEFT_HOST_DEVICE Result operator()(const Result& result) const {
    return result;
  }
};

template <class G, class Outputs, class Inputs>
struct group_step;

/// It reads all of a group's inputs before it writes, since an output may be one of them. `addresses` are those of the
/// outputs and then of the inputs.
template <class G, class Outputs, class... Inputs>
struct group_step<G, Outputs, input_list<Inputs...>> {
  using input_types = input_list<Inputs...>;
  static constexpr int output_count = Outputs::count;
  static constexpr int operand_count = output_count + sizeof...(Inputs);

  G functor;
  Outputs outputs;
  input_list<Inputs...> inputs;

  template <class Input>
  struct held {
    typename Input::value value;
  };
  struct values : held<Inputs>... {};

  WEFT_HOST_DEVICE values read([[maybe_unused]] const std::uint64_t* addresses) const {
    return {{source_in<Inputs>(inputs).at(addresses[output_count + Inputs::index])}...};
  }

  /// As a call of its own. The functor takes only the inputs, and returns only the outputs.
  WEFT_HOST_DEVICE void run_alone(const std::uint64_t* addresses) const {
    [[maybe_unused]] const values given = read(addresses);
    outputs(functor(static_cast<const held<Inputs>&>(given).value...), addresses);
  }

  /// Within a normalize: from the reducer's result to the coefficients. Several blocks may finish a group, of which one
  /// `stores`.
  template <class Result>
  WEFT_HOST_DEVICE auto finish(const Result& result, [[maybe_unused]] const values& given,
                               [[maybe_unused]] const std::uint64_t* addresses, [[maybe_unused]] bool stores) const {
    const auto all = functor(result, static_cast<const held<Inputs>&>(given).value...);
    if constexpr (output_count == 0) {
      return all;
    } else {
      static_assert(std::is_class_v<decltype(all)>,
                    "weft::normalize: the group functor must return an aggregate, with the coefficients and then a "
                    "member for each group output");
      if (stores) outputs(all, addresses);
      return member<0, output_count + 1>(all);
    }
  }
};

}  // namespace weft::detail
