// Estimates the time of a normalize, to choose the width of its slabs and the size of its teams.
#pragma once

#include "teams.hpp"

namespace weft::detail {

/// A model in bytes and nanoseconds. Only the ranking of plans depends on it, and a term may stand in for more than its
/// name says. `./run fit` reads and rewrites the values, so each is a double on a line of its own.
struct normalize_costs {
  // An SM's own work. A batch has a latency, for both passes together.
  double crosswise_batch = 626;
  double lengthwise_batch = 1180;
  double varying_latency = 934;   ///< more for each vector, where an input varies
  double crosswise_issue = 10.5;  ///< for each warp, to sum and apply a 16-bit vector
  double crosswise_fixed = 591;   ///< for each warp, all else that it does in a slab
  double lengthwise_fixed = 136;  ///< the same
  double sm_port = 59.2;          ///< the most bytes that one SM moves in a nanosecond
  double choice_work = 0.134;    ///< the share that is added for each pass with a `choose`
  double totals_work = 0.447;     ///< and for totals

  // Memory.
  double memory_rate = 0.979;  ///< as a share of its peak
  double l2_share = 0.204;     ///< of the L2, that keeps what is read again
  double l2_hit = 0.528;       ///< the price of a byte from there
  double fringe_bytes = 81.3;  ///< the price of an element of a fringe

  // Shares of the bandwidth that are lost.
  double narrow_run = 36.2;  ///< runs this long lose half
  double split_run = 109;    ///< so do these, if they share sectors
  double few_lanes = 1.97;   ///< divided by the lanes of a row
  double crowding = 0.162;   ///< crosswise, with all the warps that an SM holds
  double lonely = 0.154;     ///< lengthwise, over many rounds, divided by the blocks of an SM

  // The wait from a block's last load of a slab to its coefficients.
  double lengthwise_merge = 1090;
  double fold_merge = 541;  ///< for each column that a thread merges
  double cluster = 391;
  double grid = 552;
  double grid_block = 5.63;
  double second_exchange = 877;
  double letter = 679;  ///< for each state that a thread reads from another block

  // What that wait costs in idle memory, as a multiple: in the first round, and in later ones.
  double first_wait = 2.96;
  double later_wait_grid = 1.72;
  double later_wait_prefetching = 2.25;  ///< a crosswise grid's
  double later_wait = 0.903;

  double last_round = 0.888;      ///< how much of its idle part a partial round of independent teams takes
  double cluster_places = 0.886;  ///< the share of the SMs that clusters of more than two blocks can use

  double seats = 604;  ///< to free a grid's

  double two_pass_rate = 0.617;  ///< as `memory_rate`
  double two_pass_launches = 8290;
};

double estimated_time(const table_sizes& sizes, const team_limits& limits, const arrangement& one,
                      const normalize_costs& costs);

/// The time of a reduction and then a map.
double estimated_two_pass_time(const table_sizes& sizes, const team_limits& limits, const normalize_costs& costs);

}  // namespace weft::detail
