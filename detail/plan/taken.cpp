// Numbers the elements of a `take`, and plans the way from such a number to its two views.
#include <array>
#include <utility>
#include <weft/engine/plan/taken.hpp>

#include "../checks/memory_checks.hpp"
#include "../checks/shapes.hpp"
#include "../support/message.hpp"
#include "axes.hpp"

namespace weft::detail {
namespace {

/// The strides of an empty view may hold anything, and it is never read.
taken_view laid_along(const dims& shape, const operand& whole, layout own) {
  if (has_bytes(whole)) {
    (void)bytes_around("take", whole);
  } else {
    own.strides = zeros(own.shape.size());
  }
  return {whole.data, whole.element_size, whole.alignment, broadcast_strides(own, shape).value_or(dims{})};
}

std::array<operand, 2> as_operands(const taken_views& views) {
  const auto of = [](const taken_view& one) {
    return operand{.element_size = one.element_size, .strides = one.strides};
  };
  return {of(views.table), of(views.indices)};
}

axis_list in_order_of_table(const problem& both) { return axes_in_memory_order(both, false, both.operands[0]); }

}  // namespace

operand taken_operand(const operand& table, std::int64_t axis, const operand& indices) {
  axis = resolve_axis("take", axis, table.own.shape.size());
  layout rest = table.own;
  rest.shape[axis] = 1;
  const std::optional<dims> shape = broadcast_together(rest.shape, indices.own.shape);
  if (!shape) {
    fail(error_code::bad_shape, "take", "indices with shape ", indices.own.shape,
         " do not broadcast against a table with shape ", table.own.shape, " on the axes other than ", axis);
  }
  check_work("take", *shape);
  operand result{.kind = operand_kind::taken,
                 .own = {*shape, zeros(shape->size())},
                 .axis = axis + shape->size() - rest.shape.size(),
                 .behind = {laid_along(*shape, table, rest), laid_along(*shape, indices, indices.own),
                            table.own.shape[axis], has_bytes(table) ? table.own.strides[axis] : 0}};
  if (product(*shape) == 0) return result;
  std::int64_t count = 1;
  for (const loop_axis& one : in_order_of_table({"take", as_operands(result.behind), 0, *shape, 0})) {
    result.own.strides[one.source] = count;
    count *= one.extent;
  }
  return result;
}

taken_plan plan_taken(const operand& taken) {
  if (product(taken.own.shape) == 0) return {};
  const taken_views& views = taken.behind;
  const std::array<operand, 2> operands = as_operands(views);
  const problem both{"take", operands, 0, taken.own.shape, 0};
  const axis_list axes = merged(both, in_order_of_table(both));
  taken_plan plan{
      .space = space_of(axes),
      .table_map = map_of(axes, operands[0]),
      .index_map = map_of(axes, operands[1]),
      .table = reinterpret_cast<std::uint64_t>(views.table.data),
      .indices = reinterpret_cast<std::uint64_t>(views.indices.data),
      .extent = static_cast<std::uint64_t>(views.extent),
      .pitch = static_cast<std::uint64_t>(views.stride) * static_cast<std::uint64_t>(views.table.element_size)};
  plan.row_length = plan.space.row_length();
  plan.has_rows = std::cmp_equal(plan.table_map.step, views.table.element_size) && plan.index_map.step == 0;
  return plan;
}

}  // namespace weft::detail
