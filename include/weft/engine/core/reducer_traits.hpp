// What the engines require of a reducer.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/config.hpp>

namespace weft::detail {

/// std::declval, which clang does not let device code name.
template <class T>
WEFT_HOST_DEVICE const T& instance_of();

template <class Reducer>
using state_of = std::remove_cvref_t<decltype(instance_of<Reducer>().identity())>;

template <class Reducer>
concept has_identity = requires(const Reducer& reducer) { reducer.identity(); };

/// An `identity` that returns a bare 0 makes the state an int, which must not swallow the fractions of each step.
template <class Result, class State>
concept keeps_state =
    std::is_convertible_v<Result, State> && !(std::is_floating_point_v<Result> && std::is_integral_v<State>);

template <class Reducer, class... Values>
concept has_step = requires(const Reducer& reducer, state_of<Reducer> state, Values... values) {
  { reducer.step(state, values...) } -> keeps_state<state_of<Reducer>>;
};

template <class Reducer>
concept has_merge = requires(const Reducer& reducer, state_of<Reducer> state) {
  { reducer.merge(state, state) } -> keeps_state<state_of<Reducer>>;
};

template <class Reducer>
concept has_finish =
    requires(const Reducer& reducer, state_of<Reducer> state, std::int64_t count) { reducer.finish(state, count); };

/// It has a `finish` that the engines cannot call, and which must not be passed over in silence.
template <class Reducer>
concept has_unusable_finish =
    !has_finish<Reducer> &&
    (requires { &Reducer::finish; } || requires(Reducer reducer, state_of<Reducer> state) { reducer.finish(state); } ||
 requires(Reducer reducer, state_of<Reducer> state, std::int64_t count) { reducer.finish(state, count); });

template <class Reducer>
WEFT_HOST_DEVICE auto result_of([[maybe_unused]] const Reducer& reducer, const state_of<Reducer>& total,
                                [[maybe_unused]] std::int64_t count) {
  if constexpr (has_finish<Reducer>) {
    return reducer.finish(total, count);
  } else {
    return total;
  }
}

/// The base of a built-in reducer that also has `quick_step`, which does the work of `step` for less, given that the
/// state has taken an element already and that no position it took is later than this one.
struct has_quick_step {};

/// Whether its first step differs from the others.
template <class Reducer>
inline constexpr bool has_slow_start = std::is_base_of_v<has_quick_step, Reducer>;

template <bool First, class Reducer, class... Values>
WEFT_HOST_DEVICE state_of<Reducer> step_in_order(const Reducer& reducer, const state_of<Reducer>& state,
                                                 const Values&... values) {
  if constexpr (!First && std::is_base_of_v<has_quick_step, Reducer>) {
    return reducer.quick_step(state, values...);
  } else {
    return reducer.step(state, values...);
  }
}

}  // namespace weft::detail
