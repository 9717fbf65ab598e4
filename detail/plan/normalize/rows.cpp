// Plans a normalize whose groups are each one row.
#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "../reduce/splits.hpp"
#include "../table.hpp"
#include "plan.hpp"
#include "team_layout.hpp"

namespace weft::detail {
namespace {

/// The lanes for at least `count` vectors: a power of two, or whole warps.
int lanes_on(std::int64_t count) {
  if (count > tuning::warp) return parts_of(count, tuning::warp) * tuning::warp;
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

/// The table of a call, and how its operands lie along the rows.
class row_layouts {
 public:
  row_layouts(const problem& work, const normalize_counts& counts, const rows_kernels& kernels)
      : work_(work),
        counts_(counts),
        kernels_(kernels),
        totals_(work, counts, kernels.cell_bytes),
        shape_(table_of(work, summed_lead(work, counts))) {}

  [[nodiscard]] bool suit() const {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max() / 2;
    if (shape_.crosswise || shape_.steps.size() != 1 || shape_.columns.size() > 3 || rows() > most) return false;
    if (!totals_.agree()) return false;
    // A total that is the same along a row needs one state in a thread, which the general kernel gives it.
    if (totals_.exist() && !totals_.vary_along(shape_.steps[0])) return false;
    const std::int64_t length = shape_.steps[0].extent;
    if (kernels_.ragged ? length < std::int64_t{2} * kernels_.width : length % kernels_.width != 0) return false;
    return std::ranges::all_of(elements(), [&](const operand& one) {
      if (map_of(shape_.steps, one).step > most) return false;
      if (!one.in_memory() || access_to(one) == access::vector) return true;
      return !one.written && (kernels_.ragged || access_to(one) == access::splat);
    });
  }

 protected:
  [[nodiscard]] operand_span elements() const {
    return work_.operands.subspan(counts_.per_group(), counts_.per_element());
  }
  [[nodiscard]] std::int64_t rows() const { return shape_.columns.elements(); }

  [[nodiscard]] access access_to(const operand& one) const {
    if (!kernels_.ragged) return access_in(shape_, one, kernels_.width, address_of(one));
    if (shape_.steps[0].stride(one) == 0) return access::splat;
    return one.kind == operand_kind::tensor && keeps_phase(one) ? access::vector : access::gather;
  }

  const problem& work_;
  const normalize_counts& counts_;
  const rows_kernels& kernels_;
  normalize_totals totals_;
  table shape_;

 private:
  /// Whether it has an aligned vector wherever the first output has.
  [[nodiscard]] bool keeps_phase(const operand& one) const {
    const operand& lead = elements()[0];
    const auto phase_of = [](const operand& of) { return static_cast<std::int64_t>(address_of(of)) / of.element_size; };
    return shape_.steps[0].stride(one) == 1 && static_cast<std::int64_t>(address_of(one)) % one.element_size == 0 &&
           (phase_of(one) - phase_of(lead)) % kernels_.width == 0 &&
           std::ranges::all_of(shape_.columns, [&](const loop_axis& axis) {
             return (axis.stride(one) - axis.stride(lead)) % kernels_.width == 0;
           });
  }
};

class row_planner : row_layouts {
 public:
  row_planner(const problem& work, const normalize_counts& counts, const rows_kernels& kernels,
              const device_facts& device)
      : row_layouts(work, counts, kernels), device_(device), in_segments_(kernels.ragged || kernels.cell_bytes > 0) {}

  std::optional<planned_rows> plan(const cluster_counter& clusters_at_once) && {
    if (!suit()) return {};
    plan_.length = static_cast<unsigned>(shape_.steps[0].extent);
    if (!share_out_a_row()) return {};
    if (in_segments_ && !share_out_segments(clusters_at_once)) return {};
    const std::int64_t teams = in_segments_ ? rows() / plan_.segment * plan_.parts : ceil_div(rows(), plan_.slots);
    if (teams > device_.grid.x >> plan_.team_bits) return {};
    plan_.rows = short_space_of(shape_.columns);
    plan_.keeps_cells = totals_.exist();

    planned_rows result{plan_, launch_of(teams), {}, {}, kernels_.ragged};
    for (const operand& one : work_.operands.first(counts_.per_group() + counts_.per_element())) {
      const stride_map across = map_of(shape_.columns, one);
      // What does not move through ragged rows stays in registers.
      const bool is_gathered = kernels_.ragged && access_to(one) == access::vector && across.step == 0;
      result.operands.push_back({address_of(one),
                                 {across.step, across.jumps[0], across.jumps[1]},
                                 static_cast<unsigned>(map_of(shape_.steps, one).step),
                                 is_gathered ? access::gather : access_to(one),
                                 across.step != 0});
    }
    if (!totals_.exist()) return result;
    if (!totals_.afford(cells())) return {};
    result.merging = totals_.merging(cells(), device_);
    return result;
  }

 private:
  [[nodiscard]] std::int64_t vectors() const { return shape_.steps[0].extent / kernels_.width; }

  /// As few threads as hold a row. If that leaves the GPU short of work, more, each with fewer vectors.
  bool share_out_a_row() {
    std::int64_t threads = ceil_div(vectors(), kernels_.vectors);
    const std::int64_t to_fill = std::int64_t{device_.multiprocessors} * tuning::max_row_threads;
    while (2 * threads <= vectors() && 2 * threads * rows() <= to_fill) threads *= 2;
    threads = std::max(threads, std::min<std::int64_t>(floor_power(vectors()), tuning::least_row_lanes));

    if (kernels_.ragged) threads = std::max<std::int64_t>(threads, kernels_.width);  // One for each of the fringe.
    const int most_team = kernels_.architecture >= 90 && !kernels_.ragged ? tuning::portable_cluster : 1;
    if (vectors() > std::int64_t{most_team} * tuning::max_row_threads * kernels_.vectors) return false;
    // Small blocks take turns at memory better. With totals, each further team would leave a row of cells.
    const bool fills_an_sm =
        !in_segments_ && 2 * kernels_.registers * tuning::max_row_threads > device_.registers_per_sm;
    const std::int64_t least_team = ceil_div(threads, tuning::max_row_threads / (fills_an_sm ? 2 : 1));
    const bool spreads = least_team > 1 && kernels_.cell_bytes == 0;
    const int team = spreads ? most_team : lanes_on(std::min<std::int64_t>(least_team, most_team));
    const int lanes = std::min(lanes_on(ceil_div(threads, team)), tuning::max_row_threads);
    plan_.lanes = small_divisor_of(lanes);
    plan_.lanes_in_warp = std::min(lanes, tuning::warp);
    plan_.team_bits = std::countr_zero(static_cast<unsigned>(team));
    plan_.mergers = lanes_on(std::min(parts_of(lanes, tuning::warp) * team, tuning::warp));
    plan_.slots = team > 1 ? 1 : std::max(tuning::least_resident_block / lanes, 1);
    plan_.places = static_cast<unsigned>(std::max(lanes / tuning::warp * team, tuning::max_row_warps));
    const int place_bytes = state_words(kernels_.state_bytes) * int{sizeof(std::uint32_t)};
    plan_.ring_offset = static_cast<unsigned>(
        parts_of(row_barrier_bytes + std::int64_t{2} * plan_.places * place_bytes, tuning::line_bytes) *
        tuning::line_bytes);
    plan_.sums_offset = plan_.ring_offset;
    return true;
  }

  /// Few large blocks, which all run at once, leave the fewest cells.
  bool share_out_segments(const cluster_counter& clusters_at_once) {
    const auto length_as_segment = [&](const loop_axis& axis) {
      const auto has_moving_vectors = [&](const operand& one) {
        const bool is_held =
            one.kind == operand_kind::tensor ? access_to(one) == access::gather : access_to(one) != access::splat;
        return one.in_memory() && is_held && axis.stride(one) != 0;
      };
      return totals_.vary_along(axis) || std::ranges::any_of(elements(), has_moving_vectors) ? 0 : axis.extent;
    };
    auto* const longest = std::ranges::max_element(shape_.columns, {}, length_as_segment);
    if (longest != shape_.columns.end() && length_as_segment(*longest) > 0) {
      std::rotate(shape_.columns.begin(), longest, longest + 1);
      plan_.segment = static_cast<int>(shape_.columns[0].extent);
    }
    if (kernels_.ragged) {
      if (plan_.segment < std::min(rows(), tuning::least_ragged_segment)) return false;
      if (!shape_.columns.empty()) plan_.row_phase = static_cast<unsigned>(shape_.columns[0].stride(elements()[0]));
    }
    const std::int64_t segments = rows() / plan_.segment;
    const int least_slots = parts_of(tuning::warp, plan_.lanes.value);
    const std::int64_t rows_per_sm = ceil_div(rows() << plan_.team_bits, device_.multiprocessors);
    const std::int64_t wanted =
        plan_.team_bits > 0
            ? 1
            : std::min<std::int64_t>({tuning::max_row_threads / plan_.lanes.value, plan_.segment, rows_per_sm});
    plan_.slots = parts_of(std::max<std::int64_t>(wanted, 1), least_slots) * least_slots;
    while (!lay_out_shared(1)) {
      if (plan_.slots == least_slots) return false;
      plan_.slots = parts_of(plan_.slots / 2, least_slots) * least_slots;
    }

    const std::int64_t resident = blocks_at_once();
    // With few turns, later rows would only hold up the first.
    const std::int64_t in_flight = ceil_div(rows_to_keep_memory_busy(), resident);
    int stages = std::min(
        {parts_of(in_flight, plan_.slots), parts_of(rows_per_sm, std::int64_t{2} * plan_.slots), tuning::max_stages});
    // Whole stages can hold nearly twice that, and fewer slots come closer.
    plan_.slots = std::min(plan_.slots, parts_of(in_flight, std::int64_t{stages} * least_slots) * least_slots);
    while (!lay_out_shared(stages) || blocks_at_once() < resident) --stages;

    const std::int64_t teams =
        plan_.team_bits == 0 ? resident
                             : std::min<std::int64_t>(clusters_at_once(launch_of(1)), resident >> plan_.team_bits);
    if (teams == 0) return false;
    const std::int64_t turns = ceil_div(plan_.segment, plan_.slots);
    const std::int64_t parts =
        std::min(splits_to_fill(segments, teams, turns), (device_.grid.x >> plan_.team_bits) / segments);
    plan_.parts = static_cast<int>(
        std::max(parts, ceil_div(turns, std::int64_t{tuning::rows_per_merge} * tuning::max_resident_merges)));
    if (kernels_.ragged && plan_.parts < turns) {  // A thread's next row must have the phase of its last.
      const int turn_phase = static_cast<int>(plan_.row_phase % tuning::vector_bytes) * plan_.slots;
      const std::int64_t period = kernels_.width / std::gcd(kernels_.width, turn_phase);
      plan_.parts = static_cast<int>(std::min(std::max<std::int64_t>(plan_.parts / period, 1) * period, turns));
    }
    plan_.by_parts = short_divisor(divisor_of(plan_.parts));
    return true;
  }

  [[nodiscard]] std::int64_t blocks_at_once() const {
    return resident_blocks(device_, threads(), kernels_.registers, launch_of(1).shared_bytes,
                           std::max(tuning::max_row_threads / threads(), 1));
  }

  /// In a team, each block's part of a row counts as one.
  [[nodiscard]] std::int64_t rows_to_keep_memory_busy() const {
    const std::int64_t views = std::ranges::count_if(elements(), [&](const operand& one) {
      return one.kind == operand_kind::tensor && !one.written && map_of(shape_.columns, one).step != 0;
    });
    const std::int64_t row_bytes =
        ceil_div(vectors(), 1 << plan_.team_bits) * std::max<std::int64_t>(views, 1) * tuning::vector_bytes;
    const auto wanted = static_cast<std::int64_t>(device_.bytes_per_ns * tuning::ring_nanoseconds);
    return std::max<std::int64_t>(ceil_div(wanted, row_bytes), 1);
  }

  bool lay_out_shared(int stages) {
    plan_.stages = stages;
    plan_.sums_pitch = static_cast<unsigned>(
        threads() + std::max(tuning::line_bytes / std::max(kernels_.cell_bytes, 1) / kernels_.width, 1));
    plan_.sums_offset =
        plan_.ring_offset + static_cast<unsigned>(threads() * stages * kernels_.views *
                                                  (kernels_.vectors + int{kernels_.ragged}) * tuning::vector_bytes);
    return std::cmp_less_equal(launch_of(1).shared_bytes, device_.shared_bytes_per_block);
  }

  [[nodiscard]] int threads() const { return plan_.slots * plan_.lanes.value; }

  [[nodiscard]] team_launch launch_of(std::int64_t teams) const {
    const int states = kernels_.vectors * kernels_.width + (kernels_.ragged ? fringe_places : 0);
    const auto sums = plan_.sums_pitch * static_cast<unsigned>(states * kernels_.cell_bytes);
    return {{dim3(static_cast<unsigned>(teams << plan_.team_bits)), dim3(static_cast<unsigned>(threads()))},
            plan_.sums_offset + sums,
            1 << plan_.team_bits};
  }

  [[nodiscard]] axis_list cells() const {
    axis_list axes;
    axes.push_back(shape_.steps[0]);
    axes.push_back(normalize_totals::parts(plan_.parts));
    for (std::size_t d = plan_.segment > 1 ? 1 : 0; d < shape_.columns.size(); ++d) axes.push_back(shape_.columns[d]);
    return axes;
  }

  const device_facts& device_;
  bool in_segments_;
  rows_plan plan_;
};

}  // namespace

bool has_rows(const problem& work, const normalize_counts& counts, const rows_kernels& kernels) {
  return row_layouts(work, counts, kernels).suit();
}

std::optional<planned_rows> plan_rows(const problem& work, const normalize_counts& counts, const rows_kernels& kernels,
                                      const device_facts& device, const cluster_counter& clusters_at_once) {
  if (product(work.shape) == 0) return {};
  return row_planner(work, counts, kernels, device).plan(clusters_at_once);
}

}  // namespace weft::detail
