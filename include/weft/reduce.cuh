// Reductions over any axes, with a built-in reducer or the user's own.
#pragma once

#include <cstddef>
#include <string>
#include <weft/engine/reduce/accept.hpp>
#include <weft/engine/reduce/call.cuh>
#include <weft/engine/reduce/reducing_map.cuh>
#include <weft/executor.hpp>
#include <weft/operands.hpp>
#include <weft/reducers.hpp>
#include <weft/view.hpp>

#pragma GCC visibility push(hidden)

namespace weft {

/// Reduces the inputs, broadcast against each other, over `reduced`. Inputs are as for `map`, and may also
/// be `reduced_index()`.
///
/// `out` is a view, `add_to(...)`, `rounded(...)` or `outs(...)`. Its shape is the kept axes, with or without the
/// reduced ones as extent 1, and it overlaps no input. A reducer is built in, `mapped(...)`, or has these const
/// members, over any trivially copyable state:
///
///     State identity();
///     State step(State, values...);
///     State merge(State, State);
///     Result finish(State, std::int64_t count);  // optional
///
/// Elements are stepped and merged in no stated order, but in the same order on every run.
/// If a check fails, it throws `weft::error` and writes nothing.
template <detail::executor On, class Out, class Reducer, class... Inputs>
void reduce(const On& on, const Out& out, const Reducer& reducer, const axes& reduced, const Inputs&... inputs) {
  if constexpr (detail::accept_reduce<Out, Reducer, Inputs...>()) {
    detail::call_reduce(on, {"reduce"}, detail::as_outputs(out), reducer, reduced, inputs...);
  }
}

/// An output of `map` or `normalize` that reduces. `out` broadcasts to the op's shape, and takes the reduction of the
/// functor's member along the axes on which it does.
///
///     weft::map(on, weft::outs(da, weft::reduce_into(db)), product_gradient{}, dy, a, b);
///
/// `out` and `reducer` are as for `reduce`, and `out` may also be `write_as(...)`. The op's shape is that of its plain
/// outputs, or with none that of its inputs broadcast together. Outputs that reduce along the same axes share one pass
/// over memory, and each other set of axes takes one more. The functor cannot be a `__device__` lambda.
template <class Out, class Reducer = sum>
auto reduce_into(const Out& out, const Reducer& reducer = {}) {
  static_assert(detail::valid_output<Out>,
                "weft::reduce_into takes a view<T> of non-const elements, or outs() of such");
  return detail::reducing(reducer, detail::as_outputs(out));
}

/// The bytes that `gpu::with_scratch` must provide for this call. They depend on the device and on types, shapes and
/// strides, but not on addresses, which may be null here.
template <detail::executor On, class Out, class Reducer, class... Inputs>
std::size_t reduce_scratch_bytes(const On& on, const Out& out, const Reducer& reducer, const axes& reduced,
                                 const Inputs&... inputs) {
  if constexpr (detail::accept_reduce<Out, Reducer, Inputs...>()) {
    return detail::scratch_to_provide(detail::call_reduce(on, {"reduce", detail::purpose::measure},
                                                          detail::as_outputs(out), reducer, reduced, inputs...));
  } else {
    return 0;
  }
}

/// Makes the checks of `reduce`, and returns its plan as text for people to read. It runs nothing.
template <detail::executor On, class Out, class Reducer, class... Inputs>
std::string explain_reduce(const On& on, const Out& out, const Reducer& reducer, const axes& reduced,
                           const Inputs&... inputs) {
  std::string text;
  if constexpr (detail::accept_reduce<Out, Reducer, Inputs...>()) {
    detail::call_reduce(on, {"reduce", detail::purpose::check, &text}, detail::as_outputs(out), reducer, reduced,
                        inputs...);
  }
  return text;
}

}  // namespace weft

#pragma GCC visibility pop
