#include "splits.hpp"

#include <algorithm>
#include <bit>

namespace weft::detail {

std::int64_t resident_blocks(const device_facts& device, int threads, int registers, std::size_t shared_bytes,
                             std::int64_t most) {
  constexpr std::int64_t register_grain = 8;
  const std::int64_t allotted = std::max(ceil_div(registers, register_grain), std::int64_t{1}) * register_grain;
  const std::int64_t per_sm = std::min(
      {most, std::int64_t{device.threads_per_sm / threads}, device.registers_per_sm / (allotted * threads),
       device.shared_bytes_per_sm / (static_cast<std::int64_t>(shared_bytes) + tuning::reserved_shared_bytes)});
  return device.multiprocessors * std::max<std::int64_t>(per_sm, 1);
}

std::int64_t splits_to_fill(std::int64_t tiles, std::int64_t resident, std::int64_t most) {
  const std::int64_t first_waves = ceil_div(tiles, resident);
  std::int64_t splits = 1;
  for (std::int64_t waves = first_waves; waves <= tuning::enough_waves; ++waves) {
    splits = waves * resident / tiles;
    if (splits * tiles * 100 >= waves * resident * tuning::full_wave_percent) break;
  }
  return std::max<std::int64_t>(std::min(splits, most), 1);
}

int lanes_for(std::int64_t items, std::int64_t per_thread, bool few_groups) {
  const std::int64_t wanted = std::max<std::int64_t>(ceil_div(items, per_thread), 1);
  if (wanted >= tuning::reduce_block / 2 && few_groups) return tuning::reduce_block;
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(wanted, tuning::warp))));
}

void plan_partials(group_plan& totals, std::int64_t partials, int state_bytes, const device_facts& device) {
  totals.partials = partials;
  if (totals.groups.size == 0 || partials == 1) return;
  totals.scratch_bytes = static_cast<std::size_t>(totals.groups.size * partials * state_bytes);
  const bool few = totals.groups.size < std::int64_t{device.multiprocessors} * tuning::row_blocks_per_sm;
  totals.lanes = lanes_for(partials, few ? 2 : tuning::partials_per_thread, few);
  totals.tiles = ceil_div(totals.groups.size, tuning::reduce_block / totals.lanes);
  totals.launch = grid_for(totals.tiles * tuning::reduce_block, tuning::reduce_block, device.grid);
}

}  // namespace weft::detail
