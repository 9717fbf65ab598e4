// The types that `along`, `outs`, `mapped` and their kin return.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <weft/view.hpp>

namespace weft {

class axes;

namespace detail {

template <class T>
struct along_operand {
  std::int64_t axis;
  view<const T> vector;
};

struct index_operand {
  std::int64_t axis;
};

template <class T, std::size_t Count>
struct constants_operand {
  static_assert(Count >= 1 && Count <= 16, "weft::along takes 1 to 16 constants; pass more in a view");
  std::int64_t axis;
  T values[Count];
};

template <class T, std::size_t... Places>
constants_operand<T, sizeof...(Places)> constants_from(std::int64_t axis, const T* values,
                                                       std::index_sequence<Places...> /*places*/) {
  return {axis, {values[Places]...}};
}

template <class T, class Index>
struct take_operand {
  view<const T> table;
  std::int64_t axis;
  view<const Index> indices;
};

struct flat_index_operand {};
struct position_operand {};

/// In the place of an output's element type, these say how a result is stored.
template <class T>
struct rounding {};
template <class T>
struct adding {};

template <class Real>
struct converting {};

template <class Real>
struct converted_operand {
  any_const_view from;
  Real if_absent;
  bool laid_along = false;
  std::int64_t axis = 0;
};

/// An input that is the same throughout each group of a `normalize`.
template <class Input>
struct steady_operand {
  Input input;
};

struct output_view {
  const void* data;
  layout own;
  dtype type = dtype::float32;  ///< this and `present` are for a `converting` output
  bool present = true;
};

template <class... Ts>
struct outputs {
  output_view views[sizeof...(Ts) == 0 ? 1 : sizeof...(Ts)];
};

template <class T>
outputs<T> as_outputs(const view<T>& out) {
  return {{{out.data(), layout_of(out)}}};
}

template <class... Ts>
const outputs<Ts...>& as_outputs(const outputs<Ts...>& out) {
  return out;  // NOLINT(bugprone-return-const-ref-from-parameter): the argument outlives the op
}

template <class... Ts>
outputs<Ts...> joined(const outputs<Ts>&... each) {
  return {{each.views[0]...}};
}

/// What `reduce_into` returns. The engine calls it a *total*.
template <class Reducer, class... Ts>
struct reducing_output {
  Reducer reducer;
  outputs<Ts...> out;
};

template <class Reducer, class... Ts>
reducing_output<Reducer, Ts...> reducing(const Reducer& reducer, const outputs<Ts...>& out) {
  return {reducer, out};
}

template <class... Ts>
struct type_list {
  template <class... Others>
  type_list<Ts..., Others...> operator+(type_list<Others...> others) const;
};

/// The types for which `Keep` holds, as a `type_list`.
template <template <class> class Keep, class... Ts>
using filtered = decltype((type_list<>{} + ... + std::conditional_t<Keep<Ts>::value, type_list<Ts>, type_list<>>{}));

/// One of `outs(...)`: an `outputs` with one view, or a total.
template <int Place, class Part>
struct placed_output {
  static constexpr int place = Place;
  using type = Part;
  Part part;
};

template <class Placed>
struct is_plain : std::false_type {};
template <int Place, class T>
struct is_plain<placed_output<Place, outputs<T>>> : std::true_type {
  using element = T;
};
template <class Placed>
struct is_total : std::negation<is_plain<Placed>> {};

/// Outputs of which some reduce.
template <class... Placed>
struct mixed_outputs : Placed... {
  static constexpr int count = sizeof...(Placed);
  using plain = filtered<is_plain, Placed...>;
  using reducing = filtered<is_total, Placed...>;
};

template <class... Parts, int... Places>
mixed_outputs<placed_output<Places, Parts>...> mixed(std::integer_sequence<int, Places...> /*places*/,
                                                     const Parts&... parts) {
  return {{parts}...};
}

template <class... Parts>
auto joined(const Parts&... parts) {
  return mixed(std::make_integer_sequence<int, sizeof...(Parts)>{}, parts...);
}

template <class Out>
auto as_part(const Out& out) {
  if constexpr (requires { out.reducer; }) {
    return out;
  } else {
    return as_outputs(out);
  }
}

template <class Reducer, class... Ts>
auto as_outputs(const reducing_output<Reducer, Ts...>& out) {
  return joined(out);
}

template <class... Placed>
const mixed_outputs<Placed...>& as_outputs(const mixed_outputs<Placed...>& out) {
  return out;  // NOLINT(bugprone-return-const-ref-from-parameter): as above
}

struct axis_selection {
  enum class rule : std::uint8_t { listed, all, broadcast };
  dims list;
  rule by = rule::listed;
};

template <class F, class Reducer>
struct mapped_reducer {
  F f;
  Reducer reducer;
};

inline const axis_selection& selection_of(const axes& of);

}  // namespace detail
}  // namespace weft
