// The types that `along`, `outs`, `mapped` and their kin return.
#pragma once

#include <cstddef>
#include <cstdint>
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

struct axis_selection {
  enum class rule : std::uint8_t { listed, all, broadcast };
  dims list;
  rule by = rule::listed;
};

/// `Elements` are the per-element outputs that `f` also has results for.
template <class F, class Reducer, class... Elements>
struct mapped_reducer {
  F f;
  Reducer reducer;
};

inline const axis_selection& selection_of(const axes& of);

}  // namespace detail
}  // namespace weft
