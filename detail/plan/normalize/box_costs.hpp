// Estimates the time of a normalize in boxes, to choose their size and their teams, or to do without them.
#pragma once

#include <cstdint>

#include "override.hpp"

namespace weft::detail {

/// What the estimates need to know of a call and of the GPU.
struct box_call {
  std::int64_t size = 0;  ///< the elements of the op
  std::int64_t views = 0;
  std::int64_t bytes = 0;         ///< of all views
  std::int64_t summed_bytes = 0;  ///< of those that two passes read twice
  bool has_totals = false;
  bool layouts_agree = false;  ///< the views have the same fastest axis
  bool has_vectors = false;    ///< and whole aligned vectors along it
  std::int64_t slab_time = 0;  ///< the estimate for slabs, or 0 if two passes are the only other way
  std::int64_t multiprocessors = 0;
  std::int64_t bytes_per_ns = 0;
};

/// One way to run a call.
struct box_option {
  box_call call;
  std::int64_t team = 1;
  std::int64_t threads = 0;
  std::int64_t blocks = 0;
  std::int64_t resident = 0;  ///< blocks that the GPU holds at once
  // The rest are of one block's part of a box.
  std::int64_t elements = 0;
  std::int64_t written_runs = 0;
  std::int64_t split_runs = 0;    ///< those of the written ones that share sectors
  std::int64_t single_loads = 0;  ///< of elements, which threads wait for one batch at a time
};

using box_override = option_override<box_option>;

/// A model in bytes and nanoseconds, of the same kind as `normalize_costs`. `./run fit --boxes` rewrites the values.
struct box_costs {
  // An SM's time in issuing the instructions of a block.
  double view_element = 0.0383;  ///< for each view of an element
  double thread = 5.16;
  double totals_work = 0.773;   ///< the share of that which totals add
  double single_issue = 0.416;  ///< for each single load

  // Memory.
  double memory_rate = 0.78;  ///< as a share of its peak
  double written_run = 13;    ///< these two are what the start of a run costs
  double split_run = 42.3;

  // What a block waits for, besides its own instructions.
  double latency = 2950;
  double cluster = 1310;
  double single_load = 143;  ///< for each that a thread has
  double step = 38.3;        ///< for each element that a thread has
  double sm_port = 43.5;     ///< the most bytes that one SM moves in a nanosecond

  double cluster_places = 0.566;  ///< the share of the places that clusters of more than two blocks can use
  double last_round = 0.589;      ///< the rounds that are lost as the GPU runs empty

  // What nothing overlaps.
  double launch = 2350;
  double merging = 2390;

  // Without boxes. Slabs have a model of their own, which these two bring to the same scale.
  double slab_share = 0.938;
  double slab_launch = 1230;
  double two_pass_launches = 10400;
  double two_pass_merging = 7700;  ///< more with totals
  double two_pass_rate = 0.798;    ///< as `memory_rate`
  double two_pass_total = 0.253;   ///< an SM's time for an element with totals
  double tiled_element = 0.0395;   ///< and for one where there are no whole vectors
  double two_layouts = 0.0387;     ///< more where they disagree
};

double estimated_time(const box_option& one, const box_costs& costs);

/// No option's estimate is less.
double least_time_in_boxes(const box_call& call, const box_costs& costs);

/// The time of slabs or of two passes.
double estimated_time_without_boxes(const box_call& call, const box_costs& costs);

}  // namespace weft::detail
