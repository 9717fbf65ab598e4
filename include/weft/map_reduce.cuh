// A map and a reduction of its values, in one pass over memory.
#pragma once

#include <cstddef>
#include <weft/reduce.cuh>

#pragma GCC visibility push(hidden)

namespace weft {
namespace detail {

template <class F, class Reducer, class... Ts>
mapped_reducer<F, Reducer, store_with_spare<1, Ts...>> writing_to(const outputs<Ts...>& /*elements*/, const F& f,
                                                                  const Reducer& reducer) {
  return {f, reducer};
}

template <class Elements, class Totals, class F, class Reducer, class... Inputs>
constexpr bool accept_map_reduce() {
  if constexpr (!accept_operands<Elements>()) {
    return false;
  } else if constexpr (adds_to_output<Elements>) {
    static_assert(!adds_to_output<Elements>,
                  "weft::map_reduce: add_to is for the totals; pass the output as an input too");
    return false;
  } else {
    using mapped = decltype(writing_to(as_outputs(instance_of<Elements>()), instance_of<F>(), instance_of<Reducer>()));
    return accept_reduce<Totals, mapped, Inputs...>();
  }
}

template <class On, class Action, class Elements, class Totals, class F, class Reducer, class... Outputs,
          class... Inputs>
decltype(auto) with_map_reduce(const On& on, checks wanted, const Action& action, const Elements& elements,
                               const Totals& totals, const mapped_reducer<F, Reducer, store_result<Outputs...>>& mapped,
                               const axes& reduced, const Inputs&... inputs) {
  return with_planned<Reducer>(
      on, "map_reduce", wanted, action, as_outputs(totals), accumulator_for<value_of<Inputs>...>(mapped), reduced,
      written_operand<typename Outputs::element>{elements.views[Outputs::index]}..., inputs...);
}

}  // namespace detail

/// `f(inputs...)` returns an aggregate: a member for each output of `elements`, and then one that `reducer` takes.
///
/// `elements` is as for `map`, has the inputs' shape, and may be one of them. `totals`, `reducer` and `reduced` are as
/// for `reduce`. `f` is a named functor, or on the host any lambda.
/// If a check fails, it throws `weft::error` and writes nothing.
template <detail::executor On, class Elements, class Totals, class F, class Reducer, class... Inputs>
void map_reduce(const On& on, const Elements& elements, const Totals& totals, const F& f, const Reducer& reducer,
                const axes& reduced, const Inputs&... inputs) {
  if constexpr (detail::accept_map_reduce<Elements, Totals, F, Reducer, Inputs...>()) {
    const auto& each = detail::as_outputs(elements);
    detail::with_map_reduce(on, detail::checks::all, detail::run_planned<On>{on}, each, totals,
                            detail::writing_to(each, f, reducer), reduced, inputs...);
  }
}

/// As `reduce_scratch_bytes`, for the arguments of `map_reduce`.
template <detail::executor On, class Elements, class Totals, class F, class Reducer, class... Inputs>
std::size_t map_reduce_scratch_bytes(const On& on, const Elements& elements, const Totals& totals, const F& f,
                                     const Reducer& reducer, const axes& reduced, const Inputs&... inputs) {
  if constexpr (detail::accept_map_reduce<Elements, Totals, F, Reducer, Inputs...>()) {
    const auto& each = detail::as_outputs(elements);
    return detail::with_map_reduce(on, detail::checks::shapes_only, detail::measure_planned{}, each, totals,
                                   detail::writing_to(each, f, reducer), reduced, inputs...);
  } else {
    return 0;
  }
}

}  // namespace weft

#pragma GCC visibility pop
