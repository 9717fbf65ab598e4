// The map loop of the host executor.
#pragma once

#include <cstdint>
#include <string>
#include <weft/engine/host_reader.hpp>
#include <weft/engine/map_plan.hpp>
#include <weft/engine/results.hpp>

namespace weft::detail {

template <class... Outputs, class F, class... Inputs>
void run_map(const host& /*on*/, const problem& work, store_result<Outputs...> store, const F& f,
             const Inputs&... inputs) {
  constexpr int outputs = sizeof...(Outputs);
  constexpr int operands = outputs + sizeof...(Inputs);
  operand_plan plans[operands];
  const index_space space = plan_host_map(work, plans);
  const std::int64_t row = space.row_length();
  for (std::int64_t first = 0; first < space.size; first += row) {
    std::uint64_t at[operands];
    for (int i = 0; i < operands; ++i) at[i] = locate(space, plans[i].map, plans[i].base, first);
    for (std::int64_t j = 0; j < row; ++j) {
      store(f(detail::read(inputs.source, at[outputs + Inputs::index])...), at);
      ((at[Outputs::index] += plans[Outputs::index].map.step), ...);
      ((at[outputs + Inputs::index] += plans[outputs + Inputs::index].map.step), ...);
    }
  }
}

template <class Store, class... Inputs>
std::string describe_map(const host& /*on*/, const problem& work, Store /*outputs*/, const Inputs&... /*inputs*/) {
  return explain_host(work);
}

}  // namespace weft::detail
