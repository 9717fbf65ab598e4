// Estimates the time of a normalize in boxes, to choose their size and their teams.
#pragma once

#include <span>

#include "../../cuda/runtime.hpp"
#include "box_layout.hpp"

namespace weft::detail {

/// What the estimate needs to know of one way to run a call.
struct box_option {
  double blocks = 0;
  double elements = 0;  ///< these two of one block's part of a box
  double groups = 0;
  double views = 0;
  double bytes = 0;
  double runs = 0;          ///< that are read
  double written_runs = 0;  ///< and those that are written
  double split_runs = 0;    ///< those of the written ones that share sectors
  double pieces = 0;        ///< that are copied
  double single_loads = 0;  ///< those of them that threads wait for one batch at a time
  double items = 0;         ///< of both walks
  int threads = 0;
  int team = 1;
  double resident = 1;  ///< blocks on an SM
  int choices = 0;
  double cell_bytes = 0;  ///< of all blocks
};

/// In nanoseconds.
double estimated_time(const box_option& one, const device_facts& device);

}  // namespace weft::detail
