// A per-group step by itself, with no elements. Unlike a map's functor it runs exactly once for each position, and its
// outputs may be absent or have a run-time dtype.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/normalize/steps.hpp>
#include <weft/engine/plan/calls.hpp>
#include <weft/engine/plan/map_plan.hpp>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Step>
__global__ void __launch_bounds__(tuning::map_block)
    lone_step_kernel(const __grid_constant__ Step step,
                     const __grid_constant__ lone_step_arguments<Step::operand_count> arguments) {
  for (const std::int64_t group : grid_stride(arguments.groups.size)) {
    std::uint64_t addresses[Step::operand_count];
#pragma unroll
    for (int i = 0; i < Step::operand_count; ++i)
      addresses[i] = locate(arguments.groups, arguments.operands[i].map, arguments.operands[i].base, group);
    await_earlier_kernels();
    admit_next_kernel();
    step.run_alone(addresses);
  }
}

template <class Step>
group_code<gpu> code_of_step(const gpu& /*on*/, const Step& step) {
  return {erase_kernel(lone_step_kernel<Step>), bytes_of_job(step)};
}

template <class Step>
group_code<host> code_of_step(const host& /*on*/, const Step& step) {
  static constexpr strip_format formats[Step::operand_count]{};
  const auto loop = [](const void* job, const strip* strips, int count) {
    for (std::uint64_t j = 0; j < static_cast<std::uint64_t>(count); ++j) {
      std::uint64_t addresses[Step::operand_count];
      for (int i = 0; i < Step::operand_count; ++i) addresses[i] = strips[i].first + j * strips[i].step;
      static_cast<const Step*>(job)->run_alone(addresses);
    }
  };
  return {{formats, loop, &step}};
}

/// `given` is a `per_group(outs(...), g, inputs...)`, whose `g` takes only the inputs and returns only the outputs.
template <class On, class G, class Inputs, class... Ts>
std::size_t call_per_group(const On& on, const request& wanted, const dims& groups,
                           per_group_step<G, Inputs, Ts...> given) {
  const auto step = given.template typed<0>();
  return perform_groups(on, wanted, given.operands, sizeof...(Ts), groups, code_of_step(on, step));
}

}  // namespace weft::detail

#pragma GCC visibility pop
