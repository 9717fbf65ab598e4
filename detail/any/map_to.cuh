// A map that goes as far as its purpose says.
#pragma once

#include <weft/map.cuh>

#include "../purpose.hpp"

namespace weft::detail {

constexpr checks checks_for(purpose aim) { return aim == purpose::measure ? checks::shapes_only : checks::all; }

/// Returns its scratch bytes, which are none.
template <class On, class T, class F, class... Inputs>
std::size_t map_to(purpose aim, const On& on, const char* op, const view<T>& out, const F& f, const Inputs&... inputs) {
  const auto run = [&](const problem& work, auto store, const auto&... slots) {
    if (aim == purpose::run) run_map(on, work, store, f, slots...);
  };
  with_map(on, op, checks_for(aim), run, as_outputs(out), inputs...);
  return 0;
}

}  // namespace weft::detail
