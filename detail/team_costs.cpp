#include "team_costs.hpp"

#include <algorithm>
#include <weft/engine/tuning.hpp>

#include "axes.hpp"

namespace weft::detail {

namespace {

constexpr tuning::normalize_costs costs{};

}  // namespace

double estimated_time(const slab_work& work, std::int64_t team, std::int64_t teams, std::int64_t batches,
                      const device_facts& device) {
  const auto rounds = static_cast<double>(ceil_div(work.slabs, teams));
  const double read_again =
      static_cast<double>(std::max<std::int64_t>(batches - work.ring, 0)) / static_cast<double>(batches);
  const double narrowness = 1 + (costs.narrow_run / work.run_bytes) * (costs.narrow_run / work.run_bytes);
  const double moved = work.moved_bytes + read_again * work.staged_bytes;
  const double by_memory =
      moved * static_cast<double>(work.slabs) * narrowness * costs.excess / (costs.sm_rate * device.multiprocessors);
  const double by_block = moved / static_cast<double>(team) * rounds / costs.block_rate;

  const tuning::meeting_costs& meeting = work.crosswise ? costs.columns : costs.rows;
  double wait = work.within_warps ? costs.warp_merge : meeting.merge;
  if (team > 1) wait += meeting.exchange + meeting.exchange_per_block * static_cast<double>(team);
  return costs.launch + std::max(by_memory, by_block) + rounds * wait;
}

double ramp_time(double time, std::int64_t rounds) {
  return time < 2 * costs.longest_ramp ? 0 : std::min(time / static_cast<double>(2 * rounds), costs.longest_ramp);
}

double estimated_two_pass_time(const slab_work& work, const device_facts& device) {
  const double bytes = static_cast<double>(work.slabs) * (work.moved_bytes + work.staged_bytes);
  const double launches = (work.crosswise ? costs.columns : costs.rows).two_passes;
  return std::max(bytes * (work.within_warps ? costs.excess : 1) / (costs.sm_rate * device.multiprocessors) + launches,
                  costs.columns.two_passes);
}

}  // namespace weft::detail
