// Estimates the time of a one-pass normalize, to choose the width of its slabs and the size of its teams.
#pragma once

#include <cstdint>
#include <weft/engine/runtime.hpp>

namespace weft::detail {

struct slab_work {
  std::int64_t slabs;
  double staged_bytes;  ///< of one slab
  double moved_bytes;   ///< the same for all the views, read or written
  double run_bytes;     ///< that are adjacent in memory
  std::int64_t ring;    ///< batches that a block can keep
  bool crosswise;
  bool within_warps;  ///< no group spans more than a warp
};

/// In nanoseconds, where the GPU runs `teams` teams of `team` blocks at once, and a thread has `batches` of a slab.
double estimated_time(const slab_work& work, std::int64_t team, std::int64_t teams, std::int64_t batches,
                      const device_facts& device);

/// Over how long the teams start, for a kernel that takes `time` in all.
double ramp_time(double time, std::int64_t rounds);

/// The time of a reduction and then a map.
double estimated_two_pass_time(const slab_work& work, const device_facts& device);

}  // namespace weft::detail
