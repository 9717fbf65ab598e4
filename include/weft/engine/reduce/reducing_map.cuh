// Describes a map with outputs that reduce to the compiled layer. It is a reduction that also writes the elements.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <weft/engine/map/call.cuh>
#include <weft/engine/reduce/accept.hpp>
#include <weft/engine/reduce/call.cuh>
#include <weft/engine/reduce/unreduced.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// It holds the job, and `code()` refers to that. `Sorted` is a `sorted_outputs`.
template <class On, class Sorted, class F, class Inputs, kernel_set Set = kernel_set::all,
          class = typename Sorted::elements>
class reducing_map;

template <class On, class Sorted, class F, class... Inputs, kernel_set Set, class... Elements>
class reducing_map<On, Sorted, F, input_list<Inputs...>, Set, output_list<Elements...>> {
  using totals = typename Sorted::reducer;
  using elements = output_list<Elements...>;
  using accumulator = std::conditional_t<totals::takes_position, fronted<F, totals, elements, split_position>,
                                         fronted<F, totals, elements>>;

  static auto carried(const input_list<Inputs...>& inputs) {
    if constexpr (totals::takes_position) {
      return list_sources(ordinal{}, written<typename Elements::element>{}..., source_in<Inputs>(inputs)...);
    } else {
      return list_sources(written<typename Elements::element>{}..., source_in<Inputs>(inputs)...);
    }
  }

 public:
  template <class Out>
  reducing_map(const Out& out, const F& f, const input_list<Inputs...>& inputs)
      : accumulator_{{}, f, Sorted::reducer_of(out)}, typed_(accumulator_, Sorted::sink_of(out), carried(inputs)) {}

  [[nodiscard]] reducing_code<On> code() const { return {Sorted::facts, totals::takes_position, typed_.code()}; }

 private:
  accumulator accumulator_;
  typed_reduce<On, accumulator, typename Sorted::sink, decltype(carried(instance_of<input_list<Inputs...>>())), Set>
      typed_;
};

template <class On, class... Parts, class F, class... Inputs>
std::size_t call_map(const On& on, const request& wanted, const mixed_outputs<Parts...>& out, const F& f,
                     const Inputs&... inputs) {
  using all = mixed_outputs<Parts...>;
  if constexpr (accept_totals<all, F, value_of<Inputs>...>()) {
    using sorted = sorted_outputs<all, std::decay_t<std::invoke_result_t<const F&, value_of<Inputs>...>>>;
    const reducing_map<On, sorted, F, decltype(list_inputs(inputs...))> typed(out, f, list_inputs(inputs...));
    reducing_code<On> code = typed.code();
    const auto elements = sorted::erase_elements(out);
    const auto given = erase_all(outputs<>{}, inputs...);
    const auto totals = sorted::erase_totals(out);
    static_assert(elements.size() + given.size() + 2 * totals.size() <= max_operands,
                  "weft: an op has too many inputs for one kernel");

    using functor =
        typename unreduced_for<F, typename sorted::reducer, typename sorted::elements, typename sorted::sink>::type;
    if constexpr (std::is_void_v<functor>) {
      return perform_reducing_map(on, wanted, elements, given, totals, code);
    } else {
      const functor each{sorted::reducer_of(out), f};
      auto sources = functor::inputs(input_traits<Inputs>::source(inputs)...);
      const typed_map<On, typename functor::outputs, functor, decltype(sources)> unreduced(each, sources);
      const map_code<On> unreduced_code = unreduced.code();
      code.unreduced = &unreduced_code;
      return perform_reducing_map(on, wanted, elements, given, totals, code);
    }
  } else {
    return 0;
  }
}

/// The same with one total, which is last, and whose axes are named.
template <class On, class Out, class F, class... Inputs>
std::size_t call_map_reduce(const On& on, const request& wanted, const Out& out, const F& f, const axes& reduced,
                            const Inputs&... inputs) {
  using sorted = sorted_outputs<Out, std::decay_t<std::invoke_result_t<const F&, value_of<Inputs>...>>>;
  const reducing_map<On, sorted, F, decltype(list_inputs(inputs...))> typed(out, f, list_inputs(inputs...));
  return perform_map_reduce(on, wanted, sorted::erase_elements(out), erase_all(outputs<>{}, inputs...),
                            sorted::erase_totals(out), reduced, typed.code());
}

}  // namespace weft::detail

#pragma GCC visibility pop
