// The steps of a normalize as the caller gives them, each with its operands erased.
#pragma once

#include <array>
#include <cstddef>
#include <weft/engine/core/built_in.hpp>
#include <weft/engine/core/erase.hpp>
#include <weft/engine/core/group_step.hpp>

namespace weft::detail {

template <class Accumulator, class Inputs>
struct summary_step {
  Accumulator accumulator;
  axes reduced;
  bool needs_elements;
  Inputs inputs;
  std::array<operand, Inputs::count> operands;
};

template <class Reducer, class Accumulator, class... Inputs>
auto make_summary(const Accumulator& accumulator, const axes& reduced, const Inputs&... inputs) {
  return summary_step<Accumulator, decltype(list_inputs(inputs...))>{
      accumulator, reduced, needs_elements<Reducer>, list_inputs(inputs...), erase_all(outputs<>{}, inputs...)};
}

template <class G, class Inputs, class... Ts>
struct per_group_step {
  G functor;
  outputs<Ts...> out;
  Inputs inputs;
  std::array<operand, sizeof...(Ts) + Inputs::count> operands;

  /// For a functor whose result has `Before` members in front of the outputs'.
  template <int Before>
  [[nodiscard]] group_step<G, outputs_after<Before, Ts...>, Inputs> typed() const {
    return {functor, list_outputs<Before>(out), inputs};
  }
};

template <class... Ts, class G, class... Inputs>
auto make_per_group(const outputs<Ts...>& out, const G& g, const Inputs&... inputs) {
  return per_group_step<G, decltype(list_inputs(inputs...)), Ts...>{g, out, list_inputs(inputs...),
                                                                    erase_all(out, inputs...)};
}

template <class F, class Inputs>
struct per_element_step {
  F functor;
  Inputs inputs;
  std::array<operand, Inputs::count> operands;
};

template <class F, class... Inputs>
auto make_per_element(const F& f, const Inputs&... inputs) {
  return per_element_step<F, decltype(list_inputs(inputs...))>{f, list_inputs(inputs...),
                                                               erase_all(outputs<>{}, inputs...)};
}

}  // namespace weft::detail
