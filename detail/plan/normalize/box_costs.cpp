#include "box_costs.hpp"

#include <algorithm>
#include <cmath>

namespace weft::detail {
namespace {

double real(std::int64_t count) { return static_cast<double>(count); }

/// Memory, the SMs, and the chain of blocks that follow each other in one place all run at once.
double time_of_all(const box_call& call, const box_costs& costs, double memory, double busy, double chain) {
  return costs.launch + (call.has_totals ? costs.merging : 0) +
         std::sqrt(memory * memory + busy * busy + chain * chain);
}

}  // namespace

double estimated_time(const box_option& one, const box_costs& costs) {
  const box_call& call = one.call;
  const double blocks = real(one.blocks);
  const double threads = real(one.threads);
  const double traffic =
      real(call.bytes) / blocks + costs.written_run * real(one.written_runs) + costs.split_run * real(one.split_runs);
  const double issue = costs.view_element * real(call.views) * real(one.elements) +
                       costs.single_issue * real(one.single_loads) +
                       costs.thread * threads * (1 + (call.has_totals ? costs.totals_work : 0));
  const double wait = costs.latency + (one.team > 1 ? costs.cluster : 0) + traffic / costs.sm_port +
                      (costs.single_load * real(one.single_loads) + costs.step * real(one.elements)) / threads;

  const double memory = blocks * traffic / (costs.memory_rate * real(call.bytes_per_ns));
  const double busy = std::ceil(blocks / real(call.multiprocessors)) * issue;
  const double places = real(one.resident) * (one.team > 2 ? costs.cluster_places : 1);
  const double chain = std::max(blocks / places + costs.last_round, 1.0) * wait;
  return time_of_all(call, costs, memory, busy, chain);
}

double least_time_in_boxes(const box_call& call, const box_costs& costs) {
  const double memory = real(call.bytes) / (costs.memory_rate * real(call.bytes_per_ns));
  const double busy = costs.view_element * real(call.views) * real(call.size) / real(call.multiprocessors);
  return time_of_all(call, costs, memory, busy, costs.latency);
}

double estimated_time_without_boxes(const box_call& call, const box_costs& costs) {
  if (call.slab_time > 0) return costs.slab_launch + costs.slab_share * real(call.slab_time);
  const double memory = real(call.bytes + call.summed_bytes) / (costs.two_pass_rate * real(call.bytes_per_ns));
  const double tiled = call.has_vectors ? 0 : costs.tiled_element + (call.layouts_agree ? 0 : costs.two_layouts);
  const double busy =
      (tiled + (call.has_totals ? costs.two_pass_total : 0)) * real(call.size) / real(call.multiprocessors);
  return costs.two_pass_launches + (call.has_totals ? costs.two_pass_merging : 0) + memory + busy;
}

}  // namespace weft::detail
