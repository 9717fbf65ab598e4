// Finds an op's shape, and lays each operand along it.
#include <algorithm>

#include "../support/message.hpp"
#include "memory_checks.hpp"
#include "problem.hpp"
#include "shapes.hpp"

namespace weft::detail {
namespace {

void name_operands(std::span<operand> operands, int outputs) {
  int place = 0;
  int inputs = 0;
  int element_outputs = 0;
  for (operand& one : operands) {
    if (place < outputs) {
      one.name = "output";
      one.number = outputs == 1 ? -1 : place;
      one.written = true;
    } else if (one.written) {
      one.name = "element output";
      one.number = element_outputs++;
    } else if (one.name == nullptr) {
      one.number = inputs++;
    }
    ++place;
  }
}

std::int64_t axis_of(const problem& work, const operand& laid) {
  const std::int64_t rank = work.shape.size();
  if (laid.axis < -rank || laid.axis >= rank) {
    fail(error_code::invalid_argument, work.op, laid, " names axis ", laid.axis, ", which shape ", work.shape,
         " does not have");
  }
  return laid.axis < 0 ? laid.axis + rank : laid.axis;
}

void lay_along(const problem& work, operand& vector) {
  const std::int64_t axis = axis_of(work, vector);
  const dims& shape = vector.own.shape;
  if (shape.size() != 1 || (shape[0] != work.shape[axis] && shape[0] != 1)) {
    fail(error_code::bad_shape, work.op, vector, " with shape ", shape, " does not lie along axis ", axis, " of shape ",
         work.shape);
  }
  vector.strides[axis] = shape[0] == 1 ? 0 : vector.own.strides[0];
}

void count_positions(const problem& work, operand& position) {
  std::int64_t stride = 1;
  for (std::int64_t axis = work.shape.size() - 1; axis >= 0; --axis) {
    if (position.kind != operand_kind::flat && !work.reduces(axis)) continue;
    position.strides[axis] = stride;
    stride *= work.shape[axis];
  }
}

/// The strides of an empty view may hold anything, so the planners do not get them.
void bound_strides(const problem& work, operand& one) {
  if (!one.in_memory()) return;
  if (has_bytes(one)) {
    (void)bytes_around(work.op, one);
  } else {
    one.strides = zeros(work.shape.size());
  }
}

void lay_out(const problem& work, operand& one) {
  if (one.broadcasts()) {
    const std::optional<dims> strides = broadcast_strides(one.own, work.shape);
    if (!strides) {
      fail(error_code::bad_shape, work.op, one, " with shape ", one.own.shape,
           " does not broadcast to the output's shape ", work.shape);
    }
    one.strides = *strides;
    return;
  }
  one.strides = zeros(work.shape.size());
  if (one.kind == operand_kind::along || one.kind == operand_kind::constants) lay_along(work, one);
  if (one.kind == operand_kind::bits) one.strides = one.own.strides;
  if (one.kind == operand_kind::coordinate) one.strides[axis_of(work, one)] = 1;
  if (one.kind == operand_kind::position || one.kind == operand_kind::ordinal || one.kind == operand_kind::flat)
    count_positions(work, one);
}

dims common_shape(const char* op, std::span<const operand> inputs) {
  dims shape;
  for (const operand& input : inputs) {
    if (!input.broadcasts() || input.role == operand_role::per_group) continue;
    const dims& own = input.own.shape;
    const std::optional<dims> joined = broadcast_together(shape, own);
    if (!joined) {
      fail(error_code::bad_shape, op, input, " with shape ", own, " does not broadcast against the shape ", shape,
           " of the inputs before it");
    }
    shape = *joined;
  }
  check_work(op, shape);
  return shape;
}

unsigned broadcast_bits(const char* op, const operand& output, const dims& shape) {
  const dims& own = output.own.shape;
  if (!broadcast_strides(output.own, shape)) {
    fail(error_code::bad_shape, op, output, " with shape ", own, " does not broadcast to the inputs' shape ", shape);
  }
  const std::int64_t added = shape.size() - own.size();
  unsigned bits = 0;
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    if (axis < added || own[axis - added] == 1) bits |= 1U << axis;
  }
  return bits;
}

unsigned reduced_bits(const char* op, const axis_selection& selection, const operand& output, const dims& shape) {
  const std::int64_t rank = shape.size();
  if (selection.by == axis_selection::rule::all) return (1U << rank) - 1;
  if (selection.by == axis_selection::rule::broadcast) return broadcast_bits(op, output, shape);
  unsigned bits = 0;
  for (const std::int64_t given : selection.list) {
    const std::int64_t axis = resolve_axis(op, given, rank);
    if (((bits >> axis) & 1U) != 0)
      fail(error_code::invalid_argument, op, "axes ", selection.list, " repeat axis ", axis);
    bits |= 1U << axis;
  }
  return bits;
}

void lay_out_reduced(const problem& work, operand& output) {
  dims dropped;
  dims kept_as_one;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (!work.reduces(axis)) dropped.push_back(work.shape[axis]);
    kept_as_one.push_back(work.reduces(axis) ? 1 : work.shape[axis]);
  }
  const bool has_ones = output.own.shape == kept_as_one;
  if (!has_ones && output.own.shape != dropped) {
    fail(error_code::bad_shape, work.op, output, " has shape ", output.own.shape, ", but reducing shape ", work.shape,
         " gives ", dropped, " or ", kept_as_one);
  }
  output.strides = zeros(work.shape.size());
  std::int64_t next = 0;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (!work.reduces(axis)) output.strides[axis] = output.own.strides[has_ones ? axis : next++];
  }
}

