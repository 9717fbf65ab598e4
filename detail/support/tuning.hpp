// The tuning constants of the compiled layer, each with its reason. None depends on a shape, and changing one rebuilds
// no kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/tuning.hpp>

namespace weft::detail::tuning {

/// A cache line. Runs shorter than this waste DRAM bursts.
inline constexpr int line_bytes = 128;

/// No GPU's memory is slower, whatever it reports.
inline constexpr double least_bytes_per_ns = 50;

// --- tiles

/// Tiles that share an SM, so that some are always loading. A map takes large ones only to lengthen short runs.
inline constexpr int small_tiles_per_sm = 8;
inline constexpr int large_tiles_per_sm = 3;
inline constexpr int reduce_tiles_per_sm = 7;

/// What the GPU keeps of an SM's shared memory for each block.
inline constexpr int reserved_shared_bytes = 1024;

/// Coordinates within a tile stay small enough for `small_divisor`.
inline constexpr std::int64_t max_tile_elements = 32'768;

/// A small tensor is cut finer, so as to reach every SM, but not below this.
inline constexpr std::int64_t min_tile_elements = 1024;

/// Runs of this length move at the speed of memory.
inline constexpr std::int64_t good_run_bytes = 256;

/// A broadcast view of up to this size stays in the first-level cache, so its order does not matter.
inline constexpr double cached_view_bytes = 16 * 1024;

/// What the start of a run costs, in bytes of traffic. The L2 is slow to take a part of a sector.
struct run_costs {
  double aligned, misaligned;
};
inline constexpr run_costs read_costs{48, 96};
inline constexpr run_costs write_costs{64, 512};

/// How much sooner tiles that write parts of one sector should follow each other than tiles that read them.
inline constexpr double split_sector_urgency = 8;

/// Runs of about this length and less cost more than their starts, since memory then opens a page for each.
inline constexpr double short_run_bytes = 64;

/// Once runs cost only this share of the traffic, a map keeps to small tiles, and a reduction's tile takes in more of
/// each group.
inline constexpr double tolerable_map_cost = 0.3;
inline constexpr double tolerable_reduce_cost = 0.1;

/// If each element of a broadcast view serves this many adjacent bytes of output, it is loaded so seldom that the
/// view's own order does not matter.
inline constexpr std::int64_t splat_bytes = 64;

/// A view that is the same for each vector of a batch is loaded once a batch. The first-level cache then makes up for
/// a bad order, if a block comes back to a sector before it has touched this many others.
inline constexpr std::int64_t cached_sectors = 512;

/// Where a run ends in the middle of a line, the rest of that line is still in the L2 this many elements later.
inline constexpr std::int64_t near_elements = 524'288;

/// Instructions to decode one digit of a walk and to take one step, and those that a turn of the banks holds up.
inline constexpr int digit_cost = 14;
inline constexpr int step_cost = 8;
inline constexpr int bank_turn_cost = 3;

/// Below this a map's tensors sit in the cache, and planning tiles would take longer than scattered accesses do.
inline constexpr std::int64_t min_tiled_map_elements = 32'768;

// --- map

/// A thread takes fewer vectors, down to one, until each SM has this many threads.
inline constexpr std::int64_t map_threads_per_sm = 64;

/// Ragged rows with fewer vectors than this have too much fringe, and go through tiles.
inline constexpr std::int64_t least_ragged_vectors = 24;

/// Rows with this many go as ragged ones, if whole vectors would cross them and so have to gather a broadcast operand.
inline constexpr std::int64_t long_row_vectors = 64;

// --- reduce

/// More blocks than these on an SM add partial states, and no bandwidth.
inline constexpr int row_blocks_per_sm = 4;
inline constexpr int column_blocks_per_sm = 2;

/// A tile of the column kernel is at least a cache line wide, and its lanes take this many batches if work allows.
inline constexpr std::int64_t min_column_slots = 8;
inline constexpr std::int64_t batches_per_lane = 4;

/// A wave of blocks that is this full saturates memory, and after this many waves a short last one costs little.
inline constexpr std::int64_t full_wave_percent = 70;
inline constexpr std::int64_t enough_waves = 3;

/// Smaller groups do not pay for the vector kernels' work on each group, or for scattering their results.
inline constexpr std::int64_t min_row_bytes = 32;
inline constexpr std::int64_t min_column_bytes = 128;

/// A split pays for the second kernel once it takes this many batches off each thread.
inline constexpr std::int64_t min_batches_per_split = 2;

/// No thread merges more batches than this in a chain, which bounds the rounding error of a sum.
inline constexpr std::int64_t max_batches_per_split = 512;
inline constexpr std::int64_t max_tiles_per_split = 128;

/// Short runs become columns only if each partial state then stands for this many times its own bytes.
inline constexpr std::int64_t min_bytes_per_folded_state = 24;

// --- normalize

/// Blocks have from this many threads to `heavy_resident_threads`. Neither smaller nor larger ones were faster.
inline constexpr int least_resident_block = 128;

/// Lengthwise, a column gets a thread for this many vectors at least, until it has a warp.
inline constexpr int lengthwise_vectors = 16;

/// The clusters that are tried for a slab. A cluster starts only where enough SMs side by side are free, so larger
/// teams are part of the grid, which costs 0.4% on average. A row has no such teams, and takes clusters up to the
/// second size.
inline constexpr int cluster_sizes[] = {2, 3, 4};
inline constexpr int portable_cluster = 8;

/// How long the first team of a grid waits for a block to start. On an idle GPU all start within half of this.
inline constexpr double first_team_patience_ns = 3500;

/// Any other team's blocks start when an earlier team ends, which is faster than doubling up. It waits for this
/// multiple of the op's time.
inline constexpr double later_team_patience = 2;

/// Patience is counted by an SM's clock, and need not be exact.
inline constexpr double cycles_per_ns = 2;

/// A thread reads letters one after another, so beyond this many a second exchange is faster.
inline constexpr int letters_per_thread = 2;

/// A row has at least this many threads, if it has the vectors, so that a warp's accesses are whole sectors.
inline constexpr int least_row_lanes = 4;

/// A thread gathers its weights for each segment of ragged rows, which fewer rows than this do not pay for.
inline constexpr std::int64_t least_ragged_segment = 16;

/// Rings hold loads for this long at the memory's peak, which is 31 KiB for each SM of an H100. More make it slower.
inline constexpr double ring_nanoseconds = 1250;

/// Cells may take half the bytes of the largest view, but always the first of these and never more than the second.
/// The first covers what the kernel for rows leaves when it fills a large GPU.
inline constexpr double free_cells_bytes = 10e6;
inline constexpr double max_cells_bytes = 30e6;

/// One block merges all the cells of a group, and beyond this many a second pass is faster.
inline constexpr double max_partial_cells = 131'072;

/// Crosswise, a thread adds each step to its totals without a merge, so this bounds their rounding error.
inline constexpr int max_steps_with_totals = 1024;

/// A box has at least this many elements if it can, and a thread this many steps.
inline constexpr std::int64_t least_box_elements = 1024;
inline constexpr std::int64_t least_box_steps = 4;
/// Boxes grow until a size is estimated to take this multiple of the best time so far.
inline constexpr double box_time_to_stop_growing = 1.2;
/// With this many boxes on an SM, some are always loading.
inline constexpr int enough_boxes_per_sm = 4;
/// Blocks go on to further boxes, if the inputs that they can then keep are at least one part in this many of a box.
inline constexpr std::int64_t box_bytes_per_kept_byte = 16;
/// Instructions of a walk over a box: for each operand of an item and of a step, for each byte of a state that is
/// merged, and those that a turn of the banks holds up.
inline constexpr double box_item_cost = 8;
inline constexpr double box_step_cost = 4;
inline constexpr double box_merge_cost = 1.5;
inline constexpr double box_turn_cost = 3;

/// Up to this size, batch norm with given statistics works out a channel's terms for each element, which costs less
/// than a launch of their own.
inline constexpr std::int64_t max_one_launch_elements = 400'000;

// --- host

/// The buffers of all the strips of a loop together stay within the first-level cache.
inline constexpr int host_buffer_bytes = 16 * 1024;

/// The most elements in a strip of a map.
inline constexpr int host_map_strip = 1024;

/// States that a reduction steps side by side: enough for the widest vector registers several times over.
inline constexpr int host_reduce_strip = 64;

/// Steps between merges. Batches then merge pairwise, so that the error grows with log n.
inline constexpr int host_batch = 16;

// --- launches

/// Memory for plans that are remembered: several times what a large network needs.
inline constexpr std::size_t remembered_plan_bytes = std::size_t{4} << 20;

/// Norms from PyTorch whose launches a thread keeps, at a few KiB each: several times what a large network has.
inline constexpr std::size_t remembered_replays = 1024;

/// Kinds of launch whose set-up a thread remembers: several times what a large network has.
inline constexpr unsigned remembered_launches = 127;

/// No kernel is loaded with less free memory than this. The driver takes 2 MiB at a time, and never gives out the
/// last 4.
inline constexpr std::size_t bytes_to_load_a_kernel = std::size_t{8} << 20;

// --- scratch

/// Scratch memory that the pool keeps over a synchronization. Giving it back costs about 100 us a call.
inline constexpr std::uint64_t pool_keeps_bytes = std::uint64_t{64} << 20;

}  // namespace weft::detail::tuning
