#include "misses.hpp"

#include <algorithm>
#include <bit>

#include "../support/message.hpp"
#include "normalize/plan.hpp"
#include "reduce/splits.hpp"
#include "table.hpp"
#include "tiles/layout.hpp"

namespace weft::detail {
namespace {

template <class... Parts>
std::string miss(const Parts&... parts) {
  return text("  off the fast path: ", parts..., "\n");
}

/// The axis along which it has the least stride.
std::int64_t fastest_axis(const problem& work, const operand& of) {
  std::int64_t best = -1;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (work.shape[axis] == 1 || of.strides[axis] == 0) continue;
    if (best < 0 || std::abs(of.strides[axis]) < std::abs(of.strides[best])) best = axis;
  }
  return best;
}

/// Empty if the view has whole vectors in the order of `lead`.
std::string miss_of(const problem& work, const operand& one, const operand& lead, int width) {
  if (!is_copied(one) || one.discarded) return "";
  const auto size = static_cast<std::uint64_t>(one.element_size);
  if (size > tuning::vector_bytes || !std::has_single_bit(size))
    return miss(one, " has elements of ", size, " bytes, which make no vectors");
  const table shape = table_of(work, lead);
  const axis_list& along = shape.crosswise ? shape.columns : shape.steps;
  if (along.empty() || product(work.shape) == 0) return "";
  const std::int64_t own = fastest_axis(work, one);
  const std::int64_t stride = along[0].stride(one);
  const bool is_whole = access_in(shape, one, width, address_of(one)) != access::gather;
  if (own != along[0].source && own >= 0 && (is_whole ? is_scattered(work, along, one) : stride != 0))
    return miss(one, " is fastest along axis ", own, ", but ", lead, " along axis ", along[0].source);
  if (is_whole) return "";
  if (stride != 0 && stride != 1) return miss(one, " has a stride of ", stride, " along its fastest axis, ", own);
  const std::size_t bytes = tuning::vector_alignment(size * static_cast<unsigned>(width));
  if (stride == 1 && address_of(one) % bytes != 0)
    return miss(one, " begins ", address_of(one) % bytes, " bytes after a multiple of ", bytes);
  if (along[0].extent % width != 0)
    return miss(one, " has rows of ", along[0].extent, " elements, which is no multiple of ", width);
  return miss(one, " has strides ", one.own.strides, ", so that its rows do not all begin on a multiple of ", bytes,
              " bytes");
}

std::string misses_among(const problem& work, const operand& lead, int width) {
  std::string result;
  for (const operand& one : work.operands) result += miss_of(work, one, lead, width);
  return result;
}

}  // namespace

std::string misses_of(const problem& work, const map_kernels& kernels, const map_plan& plan,
                      std::span<const operand_plan> operands) {
  std::string result;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const access mode = operands[i].mode;
    if (plan.needs_tiles || plan.width == 1 || (mode == access::gather && !operands[i].repeats))
      result += miss_of(work, work.operands[i], work.operands[0], kernels.width);
    else if (mode == access::shifted && is_copied(work.operands[i]) && !operands[i].repeats)
      result += miss(work.operands[i], " is not aligned as ", work.operands[0], " is");
  }
  return result;
}

std::string misses_of(const problem& work, const reduce_kernels& kernels, const reduce_plan& plan) {
  if (plan.strategy != reduce_strategy::tiles && plan.folded > 1) return "";
  std::string result = misses_among(work, lead_of(work), kernels.row_width);
  if (!result.empty() || plan.strategy != reduce_strategy::tiles) return result;
  const std::int64_t count = table_of(work, lead_of(work)).steps.elements();
  return miss(lead_of(work), " has groups of ", count, " elements, which are too few or too far apart for vectors");
}

std::string misses_of(const problem& work, const normalize_counts& counts, const one_pass_code& code) {
  const operand& lead = summed_lead(work, counts);
  const int width = std::max(code.kernels.width, code.row_kernels.width);
  std::string result = misses_among(work, lead, width);
  if (code.lengthwise == nullptr && code.boxes == nullptr) {
    return !result.empty()
               ? result
               : miss(
                     "these types have no kernel for one pass. It needs a view to reduce, an output of elements, no "
                     "argmin or argmax, and states of at most ",
                     tuning::max_batched_state_bytes, " bytes");
  }
  const table shape = table_of(work, lead);
  if (!normalize_totals(work, counts, 1).agree()) result += miss("the outputs that reduce do so along different axes");
  if (shape.steps.size() > 2 || shape.columns.size() > 3)
    result += miss("the strides leave ", shape.steps.size(), " reduced and ", shape.columns.size(),
                   " kept axes, of at most 2 and 3");
  if (!result.empty()) return result;
  const auto varies = [&](const operand& one) {
    return std::ranges::any_of(shape.steps, [&](const loop_axis& axis) { return axis.stride(one) != 0; });
  };
  for (const operand& one : work.operands.subspan(counts.per_group())) {
    const bool is_splat = access_in(shape, one, width, 0) == access::splat;
    if (shape.crosswise && varies(one) && (is_splat || !is_copied(one))) {
      result += miss(one, " varies within a group, while the groups of ", lead, " lie side by side");
    } else if (is_copied(one) && is_splat &&
               &one < &work.operands[counts.per_group() + counts.outputs] + counts.summed) {
      result += miss(one, " is broadcast along the fastest axis of ", lead, ", and the reducer takes it");
    }
  }
  return result;
}

}  // namespace weft::detail
