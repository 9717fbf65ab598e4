// Finds the order in which a kernel takes the elements of one member.
#include <algorithm>

#include "../axes.hpp"
#include "plan.hpp"

namespace weft::detail {
namespace {

/// Whether its axes, in some order, each step over exactly those before it.
bool fills_its_span(const layout& of) {
  const std::int64_t size = elements_in(of.shape);
  for (std::int64_t covered = 1; covered < size;) {
    std::int64_t axis = of.shape.size() - 1;
    while (axis >= 0 && (of.strides[axis] != covered || of.shape[axis] == 1)) --axis;
    if (axis < 0) return false;
    covered *= of.shape[axis];
  }
  return true;
}

}  // namespace

bool is_dense_member(const list_problem& work, std::size_t member) {
  const layout& lead = *work.lists[work.distinct[0]][member].own;
  return fills_its_span(lead) && std::all_of(work.distinct.begin() + 1, work.distinct.end(), [&](std::size_t place) {
           return have_same_strides(lead, *work.lists[place][member].own);
         });
}

std::vector<std::uint64_t> layout_words(const list_problem& work, std::size_t member, int width) {
  short_list<operand, max_operands> views;
  for (const std::size_t place : work.distinct) views.push_back(work.member_of(place, member));
  const problem own{work.whole.op, views, 0, work.shape_of(member), 0};
  const axis_list axes = merged(own, axes_in_memory_order(own, false, views[0]));
  const index_space space = space_of(axes);

  const std::size_t jumps = axes.size() - 1;
  const std::size_t lists = views.size();
  const auto start_of_jump = [&](std::size_t d) { return 1 + lists + d * (2 + lists); };
  std::vector<std::uint64_t> words(start_of_jump(jumps));
  const bool has_vectors = width > 1 && axes[0].stride(views[0]) == 1 && (jumps == 0 || axes[0].extent % width == 0);
  words[0] = jumps | (has_vectors ? has_vectors_bit : 0);
  for (std::size_t d = 0; d < jumps; ++d) {
    words[start_of_jump(d)] = space.periods[d].multiplier;
    words[start_of_jump(d) + 1] = static_cast<std::uint64_t>(space.periods[d].shift);
  }
  for (std::size_t i = 0; i < lists; ++i) {
    const stride_map map = map_of(axes, views[i]);
    words[1 + i] = map.step;
    for (std::size_t d = 0; d < jumps; ++d) words[start_of_jump(d) + 2 + i] = map.jumps[d];
  }
  return words;
}

}  // namespace weft::detail
