// Checks the lengths and shapes of a call's lists, and finds the inputs that repeat another list.
#include <algorithm>

#include "../support/message.hpp"
#include "list_problem.hpp"
#include "shapes.hpp"

namespace weft::detail {
namespace {

/// Names the operands, and returns them as those of an op of rank 0.
problem bind_beside_lists(const char* op, const list_call& call, bool reduces) {
  const auto outputs = static_cast<std::size_t>(call.outputs);
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    operand& one = call.operands[i];
    if (one.own.shape.size() == 0) continue;
    if (i >= outputs) {
      fail(error_code::bad_shape, op, "input ", i - outputs, " has shape ", one.own.shape,
           ", but a view beside a list must have rank 0");
    }
    if (product(one.own.shape) != 1) {
      fail(error_code::bad_shape, op, "output", outputs == 1 ? "" : text(" ", i), " has shape ", one.own.shape,
           ", but reducing a list gives one element");
    }
    one.own = {};
  }
  return reduces ? bind_reduce(op, call.operands, call.outputs, all_axes, false)
                 : bind_map(op, call.operands, call.outputs, {});
}

void count_members(list_problem& work, std::size_t first) {
  const erased_list& lead = work.lists[first];
  work.members = lead.count;
  for (std::size_t k = 0; k < lead.count; ++k) {
    constexpr std::int64_t most = std::int64_t{1} << max_work_bits;
    const std::int64_t size = elements_in(lead[k].own->shape);
    if (size > most - work.elements) {
      fail(error_code::bad_shape, work.whole.op, work.name_of(first, k), " with shape ", lead[k].own->shape,
           " brings the list to over 2^", max_work_bits, " elements");
    }
    work.elements += size;
  }
}

void require_shapes_of_first(const list_problem& work, std::size_t place, std::size_t first) {
  const erased_list& own = work.lists[place];
  const erased_list& lead = work.lists[first];
  if (own.count != lead.count) {
    fail(error_code::bad_shape, work.whole.op, work.whole.operands[place], " has ", own.count, " members, but ",
         work.whole.operands[first], " has ", lead.count, ", so member ", std::min(own.count, lead.count),
         " is missing from one");
  }
  for (std::size_t k = 0; k < own.count; ++k) {
    if (own[k].own->shape == lead[k].own->shape) continue;
    fail(error_code::bad_shape, work.whole.op, work.name_of(place, k), " has shape ", own[k].own->shape, ", but ",
         work.name_of(first, k), " has shape ", lead[k].own->shape);
  }
}

bool are_same_list(const list_problem& work, std::size_t a, std::size_t b) {
  const operand& first = work.whole.operands[a];
  const operand& second = work.whole.operands[b];
  if (first.element_size != second.element_size || first.alignment != second.alignment) return false;
  if (work.lists[a].count != work.lists[b].count) return false;
  if (work.lists[a].views == work.lists[b].views) return true;
  for (std::size_t k = 0; k < work.members; ++k) {
    const member_view one = work.lists[a][k];
    const member_view other = work.lists[b][k];
    if (one.own->shape != other.own->shape || !are_same_view(one, other)) return false;
  }
  return true;
}

/// A reduction's lists all count as distinct, so that its launches and its scratch memory do not depend on addresses.
list_problem bind_lists(const char* op, const list_call& call, bool reduces) {
  list_problem work{bind_beside_lists(op, call, reduces), call.lists};
  for (std::size_t i = 0; i < call.lists.size(); ++i) {
    work.places.push_back(work.distinct.size());
    if (!call.lists[i].exists()) continue;
    if (!reduces && !call.operands[i].written) {
      const auto is_repeated = [&](std::size_t earlier) { return are_same_list(work, earlier, i); };
      work.places[i] =
          static_cast<std::size_t>(std::ranges::find_if(work.distinct, is_repeated) - work.distinct.begin());
      if (work.places[i] < work.distinct.size()) continue;
    }
    work.distinct.empty() ? count_members(work, i) : require_shapes_of_first(work, i, work.distinct[0]);
    work.distinct.push_back(i);
  }
  return work;
}

}  // namespace

operand list_problem::member_of(std::size_t place, std::size_t member) const {
  operand one = whole.operands[place];
  if (!lists[place].exists()) return one;
  const member_view found = lists[place][member];
  one.data = found.data;
  one.own = *found.own;
  one.strides = one.own.strides;
  return one;
}

std::string list_problem::name_of(std::size_t place, std::size_t member) const {
  return text(lists[place].exists() ? text("member ", member, " of ") : "", whole.operands[place]);
}

list_problem bind_list_map(const char* op, const list_call& call) { return bind_lists(op, call, false); }

list_problem bind_list_reduce(const char* op, const list_call& call, const axes& reduced, bool needs_elements) {
  if (selection_of(reduced).by != axis_selection::rule::all)
    fail(error_code::invalid_argument, op, "a list is reduced over all_axes, and no others");
  const list_problem work = bind_lists(op, call, true);
  if (needs_elements && work.elements == 0) {
    fail(error_code::bad_shape, op, work.whole.operands[work.distinct[0]], " has no element in its ", work.members,
         " members, and this reducer has no result over nothing");
  }
  return work;
}

}  // namespace weft::detail
