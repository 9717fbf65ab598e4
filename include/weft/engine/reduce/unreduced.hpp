// Reductions and totals that have nothing left to reduce, as maps. So they run at a map's speed.
#pragma once

#include <type_traits>
#include <utility>
#include <weft/engine/core/totals.hpp>
#include <weft/engine/plan/tuning.hpp>

namespace weft::detail {

/// The functor of a reduction whose groups are one element each.
template <class Reducer, class... Ts>
struct lone_elements {
  using outputs = outputs_of<Ts...>;
  static constexpr bool adds = false;
  static constexpr bool possible = sizeof(state_of<Reducer>) <= tuning::max_batched_state_bytes &&
                                   ((!is_converting<Ts> && !std::is_same_v<Ts, adding<stored<Ts>>>) && ...);

  Reducer reducer;

  template <class... Sources>
  static auto inputs(const Sources&... sources) {
    return list_sources(sources...);
  }

  template <class... Values>
  WEFT_HOST_DEVICE auto operator()(const Values&... values) const {
    return result_of(reducer, reducer.step(reducer.identity(), values...), 1);
  }
};

/// It first takes what the output holds.
template <class Reducer, class T>
struct lone_elements<Reducer, adding<T>> {
  using outputs = outputs_of<T>;
  static constexpr bool adds = true;
  static constexpr bool possible = lone_elements<Reducer, T>::possible;

  lone_elements<Reducer, T> each;

  template <class... Sources>
  static auto inputs(const Sources&... sources) {
    return list_sources(streamed<T>{}, sources...);
  }

  template <class... Values>
  WEFT_HOST_DEVICE auto operator()(widened<T> held, const Values&... values) const {
    return plus{}(held, widen(numbered_output<T, 0, 0, 1>::part_of(each(values...))));
  }
};

/// A total with one view, as an output of a map.
template <class Total, class Output>
struct lone_total {
  using output = Output;
  using held = constant<int>;  ///< the source of what the view holds, if that is needed

  template <class Finished>
  WEFT_HOST_DEVICE static auto value(const Finished& all, int /*held*/) {
    return numbered_output<Output, 0, 0, 1>::part_of(static_cast<const typename Total::result&>(all).value);
  }
};

template <class Total, class T>
struct lone_total<Total, adding<T>> {
  using output = T;
  using held = streamed<T>;

  template <class Finished>
  WEFT_HOST_DEVICE static auto value(const Finished& all, widened<T> held) {
    return plus{}(held, widen(lone_total<Total, T>::value(all, 0)));
  }
};

/// It takes a value that each total's view holds, and then the arguments of `f`. It returns the elements, and then the
/// totals.
template <class F, class Reducer, class Elements, class... Lone>
struct unreduced_functor;

template <class F, class Reducer, class... Elements, class... Lone>
struct unreduced_functor<F, Reducer, output_list<Elements...>, Lone...> {
  using outputs = outputs_of<typename Elements::kind..., typename Lone::output...>;

  Reducer reducer;
  F f;

  template <class... Sources>
  static auto inputs(const Sources&... sources) {
    return list_sources(typename Lone::held{}..., sources...);
  }

  template <class... Values>
  WEFT_HOST_DEVICE auto operator()(typename Lone::held::value... held, const Values&... values) const {
    const auto result = f(values...);
    const auto finished = reducer.finish(reducer.step(reducer.identity(), result), 1);
    return tuple_of(std::index_sequence_for<Elements..., Lone...>{}, Elements::part_of(result)...,
                    Lone::value(finished, held)...);
  }
};

/// Void unless each total has one view, with a dtype that is known.
template <class F, class Reducer, class Elements, class Sink>
struct unreduced_for : std::type_identity<void> {};

template <class F, class Reducer, class Elements, class... Totals, int... Firsts, class... Views>
  requires(!is_converting<typename Views::kind> && ...)
struct unreduced_for<F, Reducer, Elements, joint_sink<total_store<Totals, Firsts, output_list<Views>>...>>
    : std::type_identity<unreduced_functor<F, Reducer, Elements, lone_total<Totals, typename Views::kind>...>> {};

}  // namespace weft::detail
