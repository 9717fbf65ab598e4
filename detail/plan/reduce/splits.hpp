// How a reduction's groups are split across blocks, and how their partial states then meet.
#pragma once

#include "../axes.hpp"
#include "plan.hpp"

namespace weft::detail {

inline std::span<const operand> input_operands(const problem& work) {
  return work.operands.subspan(static_cast<std::size_t>(work.outputs));
}

inline const operand& lead_of(const problem& work) { return largest_of(work, input_operands(work)); }

inline int registers_for(const reduce_kernels& kernels, reduce_strategy strategy) {
  return kernels.registers[static_cast<int>(strategy)];
}

/// The blocks that the GPU runs at once, at no more than `most` on an SM.
std::int64_t resident_blocks(const device_facts& device, int threads, int registers, std::size_t shared_bytes,
                             std::int64_t most);

/// Into how many parts, up to `most`, to split each of `tiles`, so that the blocks come in nearly full waves.
std::int64_t splits_to_fill(std::int64_t tiles, std::int64_t resident, std::int64_t most);

/// The lanes that share `items`: up to a warp, with one for each `per_thread`; or the block, if that too would be kept
/// busy and there are too few groups to fill the GPU.
int lanes_for(std::int64_t items, std::int64_t per_thread, bool few_groups);

/// Sizes the scratch memory and the second kernel.
void plan_partials(group_plan& totals, std::int64_t partials, int state_bytes, const device_facts& device);

}  // namespace weft::detail
