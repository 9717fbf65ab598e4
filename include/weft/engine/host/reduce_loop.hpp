// The host executor's inner loops for a reduction.
#pragma once

#include <cstdint>
#include <new>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/host/strips.hpp>

namespace weft::detail {

/// The functions of a `reduce_code<host>`.
template <class Reducer>
struct reduce_loops {
  using state = state_of<Reducer>;

  static void reset(const void* reducer, void* states, int count) {
    for (int j = 0; j < count; ++j) ::new (static_cast<state*>(states) + j) state(typed(reducer).identity());
  }

  template <class... Inputs>
  static void step(const void* reducer, void* states, int count, const void* inputs, const strip* strips) {
    const auto& list = *static_cast<const input_list<Inputs...>*>(inputs);
    step_each(typed(reducer), static_cast<state*>(states), count,
              strip_values<typename Inputs::source_type>{source_in<Inputs>(list), strips[Inputs::index]}...);
  }

  static void merge(const void* reducer, void* states, int count, const void* others) {
    auto* const own = static_cast<state*>(states);
    WEFT_DETAIL_INDEPENDENT
    for (int j = 0; j < count; ++j) own[j] = typed(reducer).merge(own[j], static_cast<const state*>(others)[j]);
  }

  template <class Sink>
  static void finish(const void* reducer, const void* total, std::int64_t elements, const void* sink,
                     const std::uint64_t* addresses) {
    (*static_cast<const Sink*>(sink))(result_of(typed(reducer), *static_cast<const state*>(total), elements),
                                      addresses);
  }

 private:
  static const Reducer& typed(const void* reducer) { return *static_cast<const Reducer*>(reducer); }

  template <class... Values>
  static void step_each(const Reducer& reducer, state* states, int count, const Values... values) {
    WEFT_DETAIL_INDEPENDENT
    for (int j = 0; j < count; ++j) states[j] = reducer.step(states[j], values[j]...);
  }
};

template <class Reducer, class Sink, class Inputs>
class host_reduce;

template <class Reducer, class Sink, class... Inputs>
class host_reduce<Reducer, Sink, input_list<Inputs...>> {
  using loops = reduce_loops<Reducer>;
  static constexpr strip_format formats[] = {format_for<typename Inputs::source_type>()...};

 public:
  host_reduce(const Reducer& reducer, const Sink& sink, const input_list<Inputs...>& inputs)
      : reducer_(reducer), sink_(sink), inputs_(for_host(inputs)) {}

  [[nodiscard]] reduce_code<host> code() const { return code_for(inputs_); }

 private:
  template <class... Widened>
  [[nodiscard]] reduce_code<host> code_for(const input_list<Widened...>& inputs) const {
    return {.state_bytes = sizeof(typename loops::state),
            .state_alignment = alignof(typename loops::state),
            .formats = formats,
            .reducer = __builtin_addressof(reducer_),
            .inputs = &inputs,
            .sink = &sink_,
            .reset = loops::reset,
            .step = loops::template step<Widened...>,
            .merge = loops::merge,
            .finish = loops::template finish<Sink>};
  }

  const Reducer& reducer_;
  Sink sink_;
  decltype(for_host(instance_of<input_list<Inputs...>>())) inputs_;
};

}  // namespace weft::detail
