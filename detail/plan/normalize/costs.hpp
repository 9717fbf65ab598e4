// Estimates the time of a normalize, to choose the width of its slabs and the size of its teams.
#pragma once

#include <limits>

#include "teams.hpp"

namespace weft::detail {

/// A model in bytes and nanoseconds. Only the ranking of plans depends on it, and a term may stand in for more than its
/// name says. `./run fit` reads and rewrites the values, so each is a double on a line of its own.
struct normalize_costs {
  // An SM's own work. A batch has a latency, for both passes together.
  double crosswise_batch = 678;
  double lengthwise_batch = 674;
  double varying_latency = 654;   ///< more for each vector, where an input varies
  double crosswise_issue = 4.71;  ///< for each warp, to sum and apply a 16-bit vector
  double crosswise_fixed = 596;   ///< for each warp, all else that it does in a slab
  double lengthwise_fixed = 109;  ///< the same
  double sm_port = 54.8;          ///< the most bytes that one SM moves in a nanosecond
  double choice_work = 0.179;     ///< the share that is added for each pass with a `choose`
  double totals_work = 0.417;     ///< and for totals

  // Memory.
  double memory_rate = 0.996;  ///< as a share of its peak
  double l2_share = 0.245;     ///< of the L2, that keeps what is read again
  double l2_hit = 0.453;       ///< the price of a byte from there
  double fringe_bytes = 37.5;  ///< the price of an element of a fringe

  // Shares of the bandwidth that are lost.
  double narrow_run = 38;           ///< runs this long lose half
  double split_run = 149;           ///< so do these, if they share sectors
  double few_lanes = 3.07;          ///< divided by the lanes of a row
  double crowding = 0.186;          ///< crosswise, with all the warps that an SM holds
  double lonely = 0.342;            ///< lengthwise, over many rounds, divided by the blocks of an SM
  double lonely_crosswise = 0.518;  ///< the same, where nothing is prefetched

  // The wait from a block's last load of a slab to its coefficients.
  double lengthwise_merge = 2010;
  double fold_merge = 449;  ///< for each column that a thread merges
  double cluster = 560;
  double grid = 1020;
  double grid_block = 14.7;
  double second_exchange = 900;
  double letter = 2000;  ///< for each state that a thread reads from another block

  // What that wait costs in idle memory, as a multiple: in the first round, and in later ones.
  double first_wait = 1.23;
  double later_wait_grid = 1.02;
  double later_wait_prefetching = 1.38;  ///< a crosswise grid's
  double later_wait_cluster = 0.766;
  double later_wait = 0.128;

  double last_round = 1.13;       ///< how much of its idle part a partial round of independent teams takes
  double cluster_places = 0.886;  ///< the share of the SMs that clusters of more than two blocks can use

  // What nothing overlaps.
  double seats = 786;         ///< to free a grid's
  double first_round = 76.6;  ///< lengthwise, for each vector of a thread

  double two_pass_rate = 0.736;  ///< as `memory_rate`
  double two_pass_launches = 8260;
};

struct estimated_times {
  double whole;
  /// For a grid, what it would take if it read nothing again and its SMs kept up. Larger teams can save no more than
  /// that, and they wait more often.
  double ideal;
};

/// A time that is sure to reach `to_beat` may be too low, but not below that.
estimated_times estimated_time(const table_sizes& sizes, const team_limits& limits, const arrangement& one,
                               const normalize_costs& costs, double to_beat = std::numeric_limits<double>::infinity());

/// No team of such blocks has a lower estimate for such slabs.
double least_time(const table_sizes& sizes, const team_limits& limits, const arrangement& slabs,
                  const normalize_costs& costs);

/// The time of a reduction and then a map.
double estimated_two_pass_time(const table_sizes& sizes, const team_limits& limits, const normalize_costs& costs);

}  // namespace weft::detail
