#include "teams.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

#include "../../support/short_list.hpp"
#include "team_layout.hpp"

namespace weft::detail {
namespace {

class search {
 public:
  search(const table_sizes& sizes, const team_limits& limits, const arrangement_taker& promises,
         const arrangement_taker& take)
      : sizes_(sizes),
        limits_(limits),
        promises_(promises),
        take_(take),
        depth_(tuning::resident_depth(limits.kernels.views)),
        threads_per_sm_(sizes.crosswise ? tuning::heavy_resident_threads : limits.kernels.lengthwise_threads) {}

  void run() {
    for (int threads = tuning::least_resident_block; threads <= tuning::heavy_resident_threads; threads *= 2) {
      sizes_.crosswise ? try_columns(threads) : try_rows(threads);
    }
  }

 private:
  void try_rows(int threads) {
    const int few = floor_power(std::min<std::int64_t>(sizes_.steps / tuning::lengthwise_vectors, tuning::warp));
    for (int lanes = std::max(few, std::min(2, floor_power(sizes_.steps))); lanes <= threads; lanes *= 2) {
      try_slabs(threads, threads / lanes, lanes);
      if (lanes >= sizes_.steps) break;
    }
  }

  void try_columns(int threads) {
    const std::int64_t width = limits_.kernels.width;
    const std::int64_t least = std::lcm(sizes_.fold * sizes_.cycle, width) / width;
    const std::int64_t all = sizes_.columns / width;
    short_list<int, std::bit_width(unsigned{tuning::heavy_resident_threads}) + 1> widths;
    for (std::int64_t wanted = least; wanted < 2 * all; wanted *= 2) {
      const std::int64_t slots = ceil_div(ceil_div(all, ceil_div(all, wanted)), least) * least;
      if (slots > threads || slots * width / sizes_.fold > threads) break;
      if (slots == 1 && all > 1) continue;  // It would read half of each sector.
      widths.push_back(static_cast<int>(slots));
    }
    // Wide slabs waste the least, so they come first and rule narrow ones out.
    for (const int slots : widths | std::views::reverse) try_slabs(threads, slots, threads / slots);
  }

  void try_slabs(int threads, int slots, int lanes) {
    const int columns = slots * (sizes_.crosswise ? limits_.kernels.width : 1);
    arrangement one{.threads = threads,
                    .slots = slots,
                    .lanes = lanes,
                    .slab_groups = columns / static_cast<int>(sizes_.fold),
                    .slabs = parts_of(sizes_.columns, columns)};
    if (!promises_(one)) return;
    try_independent(one);
    // Rows that share a block share its loads of the weights.
    if (!sizes_.crosswise && slots > 1 && (!sizes_.varies || lanes <= tuning::warp)) return;
    const int largest = parts_of(sizes_.steps, lanes);
    one.joined_by = teamwork::cluster;
    for (const int team : tuning::cluster_sizes) {
      one.team = team;
      if (limits_.has_clusters && team <= largest && team <= limits_.blocks) try_independent(one);
    }
    one.joined_by = teamwork::grid;
    for (one.blocks_per_sm = 1; limits_.has_grids && one.blocks_per_sm * threads <= threads_per_sm_;
         one.blocks_per_sm *= 2)
      try_grids(one, largest);
  }

  /// The GPU starts these teams as places fall free, so each takes one slab. Blocks that keep less may share an SM.
  void try_independent(arrangement one) {
    one.teams = static_cast<int>(std::min<std::int64_t>(one.slabs, limits_.blocks / one.team));
    if (!share_out(one)) return;
    const int other_bytes = other_bytes_of(sizes_, limits_.kernels, one);
    const int most = threads_per_sm_ / one.threads;
    for (one.blocks_per_sm = most; one.blocks_per_sm > 0; --one.blocks_per_sm) {
      if (!fit(one, other_bytes)) continue;
      const bool keeps_all = one.kept == one.batches;
      if (keeps_all || std::has_single_bit(static_cast<unsigned>(one.blocks_per_sm))) offer(one);
      if (keeps_all) return;
    }
  }

  /// These teams fill the GPU once. Each number of teams that gives another number of rounds is tried.
  void try_grids(arrangement one, int largest) {
    const int places = static_cast<int>(
        std::min<std::int64_t>(std::int64_t{limits_.multiprocessors} * one.blocks_per_sm, limits_.blocks));
    for (int teams = std::min(one.slabs, places / 2); teams > 0;
         teams = std::min(one.teams - 1, places / (one.team + 1))) {
      one.teams = parts_of(one.slabs, parts_of(one.slabs, teams));
      one.team = places / one.teams;
      if (one.team > largest) return;
      if (share_out(one) && fit(one, other_bytes_of(sizes_, limits_.kernels, one)) && !offer(one)) return;
    }
  }

  /// Finds a thread's part of a slab, and returns whether it may take that much.
  bool share_out(arrangement& one) const {
    const int stride = stride_of(sizes_, one);
    if (stride == 0) return false;
    one.vectors = parts_of(sizes_.steps / sizes_.stretches(), stride);
    if (sizes_.crosswise && limits_.kernels.cell_bytes > 0 && one.vectors > tuning::max_steps_with_totals) return false;
    one.batches = parts_of(one.vectors, depth_);
    return one.batches <= (sizes_.crosswise ? tuning::resident_batches_per_merge : 1) * tuning::max_resident_merges;
  }

  /// Finds how much of that stays in shared memory beside `other_bytes`, and returns whether that is enough.
  bool fit(arrangement& one, int other_bytes) const {
    const resident_kernels& kernels = limits_.kernels;
    const int room = std::min(limits_.shared_bytes_per_sm / one.blocks_per_sm - tuning::reserved_shared_bytes,
                              limits_.shared_bytes_per_block);
    const int spare = room - other_bytes;
    const int rows = spare / (one.threads * tuning::vector_bytes);
    one.kept = one.vectors * kernels.views <= rows ? one.batches : rows / (depth_ * kernels.views);
    return (one.kept == one.batches || one.kept > tuning::resident_ahead) &&
           vector_bytes_of(sizes_, kernels, one) <= spare;
  }

  bool offer(arrangement one) {
    if (sizes_.crosswise && limits_.kernels.has_attic && one.blocks_per_sm * one.threads <= tuning::attic_threads)
      one.in_attic = std::min(one.batches - one.kept, tuning::attic_batches(limits_.kernels.views));
    return take_(one);
  }

  const table_sizes& sizes_;
  const team_limits& limits_;
  const arrangement_taker& promises_;
  const arrangement_taker& take_;
  int depth_;
  int threads_per_sm_;
};

}  // namespace

team_limits team_limits_of(const resident_kernels& kernels, const device_facts& device, bool independent_blocks) {
  return {.kernels = kernels,
          .multiprocessors = device.multiprocessors,
          .shared_bytes_per_sm = device.shared_bytes_per_sm,
          .shared_bytes_per_block = device.shared_bytes_per_block,
          .l2_bytes = device.l2_bytes,
          .bytes_per_ns = device.bytes_per_ns,
          .blocks = device.grid.x,
          .has_clusters = !independent_blocks && kernels.architecture >= 90,
          .has_grids = !independent_blocks};
}

void offer_arrangements(const table_sizes& sizes, const team_limits& limits, const arrangement_taker& promises,
                        const arrangement_taker& take) {
  search(sizes, limits, promises, take).run();
}

}  // namespace weft::detail