void require_shape_of_first(const char* op, const operand& output, const dims& first) {
  if (output.own.shape == first) return;
  fail(error_code::bad_shape, op, output, " has shape ", output.own.shape, ", but output 0 has shape ", first);
}

void require_elements(const problem& work) {
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (work.reduces(axis) && work.shape[axis] == 0) {
      fail(error_code::bad_shape, work.op, "axis ", axis, " of shape ", work.shape,
           " is empty, and this reducer has no result over nothing");
    }
  }
}

/// It has the shape of a reduction's output, or else is an input that is the same throughout each group.
void lay_out_per_group(const problem& work, operand& one) {
  dims dropped;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (!work.reduces(axis)) dropped.push_back(work.shape[axis]);
  }
  one.role = operand_role::per_group;
  if (one.broadcasts() && (one.written || one.own.shape == dropped)) return lay_out_reduced(work, one);
  lay_out(work, one);
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (!work.reduces(axis)) continue;
    if (one.strides[axis] != 0 && work.shape[axis] > 1) {
      fail(error_code::bad_shape, work.op, one, " varies along axis ", axis, " of shape ", work.shape,
           ", which is reduced");
    }
    one.strides[axis] = 0;
  }
}

/// One that reduces nothing may replace an input, as a plain output may.
void lay_out_totals(const problem& work, std::span<operand> views, std::span<const total_facts> totals) {
  std::size_t next = 0;
  for (const total_facts& total : totals) {
    const operand* first = nullptr;
    for (operand& one : views.subspan(next, total.views)) {
      one.name = "reducing output";
      one.number = views.size() == 1 ? -1 : static_cast<int>(next);
      one.written = true;
      ++next;
      if (one.in_memory() && !broadcast_strides(one.own, work.shape)) {
        fail(error_code::bad_shape, work.op, one, " with shape ", one.own.shape,
             " does not broadcast to the op's shape ", work.shape);
      }
      lay_out(work, one);
      bound_strides(work, one);
      if (!one.in_memory()) continue;
      if (first == nullptr) first = &one;
      if (one.own.shape != first->own.shape) {
        fail(error_code::bad_shape, work.op, one, " has shape ", one.own.shape, ", but ", *first,
             ", of the same reducer, has shape ", first->own.shape);
      }
      const problem reduction{work.op, {}, 0, work.shape, axes_reduced_by(work, one)};
      if (total.needs_elements) require_elements(reduction);
      one.role = reduction.reduced == 0 ? operand_role::per_element : operand_role::total;
    }
  }
}

}  // namespace

std::size_t views_of(std::span<const total_facts> totals) {
  std::size_t count = 0;
  for (const total_facts& one : totals) count += one.views;
  return count;
}

