// A normalize, as every choice of boxes sees it.
#pragma once

#include <algorithm>
#include <limits>

#include "../table.hpp"
#include "box_costs.hpp"
#include "plan.hpp"

namespace weft::detail {

struct box_problem {
  const problem& work;
  const normalize_counts& counts;
  const box_kernels& kernels;
  const device_facts& device;
  normalize_totals totals;
  table shape;

  [[nodiscard]] operand_span elements() const {
    return work.operands.subspan(counts.per_group(), counts.per_element());
  }

  /// What an element of `elements()[i]` takes in shared memory.
  [[nodiscard]] int boxed_size(std::size_t i) const {
    return i < counts.outputs ? static_cast<int>(elements()[i].element_size) : kernels.input_bytes[i - counts.outputs];
  }

  /// A box's strides are 32 bits without a sign.
  [[nodiscard]] bool suits_boxes() const {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
    if (shape.steps.empty() || shape.steps.size() > 2 || shape.columns.size() > 3 || !totals.agree()) return false;
    if (shape.columns.elements() > most / 2 || shape.steps.elements() > most) return false;
    axis_list axes = shape.steps;
    if (!shape.columns.empty()) axes.push_back(shape.columns[0]);
    return std::ranges::all_of(work.operands.first(counts.per_group() + counts.per_element()), [&](const operand& one) {
      return std::ranges::all_of(axes, [&](const loop_axis& axis) {
        return axis.stride(one) >= 0 && axis.stride(one) <= most / one.element_size;
      });
    });
  }

  /// Whether the second walk may loop along it: a thread holds the small inputs, and has one state of the totals.
  [[nodiscard]] bool is_steady_along(const loop_axis& axis) const {
    return !totals.vary_along(axis) && std::ranges::none_of(elements(), [&](const operand& one) {
      return one.in_memory() && one.kind != operand_kind::tensor && one.role != operand_role::per_group &&
             axis.stride(one) != 0;
    });
  }

  [[nodiscard]] box_call call(double slab_time) const {
    box_call result{.size = product(work.shape),
                    .has_totals = totals.exist(),
                    .layouts_agree = true,
                    .has_vectors = true,
                    .slab_time = static_cast<std::int64_t>(slab_time),
                    .multiprocessors = device.multiprocessors,
                    .bytes_per_ns = static_cast<std::int64_t>(device.bytes_per_ns)};
    const loop_axis& fastest = (shape.crosswise ? shape.columns : shape.steps)[0];
    const int width = std::max(tuning::vector_bytes / static_cast<int>(summed_lead(work, counts).element_size), 1);
    for (std::size_t i = 0; i < counts.per_element(); ++i) {
      const operand& one = elements()[i];
      if (one.kind != operand_kind::tensor) continue;
      const auto bytes = static_cast<std::int64_t>(bytes_of(work, one));
      ++result.views;
      result.bytes += bytes;
      if (i >= counts.outputs && i < counts.outputs + counts.summed) result.summed_bytes += bytes;
      result.layouts_agree &= fastest.stride(one) <= 1;
      result.has_vectors &= access_in(shape, one, width, address_of(one)) != access::gather;
    }
    return result;
  }
};

}  // namespace weft::detail
