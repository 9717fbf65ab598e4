// The checks at compile time on the arguments of `reduce`, `map_reduce` and `reduce_into`.
#pragma once

#include <type_traits>
#include <weft/engine/core/accept.hpp>
#include <weft/engine/core/totals.hpp>

namespace weft::detail {

/// Whether `Reducer` can take values of these types. If not, it gives the one compile error.
template <class... Values, class Reducer>
constexpr bool accept_reducer(std::type_identity<Reducer> /*reducer*/) {
  if constexpr (built_in_reducer<Reducer>) {
    constexpr bool one_number = sizeof...(Values) == 1 && (takes_value<Reducer, Values> && ...);
    static_assert(
        one_number,
        "weft::reduce: a built-in reducer takes one input, of numbers, which only for sum and mean may be complex");
    return one_number;
  } else if constexpr (!has_identity<Reducer>) {
    static_assert(has_identity<Reducer>, "weft::reduce: the reducer needs State identity() const");
    return false;
  } else if constexpr (sizeof...(Values) == 0 || !has_step<Reducer, Values...>) {
    static_assert(!has_identity<Reducer>,
                  "weft::reduce: the reducer needs State step(State, values...) const, with a value for each input "
                  "and the State that identity returns");
    return false;
  } else if constexpr (!has_merge<Reducer>) {
    static_assert(has_merge<Reducer>, "weft::reduce: the reducer needs State merge(State, State) const");
    return false;
  } else if constexpr (has_unusable_finish<Reducer>) {
    static_assert(has_finish<Reducer>, "weft::reduce: finish must be Result finish(State, std::int64_t count) const");
    return false;
  } else {
    static_assert(plain_bytes<state_of<Reducer>>, "weft::reduce: the state must be trivially copyable");
    return plain_bytes<state_of<Reducer>>;
  }
}

template <class... Values, class F, class Reducer>
constexpr bool accept_reducer(std::type_identity<mapped_reducer<F, Reducer>> /*reducer*/) {
  if constexpr (device_lambda<F, Values...> || sizeof...(Values) == 0 || !std::is_invocable_v<const F&, Values...>) {
    static_assert(sizeof(F) == 0,
                  "weft::reduce: the functor must be callable, as const, with one value for each input, and cannot be "
                  "a __device__ lambda, whose result type the host does not know");
    return false;
  } else {
    return accept_reducer<mapped_value<F, Values...>>(std::type_identity<Reducer>{});
  }
}

template <class Out, class Reducer, class... Inputs>
constexpr bool accept_reduce() {
  if constexpr (accept_operands<Out, Inputs...>()) {
    return accept_reducer<value_of<Inputs>...>(std::type_identity<Reducer>{});
  } else {
    return false;
  }
}

template <class Result, int Members, class... Reducing>
constexpr bool accept_each_total(type_list<Reducing...> /*totals*/) {
  return (accept_reducer<typename total_traits<Result, Reducing::place, Members, typename Reducing::type>::value>(
              std::type_identity<decltype(Reducing::type::reducer)>{}) &&
          ...);
}

/// Whether each total of `Out`, a `mixed_outputs`, can take its member of what `F` returns.
template <class Out, class F, class... Values>
constexpr bool accept_totals() {
  if constexpr (device_lambda<F, Values...> || sizeof...(Values) == 0 || !std::is_invocable_v<const F&, Values...>) {
    static_assert(sizeof(F) == 0,
                  "weft: where an output reduces, the functor must be callable, as const, with one value for each "
                  "input, and cannot be a __device__ lambda, whose result type the host does not know");
    return false;
  } else if constexpr (Out::count > 1 && !std::is_class_v<mapped_value<F, Values...>>) {
    static_assert(sizeof(F) == 0, "weft: the functor must return an aggregate with a member for each output");
    return false;
  } else {
    return accept_each_total<std::decay_t<std::invoke_result_t<const F&, Values...>>, Out::count>(
        typename Out::reducing{});
  }
}

/// The outputs of a `map_reduce` as those of a map.
template <class... Es, class Reducer, class... Ts>
auto with_total(const outputs<Es...>& elements, const Reducer& reducer, const outputs<Ts...>& totals) {
  return [&]<int... Places>(std::integer_sequence<int, Places...> /*places*/) {
    return joined(outputs<Es>{{elements.views[Places]}}..., reducing(reducer, totals));
  }(std::make_integer_sequence<int, sizeof...(Es)>{});
}

template <class Elements, class Totals, class F, class Reducer, class... Inputs>
constexpr bool accept_map_reduce() {
  if constexpr (!accept_operands<Elements>() || !accept_operands<Totals, Inputs...>()) {
    return false;
  } else if constexpr (adds_to_output<Elements>) {
    static_assert(!adds_to_output<Elements>,
                  "weft::map_reduce: add_to is for the totals; pass the output as an input too");
    return false;
  } else {
    using all = decltype(with_total(as_outputs(instance_of<Elements>()), instance_of<Reducer>(),
                                    as_outputs(instance_of<Totals>())));
    return accept_totals<all, F, value_of<Inputs>...>();
  }
}

}  // namespace weft::detail
