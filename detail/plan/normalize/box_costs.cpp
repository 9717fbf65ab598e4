#include "box_costs.hpp"

#include <algorithm>
#include <cmath>

namespace weft::detail {

double estimated_time(const box_option& one, const device_facts& device) {
  const double each_sm = one.blocks / device.multiprocessors;
  const double traffic = one.bytes + 16 * one.runs + 16 * one.written_runs + 100 * one.split_runs;
  const double memory = one.blocks * traffic / (0.9 * device.bytes_per_ns);
  const double work = (one.elements * (8 + 4 * one.views) + one.pieces * 20 + one.items * 40 + one.threads * 300) / 170;
  const double wait = 2500 + (one.team > 1 ? 700 : 0) + 150 * one.single_loads / one.threads + traffic / 55;
  const double busy = std::ceil(each_sm) * work;
  const double chain = std::ceil(each_sm / one.resident) * (wait + work);
  return std::sqrt(memory * memory + busy * busy + chain * chain);
}

}  // namespace weft::detail
