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

/// The element functor gets the reducer's inputs too, but for these.
template <class Input>
inline constexpr bool for_reducer_only =
    is_steady<typename Input::source_type> || std::is_same_v<typename Input::source_type, ordinal>;

template <class Taken, class... Rest>
struct passed_on : std::type_identity<Taken> {};
template <class... Taken, class Next, class... Rest>
struct passed_on<input_list<Taken...>, Next, Rest...>
    : passed_on<std::conditional_t<for_reducer_only<Next>, input_list<Taken...>, input_list<Taken..., Next>>, Rest...> {
};

/// `Summed` are the reducer's inputs, and `More` the element functor's own.
template <class Outputs, class Reducer, class Group, class F, class Summed, class More>
struct normalize_job;

template <class Outputs, class Reducer, class Group, class F, class... Summed, class More>
struct normalize_job<Outputs, Reducer, Group, F, input_list<Summed...>, More> {
  using outputs = Outputs;
  using summed_inputs = input_list<Summed...>;
  using passed_inputs = typename passed_on<input_list<>, Summed...>::type;
  using more_inputs = More;
  using group_type = Group;
  using state = state_of<Reducer>;
  using coefficients = coefficients_of<Reducer, Group>;

  static constexpr int first_output = Group::operand_count;
  static constexpr int first_summed = first_output + Outputs::count;
  static constexpr int first_more = first_summed + sizeof...(Summed);
  static constexpr int operand_count = first_more + More::count;
  static_assert(operand_count <= max_operands, "weft: an op has too many inputs for one kernel");

  Reducer reducer;
  Group group;
  F f;
  summed_inputs summed;
  More more;
};

}  // namespace weft::detail
