// Estimates the time of a normalize in boxes, to choose their size and their teams, or to do without them.
#pragma once

#include <cstdint>

#include "override.hpp"

namespace weft::detail {

/// What the estimates need to know of a call and of the GPU.
struct box_call {
  std::int64_t size = 0;   ///< the elements of the op
  std::int64_t count = 0;  ///< and of a group
  std::int64_t views = 0;
  std::int64_t bytes = 0;         ///< of all views
  std::int64_t summed_bytes = 0;  ///< of those that two passes read twice
  std::int64_t choices = 0;
  bool has_totals = false;
  bool layouts_agree = false;  ///< the views have the same fastest axis
  bool has_vectors = false;    ///< and whole aligned vectors along it
  bool crosswise = false;
  std::int64_t slab_time = 0;  ///< the estimate for slabs, or 0 if two passes are the only other way
  std::int64_t multiprocessors = 0;
  std::int64_t bytes_per_ns = 0;
};

/// One way to run a call.
struct box_option {
  box_call call;
  std::int64_t groups = 0;  ///< of a box
  std::int64_t team = 1;
  std::int64_t threads = 0;
  std::int64_t blocks = 0;
  std::int64_t resident = 0;    ///< blocks that the GPU holds at once
  std::int64_t cell_bytes = 0;  ///< of all blocks
  // The rest are of one block's part of a box.
  std::int64_t elements = 0;
  std::int64_t read_runs = 0;
  std::int64_t written_runs = 0;
  std::int64_t split_runs = 0;    ///< those of the written ones that share sectors
  std::int64_t pieces = 0;        ///< that are copied
  std::int64_t single_loads = 0;  ///< those of them that threads wait for one batch at a time
  std::int64_t items = 0;         ///< of both walks
};

using box_override = option_override<box_option>;

/// A model in bytes and nanoseconds, of the same kind as `normalize_costs`.
struct box_costs {
  // An SM's time in issuing the instructions of a block.
  double element = 0.114;
  double view_element = 0.0314;   ///< for each view of an element
  double total_element = 0.0239;  ///< more with totals
  double piece = 0.117;           ///< that is copied
  double item = 0.217;
  double thread = 5.5;

  // Memory.
  double memory_rate = 0.482;  ///< as a share of its peak
  double read_run = 11.8;      ///< these three are what the start of a run costs
  double written_run = 11.9;
  double split_run = 48.7;
  double cell = 2.87;  ///< the price of a byte of the cells

  // What a block waits for, besides its own instructions.
  double latency = 4290;
  double cluster = 1720;
  double single_load = 111;  ///< for each that a thread has
  double step = 24.3;        ///< for each element that a thread has
  double sm_port = 111;      ///< the most bytes that one SM moves in a nanosecond

  // What nothing overlaps.
  double launch = 703;
  double merging = 2850;

  // Without boxes. Slabs have a model of their own, which these two bring to the same scale.
  double slab_share = 1.22;
  double slab_launch = 104;
  double two_pass_launches = 8390;
  double two_pass_merging = 7240;  ///< more with totals
  double two_pass_rate = 0.535;    ///< as `memory_rate`
  double tiled_element = 0.103;    ///< an SM's time for an element, where there are no whole vectors
  double tiled_total = 0.107;      ///< more with totals
  double two_layouts = 0.107;      ///< more where they disagree
};

double estimated_time(const box_option& one, const box_costs& costs);

/// The time of slabs or of two passes.
double estimated_time_without_boxes(const box_call& call, const box_costs& costs);

}  // namespace weft::detail
