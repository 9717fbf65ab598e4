// Plans a reduction for the GPU, and launches its kernels.
#pragma once

#include <cstddef>
#include <weft/engine/launcher.cuh>
#include <weft/engine/reduce_kernels.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Reducer, class... Inputs>
constexpr reduce_kernels reduce_kernels_for() {
  constexpr int state_bytes = sizeof(state_of<Reducer>);
  static_assert(state_bytes <= tuning::max_state_bytes, "weft::reduce: on the GPU a state has at most 1024 bytes");
  const int width = tuning::vector_width({streamed_bytes<Inputs>...}, {loaded_bytes<Inputs>...});
  return {tuning::row_width(width, state_bytes), tuning::column_width(width, state_bytes),
          (streamed_bytes<Inputs> + ...), state_bytes};
}

template <int Outputs, class Reducer, class... Inputs>
planned_reduce<Outputs, sizeof...(Inputs)> prepare_reduce(const gpu& on, const problem& work,
                                                          const Reducer& /*reducer*/, const Inputs&... /*inputs*/) {
  planned_reduce<Outputs, sizeof...(Inputs)> result{work.op};
  result.plan = plan_reduce(work, reduce_kernels_for<Reducer, Inputs...>(), facts_for(on, work.op), result.outputs,
                            result.inputs.plans);
  return result;
}

/// `scratch` holds `planned.plan.scratch_bytes`.
template <int Outputs, class Sink, class Reducer, class... Inputs>
void run_reduce(const gpu& on, const planned_reduce<Outputs, sizeof...(Inputs)>& planned, std::byte* scratch,
                const Sink& sink, const Reducer& reducer, const Inputs&... inputs) {
  using job_type = reduce_job<Reducer, Sink, Outputs>;
  constexpr reduce_kernels kernels = reduce_kernels_for<Reducer, Inputs...>();
  constexpr int row_depth = tuning::reduce_depth(false, kernels.row_width, kernels.streamed_bytes, kernels.state_bytes);
  constexpr int column_depth =
      tuning::reduce_depth(true, kernels.column_width, kernels.streamed_bytes, kernels.state_bytes);
  constexpr int narrow_depth = tuning::reduce_depth(false, 1, kernels.streamed_bytes, kernels.state_bytes);
  const reduce_plan& plan = planned.plan;
  if (plan.groups.size == 0) return;

  job_type job{reducer, sink, plan};
  for (int i = 0; i < Outputs; ++i) job.outputs[i] = planned.outputs[i];
  job.partials = reinterpret_cast<pack<state_of<Reducer>>*>(scratch);
  const auto rows = plan.width > 1 ? reduce_rows_kernel<kernels.row_width, row_depth, job_type, Inputs...>
                                   : reduce_rows_kernel<1, narrow_depth, job_type, Inputs...>;
  const auto columns = plan.width > 1 ? reduce_columns_kernel<kernels.column_width, column_depth, job_type, Inputs...>
                                      : reduce_columns_kernel<1, narrow_depth, job_type, Inputs...>;
  launch(on, planned.op, plan.crosswise ? columns : rows, plan.launch, plan.shared_bytes, job, planned.inputs,
         inputs...);
  if (plan.partials() > 1) launch(on, planned.op, reduce_partials_kernel<job_type>, plan.finish_launch, 0, job);
}

}  // namespace weft::detail

#pragma GCC visibility pop
