// A map and a reduction of its values, in one pass over memory. It is `map` with a `reduce_into` whose axes are named.
#pragma once

#include <cstddef>
#include <weft/reduce.cuh>

#pragma GCC visibility push(hidden)

namespace weft {

/// `f(inputs...)` returns an aggregate: a member for each output of `elements`, and then one that `reducer` takes.
///
/// `elements` is as for `map`, has the inputs' shape, and may be one of them. `totals`, `reducer` and `reduced` are as
/// for `reduce`. `f` is a named functor or a `__host__ __device__` lambda.
/// If a check fails, it throws `weft::error` and writes nothing.
template <detail::executor On, class Elements, class Totals, class F, class Reducer, class... Inputs>
void map_reduce(const On& on, const Elements& elements, const Totals& totals, const F& f, const Reducer& reducer,
                const axes& reduced, const Inputs&... inputs) {
  if constexpr (detail::accept_map_reduce<Elements, Totals, F, Reducer, Inputs...>()) {
    const auto out = detail::with_total(detail::as_outputs(elements), reducer, detail::as_outputs(totals));
    detail::call_map_reduce(on, {"map_reduce"}, out, f, reduced, inputs...);
  }
}

/// As `reduce_scratch_bytes`, for the arguments of `map_reduce`.
template <detail::executor On, class Elements, class Totals, class F, class Reducer, class... Inputs>
std::size_t map_reduce_scratch_bytes(const On& on, const Elements& elements, const Totals& totals, const F& f,
                                     const Reducer& reducer, const axes& reduced, const Inputs&... inputs) {
  if constexpr (detail::accept_map_reduce<Elements, Totals, F, Reducer, Inputs...>()) {
    const auto out = detail::with_total(detail::as_outputs(elements), reducer, detail::as_outputs(totals));
    return detail::scratch_to_provide(
        detail::call_map_reduce(on, {"map_reduce", detail::purpose::measure}, out, f, reduced, inputs...));
  } else {
    return 0;
  }
}

}  // namespace weft

#pragma GCC visibility pop
