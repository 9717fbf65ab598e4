// The outputs of an op that reduce. Together they are one reducer, which takes the whole result of the op's functor.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <weft/engine/core/built_in.hpp>
#include <weft/engine/core/erase.hpp>

namespace weft::detail {

/// Member `Member` of a result that has `Members`, or for 0 the result itself.
template <int Member, int Members, class Result>
WEFT_HOST_DEVICE auto value_for_total(const Result& result) {
  if constexpr (Members == 0) {
    return widen(result);
  } else {
    static_assert(std::is_class_v<Result>, "weft: the functor must return an aggregate with a member for each output");
    return widen(member<Member, Members>(result));
  }
}

template <int Member, int Members, class Accumulator, bool TakesPosition>
struct one_total {
  struct state {
    state_of<Accumulator> value;
  };
  struct result {
    decltype(result_of(instance_of<Accumulator>(), instance_of<state_of<Accumulator>>(), 0)) value;
  };
  static constexpr bool takes_position = TakesPosition;

  Accumulator accumulator;

  [[nodiscard]] WEFT_HOST_DEVICE state start() const { return {accumulator.identity()}; }
  template <bool First, class Result>
  [[nodiscard]] WEFT_HOST_DEVICE state take(const state& s, [[maybe_unused]] split_position position,
                                            const Result& all) const {
    if constexpr (TakesPosition) {
      return {step_in_order<First>(accumulator, s.value, position, value_for_total<Member, Members>(all))};
    } else {
      return {step_in_order<First>(accumulator, s.value, value_for_total<Member, Members>(all))};
    }
  }
  [[nodiscard]] WEFT_HOST_DEVICE state join(const state& a, const state& b) const {
    const state_of<Accumulator> both = accumulator.merge(a.value, b.value);
    return {both};
  }
  [[nodiscard]] WEFT_HOST_DEVICE result end(const state& s, std::int64_t count) const {
    return {result_of(accumulator, s.value, count)};
  }
};

template <class... Totals>
struct joint_reducer : has_quick_step, Totals... {
  struct state : Totals::state... {};
  struct result : Totals::result... {};
  static constexpr bool takes_position = (Totals::takes_position || ...);

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {Totals::start()...}; }
  template <class Result>
  [[nodiscard]] WEFT_HOST_DEVICE state step(const state& s, split_position position, const Result& all) const {
    return {Totals::template take<true>(s, position, all)...};
  }
  template <class Result>
  [[nodiscard]] WEFT_HOST_DEVICE state quick_step(const state& s, split_position position, const Result& all) const {
    return {Totals::template take<false>(s, position, all)...};
  }
  template <class Result>
  [[nodiscard]] WEFT_HOST_DEVICE state step(const state& s, const Result& all) const {
    return step(s, split_position{}, all);
  }
  template <class Result>
  [[nodiscard]] WEFT_HOST_DEVICE state quick_step(const state& s, const Result& all) const {
    return quick_step(s, split_position{}, all);
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(const state& a, const state& b) const { return {Totals::join(a, b)...}; }
  [[nodiscard]] WEFT_HOST_DEVICE result finish(const state& s, std::int64_t count) const {
    return {Totals::end(s, count)...};
  }
};

/// Stores one total in its views, whose addresses come from number `First` on. In a pass that is for other totals,
/// they are all 0.
template <class Total, int First, class Outputs>
struct total_store {
  static constexpr int views = Outputs::count;

  Outputs outputs;

  WEFT_HOST_DEVICE void store(const typename Total::result& result, const std::uint64_t* addresses) const {
    std::uint64_t any = 0;
    for (int i = 0; i < views; ++i) any |= addresses[First + i];
    if (any != 0) outputs(result.value, addresses + First);
  }
};

template <class... Stores>
struct joint_sink : Stores... {
  static constexpr int count = (Stores::views + ...);

  template <class Result>
  WEFT_HOST_DEVICE void operator()(const Result& result, const std::uint64_t* addresses) const {
    (Stores::store(result, addresses), ...);
  }
};

/// The typed half of a total that takes member `Member` of a `Result` with `Members`.
template <class Result, int Member, int Members, class Part>
struct total_traits;

template <class Result, int Member, int Members, class Reducer, class... Ts>
struct total_traits<Result, Member, Members, reducing_output<Reducer, Ts...>> {
  /// A lone output takes the result itself, unless only its member can be meant.
  static constexpr int members =
      Members > 1 || (built_in_reducer<Reducer> && std::is_class_v<widened<Result>> && !complex_number<Result>)
          ? Members
          : 0;
  using reducer = Reducer;
  using value = decltype(value_for_total<Member, members>(instance_of<Result>()));
  using views = outputs_of<Ts...>;
  static constexpr total_facts facts{sizeof...(Ts), needs_elements<Reducer>,
                                     (std::is_same_v<Ts, adding<stored<Ts>>> && ...)};

  static auto typed(const Reducer& given) {
    auto accumulator = accumulator_for<value>(given);
    return one_total<Member, members, decltype(accumulator), needs_position<Reducer>>{accumulator};
  }
};

/// An op's outputs, sorted into those of elements and the totals. Each keeps its member of the functor's `Result`.
template <class Out, class Result, class = typename Out::plain, class = typename Out::reducing>
struct sorted_outputs;

template <class Out, class Result, class... Plain, class... Reducing>
struct sorted_outputs<Out, Result, type_list<Plain...>, type_list<Reducing...>> {
  template <class Placed>
  using traits = total_traits<Result, Placed::place, Out::count, typename Placed::type>;
  template <class Placed>
  using total = decltype(traits<Placed>::typed(instance_of<typename traits<Placed>::reducer>()));
  template <class Placed>
  static constexpr int plain_before = (int{Plain::place < Placed::place} + ... + 0);
  template <class Placed>
  static constexpr int views_before = ((Reducing::place < Placed::place ? traits<Reducing>::views::count : 0) + ...);

  using elements =
      output_list<numbered_output<typename is_plain<Plain>::element, plain_before<Plain>, Plain::place, Out::count>...>;
  using reducer = joint_reducer<total<Reducing>...>;
  using sink = joint_sink<total_store<total<Reducing>, views_before<Reducing>, typename traits<Reducing>::views>...>;
  static constexpr total_facts facts[sizeof...(Reducing)] = {traits<Reducing>::facts...};

  static reducer reducer_of(const Out& out) {
    return {{}, traits<Reducing>::typed(static_cast<const Reducing&>(out).part.reducer)...};
  }
  static sink sink_of(const Out& out) { return {{list_outputs(static_cast<const Reducing&>(out).part.out)}...}; }

  static std::array<operand, sizeof...(Plain)> erase_elements([[maybe_unused]] const Out& out) {
    return {erase_all(static_cast<const Plain&>(out).part)[0]...};
  }
  static std::array<operand, sink::count> erase_totals(const Out& out) {
    std::array<operand, sink::count> all;
    const auto put = [&](int next, const auto& views) {
      for (const operand& one : views) all[static_cast<std::size_t>(next++)] = one;
    };
    (put(views_before<Reducing>, erase_all(static_cast<const Reducing&>(out).part.out)), ...);
    return all;
  }
};

}  // namespace weft::detail
