// Estimates the time of a normalize, in nanoseconds, to choose the width of its slabs and the size of its teams.
#pragma once

#include "teams.hpp"

namespace weft::detail {

/// Nanoseconds of one kind of kernel.
struct kernel_costs {
  double batch;  ///< the latency of a batch, both passes together
  double issue;  ///< for each warp of an SM, to sum and apply a 16-bit vector
  double fixed;  ///< the same, for all else that it does in a slab
  double merge;
};

/// A model in bytes and nanoseconds, fitted on an H100 to the shapes that docs/architecture.md describes. Only the
/// ranking of plans depends on it, and a term may stand in for more than its name says.
struct normalize_costs {
  double launch = 1460;
  kernel_costs crosswise{688, 22.3, 468, 9};
  kernel_costs lengthwise{969, 0, 142, 387};
  kernel_costs rows{1510, 0, 77, 168};
  double varying_issue = 7.5;    ///< more for a vector where an input varies
  double varying_latency = 578;  ///< the same
  double fringe_latency = 1930;
  double sm_port = 67.7;  ///< the most that one SM moves

  double sm_rate = 28.5;       ///< an SM's share of the memory's bandwidth
  double l2_share = 0.21;      ///< of the L2, that keeps what is read again
  double l2_hit = 0.08;        ///< the price of a byte from there
  double l2_hit_fringe = 1.9;  ///< more where there are edges, which forbid evicting the rest
  double fringe_bytes = 52;

  // Shares of the bandwidth that are lost.
  double narrow_run = 34.7;  ///< runs this long lose half
  double split_run = 74;     ///< so do these, if they share sectors
  double few_lanes = 1.29;   ///< divided by the lanes of a row
  double crowding = 0.156;   ///< crosswise, with all the warps that an SM holds
  double lonely = 0.168;     ///< lengthwise, over many rounds, divided by the blocks of an SM
  double lockstep = 0.058;   ///< a cooperative grid, over many rounds
  double small_l1 = 0.48;    ///< inputs that vary, with shared memory full
  double imbalance = 0.187;  ///< for each round's worth of idle places

  double fold_merge = 134;  ///< for each column of a thread
  double cluster = 200, cluster_block = 37.5;
  double grid = 509, grid_block = 5.8, second_exchange = 550;
  double letter = 162;

  double first_wait = 4.15;  ///< what a wait costs in idle memory, as a multiple
  double later_wait_grid = 3.05, later_wait = 2.42;
  double ramp = 0.128;          ///< the same for a block's own time
  double last_round = 0.674;    ///< how much of its idle part a partial round of independent teams takes
  double cluster_places = 0.9;  ///< clusters of more than two leave some SMs unused

  double two_pass_rate = 21;  ///< as `sm_rate`
  double two_pass_launches = 13'000;
};

double estimated_time(const table_sizes& sizes, const team_limits& limits, const arrangement& one,
                      const normalize_costs& costs);

/// The time of a reduction and then a map.
double estimated_two_pass_time(const table_sizes& sizes, const team_limits& limits, const normalize_costs& costs);

}  // namespace weft::detail
