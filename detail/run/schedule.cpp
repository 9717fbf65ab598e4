#include "schedule.hpp"

#include <algorithm>

#include "../support/short_list.hpp"

namespace weft::detail {

bool schedule::enqueue(const gpu& on, const problem& work, job_bytes job, const void* scratch) const {
  short_list<std::uint64_t, max_operands + 2> origins;
  for (const operand& one : work.operands) origins.push_back(address_of(one));
  origins.push_back(reinterpret_cast<std::uint64_t>(scratch));
  return std::ranges::all_of(launches,
                             [&](const planned_launch& one) { return launch(on, work.op, one, job, origins); });
}

void launch_packer::name(std::size_t first_word, std::size_t offset, std::size_t origin) {
  const std::size_t word = first_word + offset / sizeof(std::uint64_t);
  if (origin < work_.operands.size()) packed_.words[word] -= address_of(work_.operands[origin]);
  packed_.addresses.push_back({word, origin});
}

}  // namespace weft::detail
