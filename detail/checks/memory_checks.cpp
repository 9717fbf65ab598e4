#include "memory_checks.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "../cuda/recorder.hpp"
#include "../support/message.hpp"
#include "../support/short_list.hpp"
#include "overlap.hpp"
#include "reach.hpp"
#include "shapes.hpp"

namespace weft::detail {
namespace {

std::string with_layout(const operand& one) {
  return text(one, " with shape ", one.own.shape, " and strides ", one.own.strides);
}

[[noreturn]] void fail_address_space(const char* op, const operand& one) {
  fail(error_code::bad_shape, op, with_layout(one), " overflows the address space");
}

region region_of(const char* op, const operand& one) {
  const byte_range bytes = bytes_around(op, one);
  const __int128_t lowest = __int128_t{reinterpret_cast<std::uint64_t>(one.data)} - bytes.below;
  if (lowest < 0 || (lowest + bytes.span) >> 64 != 0) fail_address_space(op, one);
  return {static_cast<std::uint64_t>(lowest), bytes.span, one.element_size, &one.own};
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
  if (output.own.shape == input.own.shape && output.own.strides == input.own.strides) return true;
  const layout a = without_unit_axes(output.own);
  const layout b = without_unit_axes(input.own);
  return a.shape == b.shape && a.strides == b.strides;
}

const char* verb_for(overlap answer) { return answer == overlap::found ? " overlaps " : " cannot be shown to avoid "; }

template <class Reach>
region checked_region(Reach& reach, const char* op, const operand& one) {
  if (one.data == nullptr) {
    fail(error_code::missing_argument, op, one, " with shape ", one.own.shape, " has a null pointer");
  }
  if ((reinterpret_cast<std::uint64_t>(one.data) & static_cast<std::uint64_t>(one.alignment - 1)) != 0) {
    fail(error_code::invalid_argument, op, one, " is not aligned to the ", one.alignment, " bytes that its type needs");
  }
  const region bytes = region_of(op, one);
  if (const char* const place = reach.out_of_reach(bytes.lowest)) {
    fail(error_code::unreachable_memory, op, with_layout(one), " starts in ", place);
  }
  if (const char* const place = reach.out_of_reach(bytes.lowest + static_cast<std::uint64_t>(bytes.span) - 1)) {
    fail(error_code::unreachable_memory, op, with_layout(one), " ends in ", place);
  }
  return bytes;
}

void check_apart(const char* op, const operand& output, const region& written, const operand& other,
                 const region& bytes) {
  const overlap answer = replaces(output, other) ? overlap::none : find_overlap(written, bytes);
  if (answer != overlap::none) fail(error_code::overlap, op, with_layout(output), verb_for(answer), with_layout(other));
}

/// Checks each operand by itself, and then against those before it.
template <class Reach>
void check_operands(Reach& reach, const char* op, std::span<const operand> operands) {
  // Most operands lie wholly apart, which the ends of the first few settle.
  short_list<region, 16> known;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const operand& one = operands[i];
    const region bytes = has_bytes(one) ? checked_region(reach, op, one) : region{};
    if (i < known.capacity) known.push_back(bytes);
    if (bytes.span == 0) continue;
    if (const overlap answer = one.written ? find_self_overlap(bytes) : overlap::none; answer != overlap::none) {
      fail(error_code::overlap, op, with_layout(one), verb_for(answer), "itself");
    }
    for (std::size_t j = 0; j < i; ++j) {
      const operand& earlier = operands[j];
      if (!(earlier.written || one.written) || (j < known.size() && lie_apart(known[j], bytes))) continue;
      if (!has_bytes(earlier)) continue;
      if (earlier.written) {
        check_apart(op, earlier, region_of(op, earlier), one, bytes);
      } else {
        check_apart(op, one, bytes, earlier, region_of(op, earlier));
      }
    }
  }
}

/// One of the views behind a `take`, with one element along each axis on which it repeats.
operand view_behind(const operand& taken, const taken_view& view, const char* name) {
  operand result = memory_operand(operand_kind::tensor, view.data, {taken.own.shape, view.strides}, view.element_size,
                                  view.alignment);
  for (std::int64_t axis = 0; axis < view.strides.size(); ++axis) {
    if (view.strides[axis] == 0) result.own.shape[axis] = std::min<std::int64_t>(taken.own.shape[axis], 1);
  }
  result.name = name;
  result.number = taken.number;
  result.role = operand_role::parameter;  // No output may replace it.
  return result;
}

/// Calls `check(operands)`, with the views behind each `take` in its place.
template <class Check>
void with_all_views(std::span<const operand> operands, const Check& check) {
  const auto is_taken = [](const operand& one) { return one.kind == operand_kind::taken; };
  if (std::ranges::none_of(operands, is_taken)) return check(operands);
  std::vector<operand> all;
  for (const operand& one : operands) {
    all.push_back(is_taken(one) ? view_behind(one, one.behind.indices, "the indices of input") : one);
    if (!is_taken(one) || product(one.own.shape) == 0) continue;
    layout& table = all.emplace_back(view_behind(one, one.behind.table, "the table of input")).own;
    table.shape[one.axis] = one.behind.extent;
    table.strides[one.axis] = one.behind.stride;
  }
  check(all);
}

void check_scratch_in(gpu_reach& reach, const gpu& on, const char* op, const char* name,
                      std::span<const operand> operands) {
  const gpu_options& options = options_of(on);
  if (options.scratch_bytes == 0) return;
  if (options.scratch_bytes > std::numeric_limits<std::int64_t>::max()) {
    fail(error_code::invalid_argument, op, name, " of ", options.scratch_bytes, " bytes overflows the address space");
  }
  const operand scratch{.kind = operand_kind::tensor,
                        .data = options.scratch,
                        .element_size = 1,
                        .own = row_major_layout({options.scratch_bytes}),
                        .name = name,
                        .written = true,
                        .role = operand_role::scratch};
  const region bytes = checked_region(reach, op, scratch);
  for (const operand& one : operands) {
    if (has_bytes(one)) check_apart(op, scratch, bytes, one, region_of(op, one));
  }
}

}  // namespace

byte_range bytes_around(const char* op, const operand& one) {
  offset_range offsets;  // A view's offsets never overflow.
  for (std::int64_t axis = 0; axis < one.own.shape.size(); ++axis) {
    const std::int64_t reach = (one.own.shape[axis] - 1) * one.own.strides[axis];
    (reach < 0 ? offsets.low : offsets.high) += reach;
  }
  const __int128_t span = (__int128_t{offsets.high} - offsets.low + 1) * one.element_size;
  if (span > max_span_bytes) fail_address_space(op, one);
  return {-offsets.low * one.element_size, static_cast<std::int64_t>(span)};
}

void check_memory(const host& /*on*/, const char* op, std::span<const operand> operands) {
  host_reach reach;
  with_all_views(operands, [&](std::span<const operand> all) { check_operands(reach, op, all); });
}

void check_memory(const gpu& on, const char* op, std::span<const operand> operands) {
  gpu_reach reach(on, op);
  with_all_views(operands, [&](std::span<const operand> all) {
    check_operands(reach, op, all);
    // A recording's scratch memory is a stand-in. The real one is checked at each replay.
    if (recorder::current() == nullptr) check_scratch_in(reach, on, op, "scratch", all);
  });
}

void check_scratch(const gpu& on, const char* op, const char* name, std::span<const operand> operands) {
  gpu_reach reach(on, op);
  check_scratch_in(reach, on, op, name, operands);
}

}  // namespace weft::detail
