// Describes a reduction to the compiled layer.
#pragma once

#include <cstddef>
#include <type_traits>
#include <weft/engine/core/built_in.hpp>
#include <weft/engine/core/erase.hpp>
#include <weft/engine/host/reduce_loop.hpp>
#include <weft/engine/map/call.cuh>
#include <weft/engine/plan/calls.hpp>
#include <weft/engine/reduce/tiles.cuh>
#include <weft/engine/reduce/unreduced.hpp>
#include <weft/engine/reduce/vectors.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Reducer, class Sink, class Inputs, kernel_set Set>
class gpu_reduce;

template <class Reducer, class Sink, class... Inputs, kernel_set Set>
class gpu_reduce<Reducer, Sink, input_list<Inputs...>, Set> {
  using groups = group_job<Reducer, Sink>;
  static constexpr int state_bytes = sizeof(state_of<Reducer>);
  static_assert(state_bytes <= tuning::max_state_bytes, "weft::reduce: on the GPU a state has at most 1024 bytes");
  static constexpr int bytes = (Inputs::prefetched_bytes + ...);
  static constexpr bool tiled = Set != kernel_set::general && tuning::can_tile({Inputs::view_bytes...}) &&
                                state_bytes <= tuning::max_unrolled_state_bytes;
  static constexpr int width = tiled ? tuning::vector_width({(Inputs::view_bytes - Inputs::streamed_bytes)...},
                                                            {Inputs::prefetched_bytes...}, {Inputs::element_bytes...})
                                     : 1;
  static constexpr int column_width = tuning::column_width(width, state_bytes);
  static constexpr int row_depth = tuning::reduce_depth(false, width, bytes, state_bytes);
  static constexpr int column_depth = tuning::reduce_depth(true, column_width, bytes, state_bytes);

 public:
  gpu_reduce(const Reducer& reducer, const Sink& sink, const input_list<Inputs...>& inputs)
      : job_{{reducer, sink}, inputs} {}

  [[nodiscard]] reduce_code<gpu> code() const {
    reduce_code<gpu> result{{width, column_width, tiled, bytes, state_bytes},
                            {erase_kernel(reduce_rows_kernel<width, row_depth, groups, Inputs...>),
                             erase_kernel(reduce_columns_kernel<column_width, column_depth, groups, Inputs...>)},
                            erase_kernel(reduce_partials_kernel<groups>),
                            bytes_of_job(job_)};
    if constexpr (tiled) result.by_strategy[2] = erase_kernel(reduce_tiles_kernel<groups, Inputs...>);
    return result;
  }

 private:
  reduce_job<groups, Inputs...> job_;
};

/// It holds a reduction's job, and `code()` refers to that.
template <class On, class Reducer, class Sink, class Inputs, kernel_set Set = kernel_set::all>
using typed_reduce = std::conditional_t<std::is_same_v<On, gpu>, gpu_reduce<Reducer, Sink, Inputs, Set>,
                                        host_reduce<Reducer, Sink, Inputs>>;

/// Runs an accumulator that stands for `Reducer`.
template <class Reducer, class On, class... Ts, class Accumulator, class... All>
std::size_t call_accumulator(const On& on, const request& wanted, const outputs<Ts...>& out,
                             const Accumulator& accumulator, const axes& reduced, const All&... all) {
  if constexpr (needs_position<Reducer> && !(std::is_same_v<All, ordinal_operand> || ...)) {
    return call_accumulator<Reducer>(on, wanted, out, accumulator, reduced, ordinal_operand{}, all...);
  } else {
    auto operands = erase_all(out, all...);
    const typed_reduce<On, Accumulator, outputs_of<Ts...>, decltype(list_inputs(all...))> typed(
        accumulator, list_outputs(out), list_inputs(all...));
    reduce_code<On> code = typed.code();
    const auto perform = [&] {
      return perform_reduce(on, wanted, operands, sizeof...(Ts), reduced, needs_elements<Reducer>, code);
    };
    using lone = lone_elements<Accumulator, Ts...>;
    if constexpr (std::is_same_v<On, gpu> && !needs_position<Reducer> && lone::possible) {
      const auto sources = lone::inputs(input_traits<All>::source(all)...);
      const gpu_map<typename lone::outputs, lone, std::remove_const_t<decltype(sources)>> each({accumulator}, sources);
      const map_code<gpu> unreduced = each.wide_code();
      code.unreduced = &unreduced;
      code.adds = lone::adds;
      return perform();
    } else {
      return perform();
    }
  }
}

template <class On, class Out, class Reducer, class... Inputs>
std::size_t call_reduce(const On& on, const request& wanted, const Out& out, const Reducer& reducer,
                        const axes& reduced, const Inputs&... inputs) {
  return call_accumulator<Reducer>(on, wanted, out, accumulator_for<value_of<Inputs>...>(reducer), reduced, inputs...);
}

}  // namespace weft::detail

#pragma GCC visibility pop
