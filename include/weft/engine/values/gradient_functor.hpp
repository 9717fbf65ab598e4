// The functor that `gradient` returns: it calls the forward on dual numbers, and scales the result's partials.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <weft/engine/values/choice.hpp>
#include <weft/engine/values/dual_math.hpp>

namespace weft::detail {

/// Several gradients. Structured bindings take it apart, as they do a struct with a member for each.
template <class Real, int Count>
struct gradients {
  Real values[Count];

  template <std::size_t Index>
  [[nodiscard]] WEFT_HOST_DEVICE constexpr Real get() const {
    return values[Index];
  }
};

/// The result after a compile error. It has a member for any output, so that no second error follows.
struct no_gradient {};

template <int Index, int Count>
WEFT_HOST_DEVICE float member(const no_gradient& /*result*/) {
  return 0;
}

/// A set of a functor's inputs, with a bit for each.
using input_set = unsigned long long;

constexpr input_set only_input(int place) { return place >= 0 && place < 64 ? input_set{1} << place : 0; }

template <class Places, class... Values>
struct forward_inputs;

/// The inputs of a forward functor, and the types in which it gets them.
template <int... Places, class... Values>
struct forward_inputs<std::integer_sequence<int, Places...>, Values...> {
  static constexpr input_set floating = ((std::is_floating_point_v<Values> ? only_input(Places) : 0) | ... | 0);
  static constexpr input_set wide = ((std::is_same_v<Values, double> ? only_input(Places) : 0) | ... | 0);

  template <int Place>
  static constexpr bool is_floating = (floating & only_input(Place)) != 0;

  /// With `Count` partials, where the inputs in `Duals` are dual numbers. Those share a type, for a functor of (T, T).
  template <input_set Duals, int Count>
  struct with_duals {
    using real = std::conditional_t<(Duals & wide) != 0, double, float>;
    using number = duals::dual<real, Count>;
    template <int Place, class Value>
    using argument = std::conditional_t<((Duals >> Place) & 1U) != 0, number, Value>;

    template <class F>
    static constexpr bool suits = std::is_invocable_v<const F&, argument<Places, Values>...>;

    template <int... Picked, class F>
    WEFT_HOST_DEVICE static auto call(const F& f, const Values&... values) {
      return f(seeded<Places, argument<Places, Values>, Picked...>(values)...);
    }

   private:
    template <int Place, class Argument, int... Picked, class Value>
    WEFT_HOST_DEVICE static Argument seeded(const Value& value) {
      if constexpr (((Place == Picked) || ...)) {
        Argument x = value;
        int next = 0;
        ((x.by[next++] = Place == Picked ? duals::partial<real>{1, true} : duals::partial<real>{}), ...);
        return x;
      } else {
        return value;
      }
    }
  };
};

/// The greatest set of inputs that `F` takes as dual numbers: all of `Needed`, and what it can of `Optional`. It leaves
/// out those that `F` declares as plain floats. With no such set, it is empty.
template <class F, class Inputs, int Count, input_set Needed, input_set Optional, input_set Tried = Optional>
constexpr input_set find_duals() {
  if constexpr (Inputs::template with_duals<Needed | Tried, Count>::template suits<F>) {
    return Needed | Tried;
  } else if constexpr (Tried == 0) {
    return 0;
  } else {
    return find_duals<F, Inputs, Count, Needed, Optional, (Tried - 1) & Optional>();
  }
}

template <class F, class Inputs, int... Picked>
inline constexpr input_set duals_for = find_duals<F, Inputs, sizeof...(Picked), (only_input(Picked) | ...),
                                                  Inputs::floating & ~(only_input(Picked) | ...)>();

/// The places from `Place` on that are in `Set`, after those `Found` so far.
template <input_set Set, int Place = 0, int... Found>
struct places_in : std::conditional_t<(Set & 1U) != 0, places_in<(Set >> 1U), Place + 1, Found..., Place>,
                                      places_in<(Set >> 1U), Place + 1, Found...>> {};
template <int Place, int... Found>
struct places_in<0, Place, Found...> : std::type_identity<std::integer_sequence<int, Found...>> {};

template <class F, int... Named>
struct gradient_functor {
  F f;