unsigned axes_reduced_by(const problem& work, const operand& total) {
  const dims& own = total.own.shape;
  const std::int64_t added = work.shape.size() - own.size();
  unsigned bits = 0;
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) {
    if (work.shape[axis] != 1 && (axis < added || own[axis - added] == 1)) bits |= 1U << axis;
  }
  return bits;
}

operand ordinal_in(const problem& work) {
  operand position = computed_operand(operand_kind::ordinal);
  lay_out(work, position);
  return position;
}

problem bind_map(const char* op, std::span<operand> operands, int outputs, const dims& shape) {
  name_operands(operands, outputs);
  const problem work{op, operands, outputs, shape, 0};
  check_work(op, work.shape);
  for (operand& one : operands) {
    if (one.written && one.in_memory()) require_shape_of_first(op, one, shape);
    if (one.role == operand_role::per_group) continue;  // Its shape depends on the axes that are reduced.
    lay_out(work, one);
    bound_strides(work, one);
  }
  return work;
}

problem bind_reduce(const char* op, std::span<operand> operands, int outputs, const axes& reduced,
                    bool needs_elements) {
  name_operands(operands, outputs);
  const axis_selection& selection = selection_of(reduced);
  const dims shape = common_shape(op, operands.subspan(static_cast<std::size_t>(outputs)));
  const problem work{op, operands, outputs, shape, reduced_bits(op, selection, operands[0], shape)};
  if (needs_elements) require_elements(work);
  const bool by_broadcast = selection.by == axis_selection::rule::broadcast;
  for (operand& one : operands.first(static_cast<std::size_t>(outputs))) {
    one.role = operand_role::per_group;
    if (by_broadcast) require_shape_of_first(op, one, operands[0].own.shape);
    if (one.kind == operand_kind::tensor && !by_broadcast) {
      lay_out_reduced(work, one);
    } else {
      lay_out(work, one);
    }
  }
  for (operand& one : operands.subspan(static_cast<std::size_t>(outputs))) {
    if (one.written && one.own.shape != shape) {
      fail(error_code::bad_shape, op, one, " has shape ", one.own.shape, ", but the inputs have shape ", shape);
    }
    lay_out(work, one);
  }
  for (operand& one : operands) bound_strides(work, one);
  return work;
}

problem bind_reducing_map(const char* op, std::span<operand> operands, std::size_t elements,
                          std::span<const total_facts> totals) {
  const std::span<operand> mapped = operands.first(operands.size() - views_of(totals));
  name_operands(mapped.subspan(elements), 0);
  problem work =
      bind_map(op, mapped, static_cast<int>(elements), elements > 0 ? mapped[0].own.shape : common_shape(op, mapped));
  lay_out_totals(work, operands.subspan(mapped.size()), totals);
  work.operands = operands;
  return work;
}

problem bind_normalize(const char* op, std::span<operand> operands, const normalize_form& form) {
  const auto& [counts, reduced, needs_elements, totals] = form;
  const std::span<operand> elements = operands.subspan(counts.per_group(), counts.per_element());
  problem work = bind_reducing_map(op, operands.subspan(counts.per_group()), counts.outputs, totals);
  const axis_selection& selection = selection_of(reduced);
  if (selection.by == axis_selection::rule::broadcast)
    fail(error_code::invalid_argument, op, "broadcast_axes is for reduce");
  work = {op, operands, static_cast<int>(counts.per_group()), work.shape,
          reduced_bits(op, selection, elements[0], work.shape)};
  if (needs_elements) require_elements(work);
  for (operand& one : elements) {
    if (one.kind == operand_kind::position || one.kind == operand_kind::ordinal) lay_out(work, one);
    if (one.role != operand_role::per_group) continue;
    lay_out_per_group(work, one);
    bound_strides(work, one);
  }
  for (std::size_t i = 0; i < counts.per_group(); ++i) {
    operand& one = operands[i];
    one.written = i < counts.group_outputs;
    one.name = one.written ? "group output" : "group input";
    one.number = static_cast<int>(one.written ? i : i - counts.group_outputs);
    lay_out_per_group(work, one);
    bound_strides(work, one);
  }
  return work;
}

}  // namespace weft::detail
