// Reduce, then map with each group's result, reading memory once: norms, softmax, and their gradients.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <tuple>
#include <weft/engine/normalize_gpu.cuh>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#pragma GCC visibility push(hidden)

namespace weft {
namespace detail {

template <class Reducer, class... Inputs>
struct summary_step {
  Reducer reducer;
  axes reduced;
  std::tuple<Inputs...> inputs;
};

template <class G, class Outputs, class... Inputs>
struct per_group_step {
  G functor;
  Outputs outputs;
  std::tuple<Inputs...> inputs;
};

template <class F, class... Inputs>
struct per_element_step {
  F functor;
  std::tuple<Inputs...> inputs;
};

/// The element functor behind a reducer that takes a position, which it must not see.
template <class F>
struct without_position {
  F f;

  template <class Coefficients, class... Values>
  WEFT_HOST_DEVICE auto operator()(const Coefficients& coefficients, split_position /*position*/,
                                   const Values&... values) const {
    return f(coefficients, values...);
  }
};

template <class... Lists>
auto joined_operands(const Lists&... lists) {
  std::array<operand, (std::tuple_size_v<Lists> + ...)> all;
  auto next = all.begin();
  ((next = std::ranges::copy(lists, next).out), ...);
  return all;
}

/// Binds and checks a normalize, and returns `action(problem, job)`.
template <class On, class Action, class... Ts, class Reducer, class... Summed, class G, class... Gs,
          class... GroupInputs, class F, class... More>
decltype(auto) with_normalize(const On& on, const char* op, checks wanted, const Action& action,
                              const outputs<Ts...>& out, const summary_step<Reducer, Summed...>& first,
                              const per_group_step<G, outputs<Gs...>, GroupInputs...>& second,
                              const per_element_step<F, More...>& third) {
  const auto erase = [](const auto&... inputs) { return erase_all(outputs<>{}, inputs...); };
  const auto slots = [](const auto&... inputs) { return slots_of(inputs...); };
  const auto proceed = [&](const auto& summed, const auto& f) -> decltype(auto) {
    const auto group_inputs = std::apply(slots, second.inputs);
    group_step<G, outputs<Gs...>, std::remove_const_t<decltype(group_inputs)>> group{second.functor, group_inputs};
    for (std::size_t i = 0; i != sizeof...(Gs); ++i) group.types[i] = second.outputs.views[i].type;
    using job = normalize_job<store_to<Ts...>, decltype(accumulator_for<value_of<Summed>...>(first.reducer)),
                              decltype(group), std::remove_cvref_t<decltype(f)>, decltype(std::apply(slots, summed)),
                              decltype(std::apply(slots, third.inputs))>;
    static_assert(std::is_invocable_v<const F&, typename job::coefficients, value_of<Summed>..., value_of<More>...>,
                  "weft::normalize: the element functor must be a named functor that takes the coefficients, a value "
                  "for each of the reducer's inputs, and one for each of its own");
    auto operands = joined_operands(erase_all(second.outputs), std::apply(erase, second.inputs), erase_all(out),
                                    std::apply(erase, summed), std::apply(erase, third.inputs));
    const problem work = bind_normalize(op, operands, job::counts, first.reduced, needs_elements<Reducer>);
    if (wanted == checks::all) check_memory(on, op, operands);
    return action(work, job{accumulator_for<value_of<Summed>...>(first.reducer), group, f, std::apply(slots, summed),
                            std::apply(slots, third.inputs)});
  };
  if constexpr (needs_position<Reducer>) {
    return proceed(std::tuple_cat(std::tuple{own_position_operand{}}, first.inputs),
                   without_position<F>{third.functor});
  } else {
    return proceed(first.inputs, third.functor);
  }
}

/// The same with no group functor.
template <class On, class Action, class Out, class First, class Third>
decltype(auto) with_normalize(const On& on, const char* op, checks wanted, const Action& action, const Out& out,
                              const First& first, const Third& third) {
  return with_normalize(on, op, wanted, action, out, first, per_group_step<result_as_it_is, outputs<>>{}, third);
}

template <class Out>
constexpr bool accept_normalize() {
  static_assert(!adds_to_output<Out>, "weft::normalize: add_to is for group outputs; pass the output as an input too");
  return accept_operands<Out>() && !adds_to_output<Out>;
}

/// A normalize on behalf of `op`, which may have checked the memory already.
template <class On, class Out, class... Steps>
std::size_t normalize_for(const On& on, const char* op, checks wanted, goal aim, const Out& out,
                          const Steps&... steps) {
  const auto run = [&](const problem& work, const auto& job) { return run_normalize(on, work, job, aim); };
  return with_normalize(on, op, wanted, run, as_outputs(out), steps...);
}

}  // namespace detail

/// The first step of a `normalize`: a reducer sums up each group. The arguments are as for `reduce`.
template <class Reducer, class... Inputs>
detail::summary_step<Reducer, Inputs...> summarize(const Reducer& reducer, const axes& reduced,
                                                   const Inputs&... inputs) {
  static_assert(detail::accept_reduce<view<float>, Reducer, Inputs...>());
  return {reducer, reduced, {inputs...}};
}

/// The optional second step: `g(result, inputs...)` returns the group's coefficients, of any trivially copyable type.
/// An input has the shape of a reduction's output, or is any input of `map` that does not vary within a group.
template <class G, class... Inputs>
detail::per_group_step<G, detail::outputs<>, Inputs...> per_group(const G& g, const Inputs&... inputs) {
  static_assert(detail::accept_operands<view<float>, Inputs...>());
  return {g, {}, {inputs...}};
}

/// The same with `outs(...)` for each group, which are stored exactly once and may be among the inputs. Then `g`
/// returns an aggregate: the coefficients, and a member for each output.
template <class... Ts, class G, class... Inputs>
detail::per_group_step<G, detail::outputs<Ts...>, Inputs...> per_group(const detail::outputs<Ts...>& out, const G& g,
                                                                       const Inputs&... inputs) {
  static_assert(detail::valid_output<detail::outputs<Ts...>> && detail::accept_operands<view<float>, Inputs...>());
  return {g, out, {inputs...}};
}

/// The last step: `f(coefficients, the reducer's inputs..., more...)` gives each element of the outputs.
template <class F, class... Inputs>
detail::per_element_step<F, Inputs...> per_element(const F& f, const Inputs&... more) {
  static_assert(detail::accept_operands<view<float>, Inputs...>());
  return {f, {more...}};
}

/// Runs the steps `summarize(...)`, optionally `per_group(...)`, and `per_element(...)`.
///
///     weft::normalize(on, y, weft::summarize(weft::logsumexp{}, {-1}, x), weft::per_element(subtract_and_exp{}));
///
/// `out` is as for `map`, and the inputs broadcast to its shape. The functors are named functors, or on the host any
/// lambdas. If a check fails, it throws `weft::error` and writes nothing.
template <detail::executor On, class Out, class... Steps>
void normalize(const On& on, const Out& out, const Steps&... steps) {
  if constexpr (detail::accept_normalize<Out>()) {
    detail::normalize_for(on, "normalize", detail::checks::all, detail::goal::all, out, steps...);
  }
}

/// As `reduce_scratch_bytes`, for the arguments of `normalize`.
template <detail::executor On, class Out, class... Steps>
std::size_t normalize_scratch_bytes(const On& on, const Out& out, const Steps&... steps) {
  static_assert(detail::accept_normalize<Out>());
  return detail::scratch_to_provide(
      detail::normalize_for(on, "normalize", detail::checks::shapes_only, detail::goal::measure, out, steps...));
}

/// Makes the checks of `normalize`, and returns its plan as text for people to read. It runs nothing.
template <detail::executor On, class Out, class... Steps>
std::string explain_normalize(const On& on, const Out& out, const Steps&... steps) {
  static_assert(detail::accept_normalize<Out>());
  const auto describe = [&]<class Job>(const detail::problem& work, const Job& /*job*/) {
    return detail::describe_normalize<Job>(on, work);
  };
  return detail::with_normalize(on, "normalize", detail::checks::all, describe, detail::as_outputs(out), steps...);
}

}  // namespace weft

#pragma GCC visibility pop
