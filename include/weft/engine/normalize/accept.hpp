// The checks at compile time on the steps of `normalize`. They go in the order of the steps, and stop at the first
// fault.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <weft/engine/core/member_count.hpp>
#include <weft/engine/normalize/job.hpp>
#include <weft/engine/normalize/steps.hpp>
#include <weft/engine/reduce/accept.hpp>
#include <weft/executor.hpp>

namespace weft::detail {

/// What a step's function returns once it has given its compile error.
struct refused_step {};

template <class T>
inline constexpr bool is_view = one_of<T, any_view, any_const_view>;
template <class T>
inline constexpr bool is_view<view<T>> = true;

/// Whether `per_group(out, g, inputs...)` has arguments of the right kinds. If not, it gives the one compile error.
template <class Out, class G, class... Inputs>
constexpr bool accept_per_group() {
  if constexpr (is_view<G>) {
    static_assert(!is_view<G>,
                  "weft::per_group: outputs go in outs(), as in per_group(outs(z), g, inputs...), and inputs after g");
    return false;
  } else if constexpr (!valid_output<Out>) {
    return accept_operands<Out>();
  } else {
    return accept_operands<outputs<>, Inputs...>();
  }
}

/// Whether the executor can call it with these values, and the host knows the type of what it returns.
template <class On, class F, class... Values>
concept step_functor = !device_lambda<F, Values...> && !(std::is_pointer_v<F> && std::is_same_v<On, gpu>) &&
                       std::is_invocable_v<const F&, Values...>;

template <class F, class... Values>
using returned = std::decay_t<std::invoke_result_t<const F&, Values...>>;

template <class... Inputs>
type_list<typename Inputs::value...> values_in(const input_list<Inputs...>& inputs);

template <class On, class G, int Outputs, class Result, class... Values>
constexpr bool accept_group_functor(type_list<Values...> /*values*/) {
  if constexpr (!step_functor<On, G, const Result&, const Values&...>) {
    static_assert(sizeof(G) == 0,
                  "weft::per_group: the functor must take the reducer's result as one argument, which for moments and "
                  "softmax_terms is a struct, and then a value for each of its inputs. It is called as const, and "
                  "cannot be a __device__ lambda or, on the GPU, a function pointer");
    return false;
  } else {
    using all = returned<G, const Result&, const Values&...>;
    if constexpr (std::is_void_v<all>) {
      static_assert(sizeof(G) == 0, "weft::per_group: the functor must return the group's coefficients");
      return false;
    } else {
      constexpr bool fits = Outputs == 0 || may_have_members<all, Outputs + 1>();
      static_assert(fits,
                    "weft::per_group: with outs(), the functor must return a struct of the coefficients and then a "
                    "member for each output");
      return fits;
    }
  }
}

/// Whether a `Result` has something for each of these outputs.
template <class Result, class... Ts>
constexpr bool fills(std::type_identity<outputs<Ts...>> /*out*/) {
  if constexpr (sizeof...(Ts) == 1 && (storable_as<Result, stored<Ts>> && ...)) {
    return true;
  } else {
    return may_have_members<Result, sizeof...(Ts)>();
  }
}

/// A lone total's reducer says what it takes.
template <class Result, class... Placed>
constexpr bool fills(std::type_identity<mixed_outputs<Placed...>> /*out*/) {
  return sizeof...(Placed) == 1 || may_have_members<Result, sizeof...(Placed)>();
}

template <class On, class Out, class F, bool HasGroupStep, class... Values>
constexpr bool accept_element_functor(type_list<Values...> /*values*/) {
  if constexpr (!step_functor<On, F, Values...>) {
    static_assert(!HasGroupStep,
                  "weft::per_element: the functor must take the coefficients that per_group returns as one argument, a "
                  "value for each of the reducer's inputs, and one for each of its own. It is called as const, and "
                  "cannot be a __device__ lambda or, on the GPU, a function pointer");
    static_assert(HasGroupStep,
                  "weft::per_element: the functor must take the reducer's result as one argument, which for moments "
                  "and softmax_terms is a struct, a value for each of the reducer's inputs, and one for each of its "
                  "own. It is called as const, and cannot be a __device__ lambda or, on the GPU, a function pointer");
    return false;
  } else if constexpr (std::is_void_v<returned<F, Values...>> ||
                       !fills<returned<F, Values...>>(std::type_identity<Out>{})) {
    static_assert(sizeof(F) == 0,
                  "weft::per_element: the functor must return the output's element, or a struct with a member for "
                  "each output");
    return false;
  } else if constexpr (requires { typename Out::reducing; }) {
    return accept_totals<Out, F, Values...>();
  } else {
    return true;
  }
}

template <class On, class Out, class... Steps>
struct steps_check {
  static constexpr bool accept() {
    static_assert((std::is_same_v<Steps, refused_step> || ...),
                  "weft::normalize: the steps are summarize(...), optionally per_group(g, ...), and per_element(...), "
                  "in that order");
    return false;
  }
};

template <class On, class Out, class Reducer, class Summed, class G, class Given, class... Ts, class F, class More>
struct steps_check<On, Out, summary_step<Reducer, Summed>, per_group_step<G, Given, Ts...>, per_element_step<F, More>> {
  static constexpr bool accept() {
    using result = decltype(result_of(instance_of<Reducer>(), instance_of<state_of<Reducer>>(), 0));
    if constexpr (accept_group_functor<On, G, sizeof...(Ts), result>(decltype(values_in(instance_of<Given>())){})) {
      return accept_coefficients<coefficients_of<Reducer, group_step<G, outputs_after<1, Ts...>, Given>>>();
    } else {
      return false;
    }
  }

 private:
  template <class Coefficients>
  static constexpr bool accept_coefficients() {
    if constexpr (!std::is_trivially_copyable_v<Coefficients>) {
      static_assert(sizeof(Coefficients) == 0, "weft::per_group: the coefficients must be trivially copyable");
      return false;
    } else {
      using values = decltype(type_list<Coefficients>{} + values_in(instance_of<typename passed_on<Summed>::type>()) +
                              values_in(instance_of<More>()));
      return accept_element_functor<On, Out, F, !std::is_same_v<G, result_as_it_is>>(values{});
    }
  }
};

template <class On, class Out, class Reducer, class Summed, class F, class More>
struct steps_check<On, Out, summary_step<Reducer, Summed>, per_element_step<F, More>>
    : steps_check<On, Out, summary_step<Reducer, Summed>, per_group_step<result_as_it_is, input_list<>>,
                  per_element_step<F, More>> {};

/// Whether this is a normalize that can be compiled. If not, it or a step's function has given the one compile error.
template <class On, class Out, class... Steps>
constexpr bool accept_normalize() {
  using plain = typename without_totals<Out>::type;
  if constexpr (!accept_operands<plain>()) {
    return false;
  } else if constexpr (adds_to_output<plain>) {
    static_assert(!adds_to_output<plain>,
                  "weft::normalize: add_to is for group outputs; pass the output as an input too");
    return false;
  } else {
    return steps_check<On, std::remove_cvref_t<decltype(as_outputs(instance_of<Out>()))>, Steps...>::accept();
  }
}

}  // namespace weft::detail
