// Reduce, then map with each group's result, reading memory once: norms, softmax, and their gradients.
#pragma once

#include <cstddef>
#include <string>
#include <weft/engine/normalize/accept.hpp>
#include <weft/engine/normalize/call.cuh>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#pragma GCC visibility push(hidden)

namespace weft {

/// Runs the steps `summarize(...)`, optionally `per_group(...)`, and `per_element(...)`.
///
///     weft::normalize(on, y, weft::summarize(weft::softmax_terms{}, {-1}, x), weft::per_element(probability{}));
///
/// `out` is as for `map`, `reduce_into` included, and the inputs broadcast to its shape. The functors are named
/// functors or `__host__ __device__` lambdas. If a check fails, it throws `weft::error` and writes nothing.
template <detail::executor On, class Out, class... Steps>
void normalize(const On& on, const Out& out, const Steps&... steps) {
  if constexpr (detail::accept_normalize<On, Out, Steps...>()) {
    detail::call_normalize(on, {"normalize"}, detail::as_outputs(out), steps...);
  }
}

/// The first step of a `normalize`: a reducer sums up each group. The arguments are as for `reduce`.
template <class Reducer, class... Inputs>
auto summarize(const Reducer& reducer, const axes& reduced, const Inputs&... inputs) {
  if constexpr (detail::accept_reduce<view<float>, Reducer, typename detail::without_steady<Inputs>::type...>()) {
    const auto accumulator = detail::accumulator_for<detail::value_of<Inputs>...>(reducer);
    if constexpr (detail::needs_position<Reducer>) {
      return detail::make_summary<Reducer>(accumulator, reduced, detail::ordinal_operand{}, inputs...);
    } else {
      return detail::make_summary<Reducer>(accumulator, reduced, inputs...);
    }
  } else {
    return detail::refused_step{};
  }
}

/// An input of `summarize` with one value for each group, such as a saved statistic: a view or a `read_as`, of the
/// shape that a per-group input has. Only the reducer gets it, so a group's output may replace it.
template <class T>
detail::steady_operand<view<T>> per_group(const view<T>& input) {
  return {input};
}

template <class Real>
detail::steady_operand<detail::converted_operand<Real>> per_group(const detail::converted_operand<Real>& input) {
  return {input};
}

/// The optional second step: `g(result, inputs...)` returns the group's coefficients, of any trivially copyable type.
/// An input has the shape of a reduction's output, or is any input of `map` that does not vary within a group. `g` may
/// run more than once for a group, and after some of the op's elements are stored.
template <class G, class... Inputs>
auto per_group(const G& g, const Inputs&... inputs) {
  if constexpr (detail::accept_per_group<detail::outputs<>, G, Inputs...>()) {
    return detail::make_per_group(detail::outputs<>{}, g, inputs...);
  } else {
    return detail::refused_step{};
  }
}

/// The same with `outs(...)` for each group, which are stored exactly once and may be among the inputs. Then `g`
/// returns an aggregate: the coefficients, and a member for each output.
template <class... Ts, class G, class... Inputs>
auto per_group(const detail::outputs<Ts...>& out, const G& g, const Inputs&... inputs) {
  if constexpr (detail::accept_per_group<detail::outputs<Ts...>, G, Inputs...>()) {
    return detail::make_per_group(out, g, inputs...);
  } else {
    return detail::refused_step{};
  }
}

/// The last step: `f(coefficients, the reducer's inputs..., more...)` gives each element of the outputs.
template <class F, class... Inputs>
auto per_element(const F& f, const Inputs&... more) {
  if constexpr (detail::accept_operands<view<float>, Inputs...>()) {
    return detail::make_per_element(f, more...);
  } else {
    return detail::refused_step{};
  }
}

/// As `reduce_scratch_bytes`, for the arguments of `normalize`.
template <detail::executor On, class Out, class... Steps>
std::size_t normalize_scratch_bytes(const On& on, const Out& out, const Steps&... steps) {
  if constexpr (detail::accept_normalize<On, Out, Steps...>()) {
    return detail::scratch_to_provide(
        detail::call_normalize(on, {"normalize", detail::purpose::measure}, detail::as_outputs(out), steps...));
  } else {
    return 0;
  }
}

/// Makes the checks of `normalize`, and returns its plan as text for people to read. It runs nothing.
template <detail::executor On, class Out, class... Steps>
std::string explain_normalize(const On& on, const Out& out, const Steps&... steps) {
  std::string text;
  if constexpr (detail::accept_normalize<On, Out, Steps...>()) {
    detail::call_normalize(on, {"normalize", detail::purpose::check, &text}, detail::as_outputs(out), steps...);
  }
  return text;
}

}  // namespace weft

#pragma GCC visibility pop
