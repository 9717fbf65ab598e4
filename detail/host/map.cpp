// The outer loop of a map on the host.
#include <algorithm>

#include "../plan/map/plan.hpp"
#include "loops.hpp"
#include "strip_buffers.hpp"

namespace weft::detail {

void map_on_host(const problem& work, const map_code<host>& code) {
  short_list<operand_plan, max_operands + 1> plans;
  for (std::size_t i = 0; i < work.operands.size(); ++i) plans.push_back({});
  const index_space space = plan_in_order(work, plans);
  strip_buffers buffers(work.operands, code.formats, tuning::host_map_strip);
  const std::int64_t row = space.row_length();
  for (std::int64_t first = 0; first < space.size; first += row) {
    strip_list strips;
    for (const operand_plan& one : plans) strips.push_back({locate(space, one.map, one.base, first), one.map.step});
    for (std::int64_t left = row; left > 0; left -= buffers.length()) {
      const auto count = static_cast<int>(std::min<std::int64_t>(left, buffers.length()));
      code.loop(code.job, buffers.open(strips, count), count);
      buffers.close(strips, count);
      for (strip& one : strips) one.first += static_cast<std::uint64_t>(count) * one.step;
    }
  }
}

}  // namespace weft::detail
