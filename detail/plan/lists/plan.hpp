// Plans an op on lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>
#include <weft/engine/plan/list_plan.hpp>

#include "../../checks/list_problem.hpp"
#include "../../cuda/runtime.hpp"

namespace weft::detail {

struct list_launch {
  list_plan plan;
  std::vector<std::uint64_t> directory;
  std::size_t members = 0;  ///< that have elements
  launch_config launch;
  list_splits splits;  ///< of a reduction

  [[nodiscard]] bool is_short() const { return directory.size() <= tuning::short_directory_words; }
};

/// Each launch takes as many of the members, in order, as its directory holds. With no elements there is none.
std::vector<list_launch> plan_list_map(const list_problem& work, const list_kernels& kernels,
                                       const device_facts& device);

/// It has at least one launch, and fills in `totals`. Nothing but the directories depends on addresses.
std::vector<list_launch> plan_list_reduce(const list_problem& work, const list_kernels& kernels,
                                          const device_facts& device, group_plan& totals);

/// An operand's word of `list_arguments`.
inline std::uint64_t operand_word(const list_problem& work, std::size_t place) {
  return work.lists[place].exists() ? work.places[place] : address_of(work.whole.operands[place]);
}

/// Whether a member's elements are adjacent, and in the same order, in every list.
bool is_dense_member(const list_problem& work, std::size_t member);

/// The words of the layout of a member that is not dense.
std::vector<std::uint64_t> layout_words(const list_problem& work, std::size_t member, int width);

/// For a reduction, `totals` is set.
std::string explain(const list_problem& work, const list_kernels& kernels, std::span<const list_launch> launches,
                    const group_plan* totals);
std::string explain_host(const list_problem& work);

}  // namespace weft::detail
