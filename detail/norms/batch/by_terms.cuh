// Batch norm's map where the statistics are given: a per-group step works out each channel's terms, and a map applies
// them. That map is the second pass of the normalize that finds the statistics itself, so it adds no kernel.
#pragma once

#include <weft/engine/normalize/lone_step.cuh>
#include <weft/normalize.cuh>

#include "../dtypes.hpp"
#include "../scratch_array.hpp"
#include "checked.hpp"

namespace weft::detail {

/// `step_into(view<Terms>)` gives the per-group step. `T` is the type of the elements.
template <class T, class Terms, class On, class Step, class Out, class F, class... Inputs>
std::size_t map_by_terms(const On& on, const request& wanted, const channel_geometry& geometry, const Step& step_into,
                         const Out& out, const F& f, const Inputs&... inputs) {
  if (geometry.count == 0 || geometry.channels == 0) return 0;
  const dims shape{geometry.channels};
  const std::size_t bytes = scratch_array<On, Terms>::bytes(shape, 0);
  const scratch memory(on, wanted.op, wanted.runs() ? bytes : 0);
  const view<Terms> terms{reinterpret_cast<Terms*>(memory.data()), shape};
  call_per_group(on, {wanted.op, wanted.aim}, shape, step_into(terms));
  call_map<kernels_for<T>>(on, wanted, as_outputs(out), f, along(geometry.axis, terms), inputs...);
  return bytes;
}

}  // namespace weft::detail
