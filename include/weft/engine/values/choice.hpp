// The type that `choose` returns.
#pragma once

#include <type_traits>
#include <utility>
#include <weft/config.hpp>

namespace weft::detail {

template <int Number, class F>
struct numbered_case {
  static constexpr int number = Number;
  F f;
};

template <class First, class... Others>
struct choice : First, Others... {
  int which;

  template <class... Values, class Result = std::invoke_result_t<const decltype(First::f)&, const Values&...>>
  WEFT_HOST_DEVICE Result operator()(const Values&... values) const {
    static_assert((std::is_same_v<Result, std::invoke_result_t<const decltype(Others::f)&, const Values&...>> && ...),
                  "weft::choose: the functors must return one type");
    return call<First, Others...>(values...);
  }

 private:
  template <class Case, class... Later, class... Values>
  [[nodiscard]] WEFT_HOST_DEVICE auto call(const Values&... values) const {
    if constexpr (sizeof...(Later) > 0) {
      if (which != Case::number) return call<Later...>(values...);
    }
    return static_cast<const Case&>(*this).f(values...);
  }
};

/// Throws unless `which` is one of `count`.
int checked_case(int which, int count);

template <int... Numbers, class... Fs>
choice<numbered_case<Numbers, Fs>...> make_choice(std::integer_sequence<int, Numbers...> /*numbers*/, int which,
                                                  const Fs&... each) {
  return {{each}..., checked_case(which, sizeof...(Fs))};
}

}  // namespace weft::detail
