// Estimates the time of a normalize, to choose the width of its slabs and the size of its teams.
#pragma once

#include "teams.hpp"

namespace weft::detail {

/// A model in bytes and nanoseconds. Only the ranking of plans depends on it, and a term may stand in for more than its
/// name says. `./run fit` reads and rewrites the values, so each is a double on a line of its own.
struct normalize_costs {
  // An SM's own work. A batch has a latency, for both passes together.
  double crosswise_batch = 695;
  double lengthwise_batch = 1330;
  double varying_latency = 1130;  ///< more for each vector, where an input varies
  double crosswise_issue = 13.7;  ///< for each warp, to sum and apply a 16-bit vector
  double crosswise_fixed = 535;   ///< for each warp, all else that it does in a slab
  double sm_port = 37.8;          ///< the most bytes that one SM moves in a nanosecond
  double choice_work = 0.05;      ///< the share that is added for each pass with a `choose`
  double totals_work = 0.5;       ///< and for totals

  // Memory.
  double sm_rate = 27.7;       ///< an SM's share of its bandwidth
  double l2_share = 0.176;     ///< of the L2, that keeps what is read again
  double l2_hit = 0.146;       ///< the price of a byte from there
  double fringe_bytes = 60.5;  ///< the price of an element of a fringe

  // Shares of the bandwidth that are lost.
  double narrow_run = 37.1;  ///< runs this long lose half
  double split_run = 57.5;   ///< so do these, if they share sectors
  double few_lanes = 1.95;   ///< divided by the lanes of a row
  double crowding = 0.206;   ///< crosswise, with all the warps that an SM holds
  double lonely = 0.116;     ///< lengthwise, over many rounds, divided by the blocks of an SM

  // The wait from a block's last load of a slab to its coefficients.
  double lengthwise_merge = 525;
  double fold_merge = 191;  ///< for each column that a thread merges
  double cluster = 186;
  double cluster_block = 29;
  double grid = 377;
  double grid_block = 4.6;
  double second_exchange = 496;
  double letter = 379;  ///< for each state that a thread reads from another block

  // What that wait costs in idle memory, as a multiple: in the first round, and in later ones.
  double first_wait = 5.81;
  double later_wait_grid = 3.56;
  double later_wait_prefetching = 2;  ///< a crosswise grid's
  double later_wait = 1.67;

  double last_round = 0.925;      ///< how much of its idle part a partial round of independent teams takes
  double cluster_places = 0.929;  ///< the share of the SMs that clusters of more than two blocks can use

  double seats = 500;  ///< to free a grid's

  double two_pass_rate = 22.2;  ///< as `sm_rate`
  double two_pass_launches = 9440;
};

double estimated_time(const table_sizes& sizes, const team_limits& limits, const arrangement& one,
                      const normalize_costs& costs);

/// The time of a reduction and then a map.
double estimated_two_pass_time(const table_sizes& sizes, const team_limits& limits, const normalize_costs& costs);

}  // namespace weft::detail
