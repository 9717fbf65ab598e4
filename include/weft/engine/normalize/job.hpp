// What a normalize computes, whichever strategy runs it.
#pragma once

#include <type_traits>
#include <weft/engine/core/group_step.hpp>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/plan/calls.hpp>

namespace weft::detail {

template <class Reducer, class Group>
using coefficients_of =
    decltype(instance_of<Group>().finish(result_of(instance_of<Reducer>(), instance_of<state_of<Reducer>>(), 0),
                                         instance_of<typename Group::values>(), nullptr, true));

/// The element functor gets the reducer's inputs too, but for a position and those that are one for each group.
template <class Input>
struct is_passed_on : std::bool_constant<!is_steady<typename Input::source_type> &&
                                         !std::is_same_v<typename Input::source_type, ordinal>> {};

template <class... Inputs>
input_list<Inputs...> as_inputs(type_list<Inputs...>);

template <class Summed>
struct passed_on;
template <class... Summed>
struct passed_on<input_list<Summed...>> : std::type_identity<decltype(as_inputs(filtered<is_passed_on, Summed...>{}))> {
};

template <class Reducer, class Sink>
struct totals_job {
  using state = state_of<Reducer>;
  static constexpr int views = Sink::count;
  static constexpr int state_bytes = sizeof(state);
  static constexpr bool takes_position = Reducer::takes_position;

  Reducer reducer;
  Sink sink;
};

struct no_totals {
  static constexpr int views = 0;
  static constexpr int state_bytes = 0;
  static constexpr bool takes_position = false;
};

/// `Summed` are the reducer's inputs, and `More` the element functor's own.
template <class Outputs, class Totals, class Reducer, class Group, class F, class Summed, class More>
struct normalize_job {
  using outputs = Outputs;
  using totals_type = Totals;
  using summed_inputs = Summed;
  using passed_inputs = typename passed_on<Summed>::type;
  using more_inputs = More;
  using group_type = Group;
  using state = state_of<Reducer>;
  using coefficients = coefficients_of<Reducer, Group>;

  static constexpr bool has_totals = Totals::views > 0;
  static constexpr int first_given = Group::output_count;
  static constexpr int first_output = Group::operand_count;
  static constexpr int first_summed = first_output + Outputs::count;
  static constexpr int first_more = first_summed + Summed::count;
  static constexpr int operand_count = first_more + More::count;  ///< without the totals' views
  static_assert(operand_count + Totals::views + int{has_totals} <= max_operands,
                "weft: an op has too many inputs for one kernel");

  Totals totals;
  Reducer reducer;
  Group group;
  F f;
  Summed summed;
  More more;
};

}  // namespace weft::detail
