// A functor in front of a reducer, as one reducer.
#pragma once

#include <cstdint>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/core/results.hpp>
#include <weft/engine/core/sources.hpp>

namespace weft::detail {

template <class F, class Inner, class Outputs, class... Position>
struct fronted;

/// A step takes the position if `Inner` needs it, then a sink for each element output, then the functor's arguments.
template <class F, class Inner, class... Outputs, class... Position>
struct fronted<F, Inner, output_list<Outputs...>, Position...> : has_quick_step {
  using state = state_of<Inner>;

  F f;
  Inner inner;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return inner.identity(); }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(const state& a, const state& b) const { return inner.merge(a, b); }
  template <class... Arguments>
  [[nodiscard]] WEFT_HOST_DEVICE state step(const state& s, const Arguments&... arguments) const {
    return apply<true>(s, arguments...);
  }
  template <class... Arguments>
  [[nodiscard]] WEFT_HOST_DEVICE state quick_step(const state& s, const Arguments&... arguments) const {
    return apply<false>(s, arguments...);
  }
  [[nodiscard]] WEFT_HOST_DEVICE auto finish(const state& s, std::int64_t count) const {
    return result_of(inner, s, count);
  }

 private:
  template <bool First, class... Values>
  [[nodiscard]] WEFT_HOST_DEVICE state apply(const state& s, Position... position,
                                             element_sink<typename Outputs::element>... sinks,
                                             const Values&... values) const {
    const auto result = f(values...);
    (sinks.put(Outputs::from(result)), ...);
    return step_in_order<First>(inner, s, position..., widen(result));
  }
};

template <class F, class Inner, class... Rest>
inline constexpr bool has_slow_start<fronted<F, Inner, Rest...>> = has_slow_start<Inner>;

}  // namespace weft::detail
