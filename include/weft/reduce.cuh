// Reductions over any axes, with a built-in reducer or the user's own.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <weft/engine/reduce_gpu.cuh>
#include <weft/engine/reduce_host.hpp>
#include <weft/engine/results.hpp>
#include <weft/executor.hpp>
#include <weft/operands.hpp>
#include <weft/reducers.hpp>
#include <weft/view.hpp>

#pragma GCC visibility push(hidden)

namespace weft {
namespace detail {

/// Whether this is a reduction that can be compiled. If not, it gives the one compile error.
template <class Out, class Reducer, class... Inputs>
constexpr bool accept_reduce() {
  if constexpr (!accept_operands<Out, Inputs...>()) {
    return false;
  } else if constexpr (built_in_reducer<Reducer>) {
    constexpr bool one_number = sizeof...(Inputs) == 1 && (std::is_arithmetic_v<value_of<Inputs>> && ...);
    static_assert(one_number, "weft::reduce: a built-in reducer takes one input, of numbers");
    return one_number;
  } else if constexpr (!has_identity<Reducer>) {
    static_assert(has_identity<Reducer>, "weft::reduce: the reducer needs State identity() const");
    return false;
  } else if constexpr (sizeof...(Inputs) == 0 || !has_step<Reducer, value_of<Inputs>...>) {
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
    static_assert(std::is_trivially_copyable_v<state_of<Reducer>>,
                  "weft::reduce: the state must be trivially copyable");
    return std::is_trivially_copyable_v<state_of<Reducer>>;
  }
}

/// Binds, checks and plans a reduction, and returns `action(problem, planned, store, reducer, slots...)`.
template <class On, class Action, class... Ts, class Reducer, class... Inputs>
decltype(auto) with_reduce(const On& on, checks wanted, const Action& action, const outputs<Ts...>& out,
                           const Reducer& reducer, const axes& reduced, const Inputs&... inputs) {
  const auto proceed = [&](const auto& accumulator, const auto&... all) -> decltype(auto) {
    auto operands = erase_all(out, all...);
    const problem work = bind_reduce("reduce", operands, sizeof...(Ts), reduced, needs_elements<Reducer>);
    if (wanted == checks::all) check_memory(on, work.op, operands);
    const auto plan = [&](const auto&... slots) {
      const auto planned = prepare_reduce<sizeof...(Ts)>(on, work, accumulator, slots...);
      return action(work, planned, store_to<Ts...>{}, accumulator, slots...);
    };
    return with_slots(plan, all...);
  };
  if constexpr (needs_position<Reducer>) {
    return proceed(accumulator_for<Reducer, value_of<Inputs>...>(), inputs..., position_operand{});
  } else if constexpr (built_in_reducer<Reducer>) {
    return proceed(accumulator_for<Reducer, value_of<Inputs>...>(), inputs...);
  } else {
    return proceed(reducer, inputs...);
  }
}

}  // namespace detail

/// Reduces the inputs, broadcast against each other, over `reduced`. Inputs are as for `map`.
///
/// `out` is a view or `outs(...)`. Its shape is the kept axes, with or without the reduced ones as extent 1, and it
/// overlaps no input. A reducer is built in, or has these const members, over any trivially copyable state:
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
    const auto run = [&](const detail::problem& work, const auto& planned, const auto&... parts) {
      const detail::scratch partials(on, work.op, planned.plan.scratch_bytes);
      detail::run_reduce(on, planned, partials.data(), parts...);
    };
    detail::with_reduce(on, detail::checks::all, run, detail::as_outputs(out), reducer, reduced, inputs...);
  }
}

/// The bytes that `gpu::with_scratch` must provide for this call. They depend on the device and on types, shapes and
/// strides, but not on addresses, which may be null here.
template <detail::executor On, class Out, class Reducer, class... Inputs>
std::size_t reduce_scratch_bytes(const On& on, const Out& out, const Reducer& reducer, const axes& reduced,
                                 const Inputs&... inputs) {
  if constexpr (detail::accept_reduce<Out, Reducer, Inputs...>()) {
    const auto measure = [](const detail::problem& /*work*/, const auto& planned, const auto&... /*parts*/) {
      return detail::scratch_to_provide(planned.plan.scratch_bytes);
    };
    return detail::with_reduce(on, detail::checks::shapes_only, measure, detail::as_outputs(out), reducer, reduced,
                               inputs...);
  } else {
    return 0;
  }
}

/// Makes the checks of `reduce`, and returns its plan as text for people to read. It runs nothing.
template <detail::executor On, class Out, class Reducer, class... Inputs>
std::string explain_reduce(const On& on, const Out& out, const Reducer& reducer, const axes& reduced,
                           const Inputs&... inputs) {
  if constexpr (detail::accept_reduce<Out, Reducer, Inputs...>()) {
    const auto describe = [](const detail::problem& work, const auto& planned, const auto&... /*parts*/) {
      return std::is_same_v<On, gpu> ? detail::explain(work, planned.plan, planned.inputs.plans)
                                     : detail::explain_host(work);
    };
    return detail::with_reduce(on, detail::checks::all, describe, detail::as_outputs(out), reducer, reduced, inputs...);
  } else {
    return {};
  }
}

}  // namespace weft

#pragma GCC visibility pop
