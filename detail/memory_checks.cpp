// The checks on the memory behind an op's operands.
#include <limits>
#include <weft/engine/problem.hpp>

#include "message.hpp"
#include "overlap.hpp"
#include "reach.hpp"
#include "shapes.hpp"

namespace weft::detail {
namespace {

bool has_bytes(const operand& one) { return one.in_memory() && product(one.own.shape) > 0; }

std::string with_layout(const operand& one) {
  return text(one, " with shape ", one.own.shape, " and strides ", one.own.strides);
}

region region_of(const char* op, const operand& one) {
  const offset_range offsets = offsets_of(one.own).value_or(offset_range{});  // A view's offsets never overflow.
  const __int128_t lowest = reinterpret_cast<std::uint64_t>(one.data) + __int128_t{offsets.low} * one.element_size;
  const __int128_t span = (__int128_t{offsets.high} - offsets.low + 1) * one.element_size;
  if (lowest < 0 || span > std::numeric_limits<std::int64_t>::max() || (lowest + span) >> 64 != 0) {
    fail(error_code::bad_shape, op, with_layout(one), " overflows the address space");
  }
  return {static_cast<std::uint64_t>(lowest), static_cast<std::int64_t>(span), one.element_size, &one.own};
}

layout without_unit_axes(const layout& full) {
  layout result;
  for (std::int64_t axis = 0; axis < full.shape.size(); ++axis) {
    if (full.shape[axis] == 1) continue;
    result.shape.push_back(full.shape[axis]);
    result.strides.push_back(full.strides[axis]);
  }
  return result;
}

bool replaces(const operand& output, const operand& input) {
  if (input.written || output.role != input.role) return false;
  if (output.data != input.data || output.element_size != input.element_size) return false;
  const layout a = without_unit_axes(output.own);
  const layout b = without_unit_axes(input.own);
  return a.shape == b.shape && a.strides == b.strides;
}

const char* verb_for(overlap answer) { return answer == overlap::found ? " overlaps " : " cannot be shown to avoid "; }

template <class On>
void check_operand(const On& on, const char* op, const operand& one) {
  if (one.data == nullptr) {
    fail(error_code::missing_argument, op, one, " with shape ", one.own.shape, " has a null pointer");
  }
  if (reinterpret_cast<std::uint64_t>(one.data) % static_cast<std::uint64_t>(one.alignment) != 0) {
    fail(error_code::invalid_argument, op, one, " is not aligned to the ", one.alignment, " bytes that its type needs");
  }
  const region bytes = region_of(op, one);
  if (const char* const place = out_of_reach(on, op, bytes.lowest)) {
    fail(error_code::unreachable_memory, op, with_layout(one), " starts in ", place);
  }
  if (const char* const place = out_of_reach(on, op, bytes.lowest + static_cast<std::uint64_t>(bytes.span) - 1)) {
    fail(error_code::unreachable_memory, op, with_layout(one), " ends in ", place);
  }
}

void check_output(const char* op, const operand& output, std::span<const operand> operands) {
  const region bytes = region_of(op, output);
  if (const overlap answer = find_self_overlap(bytes); answer != overlap::none) {
    fail(error_code::overlap, op, with_layout(output), verb_for(answer), "itself");
  }
  for (const operand& other : operands) {
    if (&other == &output || !has_bytes(other) || replaces(output, other)) continue;
    if (const overlap answer = find_overlap(bytes, region_of(op, other)); answer != overlap::none) {
      fail(error_code::overlap, op, with_layout(output), verb_for(answer), with_layout(other));
    }
  }
}

template <class On>
void check_operands(const On& on, const char* op, std::span<const operand> operands) {
  for (const operand& one : operands) {
    if (has_bytes(one)) check_operand(on, op, one);
  }
  for (const operand& one : operands) {
    if (one.written && has_bytes(one)) check_output(op, one, operands);
  }
}

}  // namespace

void check_memory(const host& on, const char* op, std::span<const operand> operands) {
  check_operands(on, op, operands);
}

void check_memory(const gpu& on, const char* op, std::span<const operand> operands) {
  check_operands(on, op, operands);
  const gpu_options& options = options_of(on);
  if (options.scratch_bytes == 0) return;
  if (options.scratch_bytes > std::numeric_limits<std::int64_t>::max()) {
    fail(error_code::invalid_argument, op, "scratch of ", options.scratch_bytes, " bytes overflows the address space");
  }
  const operand scratch{.kind = operand_kind::tensor,
                        .data = options.scratch,
                        .element_size = 1,
                        .own = row_major_layout({options.scratch_bytes}),
                        .name = "scratch",
                        .written = true,
                        .role = operand_role::scratch};
  check_operand(on, op, scratch);
  check_output(op, scratch, operands);
}

}  // namespace weft::detail