  template <class Dy, class... Values>
    requires std::is_arithmetic_v<Dy> && (sizeof...(Values) > 0)
  WEFT_HOST_DEVICE auto operator()(Dy dy, Values... values) const {
    using inputs = forward_inputs<std::make_integer_sequence<int, sizeof...(Values)>, Values...>;
    using picked = std::conditional_t<sizeof...(Named) == 0, typename places_in<inputs::floating>::type,
                                      std::integer_sequence<int, Named...>>;
    return backward<inputs>(picked{}, dy, values...);
  }

 private:
  template <class Inputs, int... Picked, class Dy, class... Values>
  [[nodiscard]] WEFT_HOST_DEVICE auto backward(std::integer_sequence<int, Picked...> /*picked*/, [[maybe_unused]] Dy dy,
                                               [[maybe_unused]] const Values&... values) const {
    constexpr int count = sizeof...(Picked);
    if constexpr (count == 0 || !(Inputs::template is_floating<Picked> && ...)) {
      static_assert(sizeof(F) == 0,
                    "weft::gradient: only a floating-point input has a gradient; they are numbered from 0, after dy");
      return no_gradient{};
    } else if constexpr (duals_for<F, Inputs, Picked...> == 0) {
      static_assert(sizeof(F) == 0,
                    "weft::gradient: the functor must take the inputs that follow dy, be a template in each that gets "
                    "a gradient, and not be a __device__ lambda");
      return no_gradient{};
    } else {
      using forward = typename Inputs::template with_duals<duals_for<F, Inputs, Picked...>, count>;
      using number = typename forward::number;
      if constexpr (!std::is_convertible_v<decltype(forward::template call<Picked...>(f, values...)), number>) {
        static_assert(sizeof(F) == 0, "weft::gradient: the functor must return one number");
        return no_gradient{};
      } else {
        return scaled<number>(forward::template call<Picked...>(f, values...), dy);
      }
    }
  }

  template <class Number, class Dy>
  WEFT_HOST_DEVICE static auto scaled(const Number& y, Dy dy) {
    using real = std::common_type_t<typename Number::real, Dy>;
    gradients<real, Number::count> all{};
    WEFT_DETAIL_UNROLL
    for (int i = 0; i < Number::count; ++i) all.values[i] = y.by[i].present ? static_cast<real>(dy) * y.by[i].rate : 0;
    if constexpr (Number::count == 1) {
      return all.values[0];
    } else {
      return all;
    }
  }
};

template <int... Picked, class F>
WEFT_HOST_DEVICE constexpr gradient_functor<F, Picked...> gradient_for(const F& f) {
  return {f};
}

template <class Case, int... Picked>
using gradient_case = numbered_case<Case::number, gradient_functor<decltype(Case::f), Picked...>>;

/// The gradient of a choice is a choice of gradients, so that a kernel still branches once for a vector.
template <int... Picked, class... Cases>
WEFT_HOST_DEVICE constexpr choice<gradient_case<Cases, Picked...>...> gradient_for(const choice<Cases...>& all) {
  return {{{static_cast<const Cases&>(all).f}}..., all.which};
}

}  // namespace weft::detail

// NOLINTBEGIN(bugprone-std-namespace-modification): the standard allows these for a program's own types
template <class Real, int Count>
struct std::tuple_size<weft::detail::gradients<Real, Count>> : std::integral_constant<std::size_t, Count> {};

template <std::size_t Index, class Real, int Count>
struct std::tuple_element<Index, weft::detail::gradients<Real, Count>> : std::type_identity<Real> {};
// NOLINTEND(bugprone-std-namespace-modification)
