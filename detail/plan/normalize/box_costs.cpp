#include "box_costs.hpp"

#include <cmath>

namespace weft::detail {
namespace {

double real(std::int64_t count) { return static_cast<double>(count); }

}  // namespace

/// Memory, the SMs, and the chain of blocks that follow each other in one place all run at once.
double estimated_time(const box_option& one, const box_costs& costs) {
  const box_call& call = one.call;
  const double blocks = real(one.blocks);
  const double threads = real(one.threads);
  const double traffic = real(call.bytes) / blocks + costs.read_run * real(one.read_runs) +
                         costs.written_run * real(one.written_runs) + costs.split_run * real(one.split_runs);
  const double each =
      costs.element + costs.view_element * real(call.views) + (call.has_totals ? costs.total_element : 0);
  const double issue = each * real(one.elements) + costs.piece * real(one.pieces) + costs.item * real(one.items) +
                       costs.thread * threads;
  const double wait = costs.latency + (one.team > 1 ? costs.cluster : 0) + traffic / costs.sm_port +
                      (costs.single_load * real(one.single_loads) + costs.step * real(one.elements)) / threads;

  const double peak = costs.memory_rate * real(call.bytes_per_ns);
  const double memory = blocks * traffic / peak;
  const double busy = std::ceil(blocks / real(call.multiprocessors)) * issue;
  const double chain = std::ceil(blocks / real(one.resident)) * wait;
  const double merging = call.has_totals ? costs.merging + costs.cell * real(one.cell_bytes) / peak : 0;
  return costs.launch + merging + std::sqrt(memory * memory + busy * busy + chain * chain);
}

double estimated_time_without_boxes(const box_call& call, const box_costs& costs) {
  if (call.slab_time > 0) return costs.slab_launch + costs.slab_share * real(call.slab_time);
  const double memory = real(call.bytes + call.summed_bytes) / (costs.two_pass_rate * real(call.bytes_per_ns));
  const double each =
      costs.tiled_element + (call.has_totals ? costs.tiled_total : 0) + (call.layouts_agree ? 0 : costs.two_layouts);
  const double busy = call.has_vectors ? 0 : each * real(call.size) / real(call.multiprocessors);
  return costs.two_pass_launches + (call.has_totals ? costs.two_pass_merging : 0) + memory + busy;
}

}  // namespace weft::detail
