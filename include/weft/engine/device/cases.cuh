// Branches on a `choose` once for a whole vector. A branch for each element would leave their chains of arithmetic to
// run one after another.
#pragma once

#include <weft/engine/core/fronted.hpp>
#include <weft/engine/values/choice.hpp>

namespace weft::detail {

/// For a functor or a reducer. This primary template is for one that chooses nothing, and so is its own only case.
template <class F>
struct cases_of {
  static constexpr bool several = false;

  /// Calls `use` with the case that was chosen.
  template <class Use>
  __device__ __forceinline__ static void with(const F& f, const Use& use) {
    use(f);
  }
};

template <class First, class... Others>
struct cases_of<choice<First, Others...>> {
  static constexpr bool several = sizeof...(Others) > 0;

  template <class Use>
  __device__ __forceinline__ static void with(const choice<First, Others...>& all, const Use& use) {
    constexpr int last = sizeof...(Others);
    const auto take = [&]<class Case>(const Case& one) {
      if (Case::number != last && all.which != Case::number) return false;
      use(one.f);
      return true;
    };
    (void)(take(static_cast<const First&>(all)) || ... || take(static_cast<const Others&>(all)));
  }
};

template <class... Cases, class... Rest>
struct cases_of<fronted<choice<Cases...>, Rest...>> {
  using reducer = fronted<choice<Cases...>, Rest...>;
  using front = cases_of<choice<Cases...>>;
  static constexpr bool several = front::several;

  template <class Use>
  __device__ __forceinline__ static void with(const reducer& all, const Use& use) {
    front::with(all.f, [&]<class F>(const F& f) { use(fronted<F, Rest...>{{}, f, all.inner}); });
  }
};

}  // namespace weft::detail
