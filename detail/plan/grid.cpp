// Lays any number of blocks out as a valid grid.
#include <algorithm>
#include <weft/launch.hpp>

#include "../cuda/runtime.hpp"
#include "../support/message.hpp"
#include "axes.hpp"

namespace weft {

grid_limits detail::narrowed(const char* op, const grid_limits& limits, const grid_limits& ceiling) {
  if (std::min({limits.x, limits.y, limits.z}) < 1) {
    fail(error_code::invalid_argument, op, "grid limits ", dims{limits.x, limits.y, limits.z}, " are not all positive");
  }
  return {std::min(limits.x, ceiling.x), std::min(limits.y, ceiling.y), std::min(limits.z, ceiling.z)};
}

launch_config grid_for(std::int64_t n, std::int64_t block_size, const grid_limits& limits) {
  using detail::ceil_div;
  constexpr std::int64_t largest_block = 1024;
  if (n < 0) detail::fail(error_code::invalid_argument, "grid_for", "the count ", n, " is negative");
  if (block_size < 1 || block_size > largest_block) {
    detail::fail(error_code::invalid_argument, "grid_for", "block size ", block_size, " is not from 1 to ",
                 largest_block);
  }
  const grid_limits most = detail::narrowed("grid_for", limits, {});
  const std::int64_t blocks = std::max<std::int64_t>(ceil_div(n, block_size), 1);
  if (blocks <= most.x) return {dim3(static_cast<unsigned>(blocks)), dim3(static_cast<unsigned>(block_size))};
  // The fewest planes, then the fewest rows, leave x long, and less than one block of x to spare in each row.
  const std::int64_t z = std::min(most.z, ceil_div(blocks, most.x * most.y));
  const std::int64_t y = std::min(most.y, ceil_div(blocks, most.x * z));
  const std::int64_t x = std::min(most.x, ceil_div(blocks, y * z));
  return {dim3(static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)),
          dim3(static_cast<unsigned>(block_size))};
}

}  // namespace weft
