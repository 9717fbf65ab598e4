// Plans a normalize that reads memory once: the table, the slabs, the teams, and shared memory.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <weft/engine/normalize_plan.hpp>

#include "table.hpp"
#include "team_costs.hpp"
#include "tile_shape.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t threads = tuning::resident_block;

const operand& lead_of(const problem& work, const normalize_counts& counts) {
  const auto summed = work.operands.subspan(counts.per_group() + counts.outputs, counts.summed);
  return *std::ranges::max_element(summed, {}, [&](const operand& one) { return bytes_of(work, one); });
}

int floor_power(std::int64_t n) {
  return static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(n, 1))));
}

struct folded_table {
  table shape;
  std::int64_t fold = 1;
  std::int64_t cycle = 1;
};

class planner {
 public:
  planner(const problem& work, const normalize_counts& counts, const resident_kernels& kernels,
          const device_facts& device, bool independent_blocks, checks addresses)
      : work_(work),
        counts_(counts),
        kernels_(kernels),
        device_(device),
        addresses_(addresses),
        resident_(std::min<std::int64_t>(std::int64_t{device.multiprocessors} * tuning::resident_blocks_per_sm,
                                         device.grid.x)),
        has_clusters_(!independent_blocks && kernels.architecture >= 90),
        has_grids_(!independent_blocks && device.has_cooperative_launch),
        unfolded_(table_of(work, lead_of(work, counts))) {}

  std::optional<resident_plan> plan(std::span<resident_operand> operands) {
    const std::int64_t width = kernels_.width;
    consider({unfolded_});
    if (!unfolded_.columns.empty() && !unfolded_.steps.empty()) {
      // Three channels become whole vectors if a few rows count as one. Short runs become columns.
      const std::int64_t run = unfolded_.steps[0].extent;
      const std::int64_t first = unfolded_.columns[0].extent;
      const std::int64_t fold = unfolded_.crosswise ? width / std::gcd(width, first) : run;
      if (fold > 1 && run % fold == 0 && (unfolded_.crosswise || run % width != 0 || run < tuning::warp * width)) {
        consider({folded(unfolded_, fold, !unfolded_.crosswise), fold, unfolded_.crosswise ? first : 1});
      }
    }
    if (!best_) return {};
    describe(operands);
    return best_;
  }

 private:
  [[nodiscard]] std::span<const operand> elements() const { return work_.operands.subspan(counts_.per_group()); }
  [[nodiscard]] std::int64_t batch_bytes() const {
    return threads * tuning::vector_bytes * kernels_.staged * tuning::resident_depth(kernels_.staged);
  }

  /// Views need whole vectors. Other operands may vary from step to step only lengthwise.
  [[nodiscard]] bool suits(const table& shape) const {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max() / 8;
    const axis_list& across = shape.crosswise ? shape.columns : shape.steps;
    if (shape.steps.size() > 2 || shape.columns.size() > 3 || across.empty()) return false;
    if (shape.steps.elements() / (shape.crosswise ? 1 : kernels_.width) > most || shape.columns.elements() > most)
      return false;
    if ((shape.crosswise ? across.elements() : across[0].extent) % kernels_.width != 0) return false;
    return std::ranges::all_of(elements(), [&](const operand& one) {
      const access mode = access_in(shape, one, kernels_.width, addresses_ == checks::all ? address_of(one) : 0);
      if (one.kind == operand_kind::tensor) return mode == access::vector;
      return offset_bits(map_of(shape.steps, one)) == 0 ||
             (!shape.crosswise && (!one.in_memory() || mode != access::gather));
    });
  }

  void consider(const folded_table& candidate) {
    if (!suits(candidate.shape)) return;
    const table& shape = candidate.shape;
    resident_plan plan;
    plan.crosswise = shape.crosswise;
    plan.steps = static_cast<int>(shape.steps.elements() / (shape.crosswise ? 1 : kernels_.width));
    const std::int64_t columns = shape.columns.elements();
    if (!shape.crosswise) {
      const int few = floor_power(std::min<std::int64_t>(plan.steps / tuning::resident_vectors_per_lane, tuning::warp));
      for (int lanes = std::max(few, std::min(4, floor_power(plan.steps))); lanes <= threads; lanes *= 2) {
        consider_slabs(candidate, plan, threads / lanes, lanes);
        if (lanes >= plan.steps) break;
      }
      return;
    }
    const std::int64_t least =
        std::lcm<std::int64_t>(candidate.fold * candidate.cycle, kernels_.width) / kernels_.width;
    const std::int64_t all = columns / kernels_.width;
    for (std::int64_t wanted = least; wanted < 2 * all; wanted *= 2) {
      const std::int64_t slots = ceil_div(ceil_div(all, ceil_div(all, wanted)), least) * least;
      if (slots > threads || slots * kernels_.width / candidate.fold > threads) break;
      consider_slabs(candidate, plan, slots, threads / slots);
    }
  }

  void consider_slabs(const folded_table& candidate, resident_plan plan, std::int64_t slots, std::int64_t lanes) {
    const table& shape = candidate.shape;
    plan.slots = small_divisor_of(slots);
    plan.lanes = small_divisor_of(lanes);
    plan.slab_columns = static_cast<int>(slots * (shape.crosswise ? kernels_.width : 1));
    plan.slab_groups = static_cast<int>(plan.slab_columns / candidate.fold);
    plan.slabs = static_cast<int>(ceil_div(shape.columns.elements(), plan.slab_columns));
    plan.mergers = shape.crosswise ? floor_power(threads / plan.slab_groups) : plan.lanes.value;
    lay_out_table(plan);
    const std::int64_t spare = shared_bytes_for(tuning::resident_blocks_per_sm, device_) - tuning::line_bytes -
                               static_cast<std::int64_t>(plan.shared_bytes);
    plan.ring = static_cast<int>(spare / batch_bytes());
    if (plan.ring < 2) return;

    const banding bands = bands_of(shape, plan);
    plan.all_batches = static_cast<int>(bands.batches);
    plan.pitch = bands.batches_per_band;

    const slab_work sizes = sizes_of(shape, plan);
    if (least_time_ == 0) least_time_ = estimated_two_pass_time(sizes, device_);
    const std::int64_t most =
        shape.crosswise || slots == 1 ? std::min(ceil_div(plan.all_batches, lanes), resident_) : 1;
    // Each size that gives another number of teams, and each that a cluster may have.
    for (std::int64_t team = 1; team <= most;
         team = team < tuning::max_cluster ? team + 1 : resident_ / (resident_ / (team + 1))) {
      consider_team(candidate, plan, sizes, team);
      if (team == resident_) break;
    }
  }

  void consider_team(const folded_table& candidate, const resident_plan& plan, const slab_work& sizes,
                     std::int64_t team) {
    // Clusters leave some places of the GPU empty, so they serve only where places are to spare.
    const bool clustered =
        team <= tuning::max_cluster && has_clusters_ && (!has_grids_ || 4 * team * plan.slabs <= 3 * resident_);
    if (team > 1 && !clustered && !has_grids_) return;
    const std::int64_t teams = ceil_div(plan.slabs, ceil_div(plan.slabs, resident_ / team));
    const std::int64_t batches = ceil_div(plan.all_batches, team * plan.lanes.value);
    const double time = estimated_time(sizes, team, teams, batches, device_);
    if (time >= least_time_) return;
    if (batches > std::int64_t{plan.crosswise ? tuning::resident_batches_per_merge : 1} * tuning::max_resident_merges)
      return;
    least_time_ = time;
    chosen_ = candidate;
    resident_plan& best = best_.emplace(plan);
    best.joined_by = team == 1 ? teamwork::block : (clustered ? teamwork::cluster : teamwork::grid);
    best.team = small_divisor_of(team);
    best.teams = static_cast<int>(teams);
    best.chunk = static_cast<int>(ceil_div(plan.all_batches, team));
    best.batches = static_cast<int>(batches);
  }

  [[nodiscard]] banding bands_of(const table& shape, const resident_plan& plan) const {
    return banding_of(shape.steps, shape.crosswise ? 1 : kernels_.width, tuning::resident_depth(kernels_.staged),
                      plan.lanes.value, shape.crosswise ? 1 : tuning::warp);
  }

  /// Counts the shared memory beside the ring. The pitches keep the threads that merge a group in different banks.
  void lay_out_table(resident_plan& plan) const {
    plan.lane_pitch = plan.slots.value + (plan.slots.value % 4 == 0 ? 1 : 0);
    const int entries = plan.lane_pitch * plan.lanes.value;
    plan.element_pitch = entries + ((std::min(plan.mergers, 4) - entries) & 7);
    const std::int64_t states = threads / tuning::warp + (plan.crosswise ? plan.element_pitch * kernels_.width : 0);
    plan.coefficients_offset =
        static_cast<unsigned>(aligned_scratch(static_cast<std::size_t>(states * kernels_.state_bytes)));
    plan.shared_bytes = plan.coefficients_offset +
                        static_cast<std::size_t>(std::int64_t{plan.slab_groups} * kernels_.coefficient_bytes);
  }

  [[nodiscard]] slab_work sizes_of(const table& shape, const resident_plan& plan) const {
    const operand& lead = lead_of(work_, counts_);
    const double count = static_cast<double>(shape.steps.elements()) * static_cast<double>(shape.columns.elements()) /
                         static_cast<double>(plan.slabs);
    double moved = 0;
    for (const operand& one : elements())
      moved += one.kind == operand_kind::tensor ? static_cast<double>(one.element_size) : 0;
    // A slab of whole rows is one run.
    const std::int64_t across = shape.crosswise ? plan.slab_columns : shape.steps[0].extent;
    const axis_list& others = shape.crosswise ? shape.steps : shape.columns;
    const bool unbroken = !others.empty() && others[0].stride(lead) == across &&
                          (shape.crosswise || (plan.slots.value > 1 && shape.steps.size() == 1));
    return {.slabs = plan.slabs,
            .staged_bytes = count * kernels_.staged * tuning::vector_bytes / kernels_.width,
            .moved_bytes = count * moved,
            .run_bytes =
                unbroken ? std::numeric_limits<double>::infinity() : static_cast<double>(across * lead.element_size),
            .ring = plan.ring,
            .crosswise = shape.crosswise,
            .within_warps = !shape.crosswise && plan.mergers <= tuning::warp};
  }

  void describe(std::span<resident_operand> operands) {
    resident_plan& plan = *best_;  // NOLINT(bugprone-unchecked-optional-access): `plan` has checked it
    const table& shape = chosen_.shape;
    const std::int64_t per_step = shape.crosswise ? 1 : kernels_.width;
    plan.groups = space_of(unfolded_.columns);
    plan.columns = space_of(shape.columns);
    plan.count = unfolded_.steps.elements();
    plan.period = divisor_of(shape.steps.empty() ? 1 : shape.steps[0].extent / per_step);
    plan.cycle = small_divisor_of(chosen_.cycle);
    plan.fold = small_divisor_of(chosen_.fold);
    plan.span = small_divisor_of(chosen_.cycle * chosen_.fold);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const operand& one = work_.operands[i];
      operands[i] = {.base = address_of(one),
                     .columns = map_of(i < counts_.per_group() ? unfolded_.columns : shape.columns, one)};
      if (i < counts_.per_group()) continue;
      const stride_map steps = map_of(shape.steps, one);
      operands[i].step = steps.step * static_cast<std::uint64_t>(per_step);
      operands[i].jump = steps.jumps[0];
      operands[i].inner = shape.crosswise ? operands[i].columns.step : steps.step;
      operands[i].mode = access_in(shape, one, kernels_.width, operands[i].base);
      operands[i].advance = locate(space_of(shape.steps), steps, 0, plan.pitch.value * per_step);
      plan.varies |= one.kind != operand_kind::tensor && offset_bits(steps) != 0;
    }
    size_launch(plan);
  }

  void size_launch(resident_plan& plan) const {
    plan.kept = std::min(plan.batches, plan.ring);
    plan.ring = static_cast<int>(std::min<std::int64_t>(plan.ring, ceil_div(plan.slabs, plan.teams) * plan.batches));
    if (plan.varies) plan.ring = std::min(plan.ring, std::max(plan.kept, tuning::ring_beside_weights));
    plan.stagger = static_cast<unsigned>(ramp_time(least_time_, ceil_div(plan.slabs, plan.teams)) / plan.teams);
    plan.team_mergers = floor_power(std::min(plan.team.value, tuning::warp));
    plan.table_offset = static_cast<unsigned>(plan.ring * batch_bytes());
    plan.coefficients_offset += plan.table_offset;
    plan.shared_bytes += plan.table_offset;
    plan.launch = {dim3(static_cast<unsigned>(plan.teams * plan.team.value)), dim3(threads)};
    if (plan.joined_by != teamwork::block) {
      const int words = plan.team.value * letter_words(kernels_.state_bytes) + letter_words(kernels_.coefficient_bytes);
      plan.scratch_bytes = static_cast<std::size_t>(plan.teams * plan.slab_groups * words) * sizeof(std::uint64_t);
    }
  }

  const problem& work_;
  const normalize_counts& counts_;
  const resident_kernels& kernels_;
  const device_facts& device_;
  checks addresses_;
  std::int64_t resident_;
  bool has_clusters_;
  bool has_grids_;
  table unfolded_;

  double least_time_ = 0;
  folded_table chosen_;
  std::optional<resident_plan> best_;
};

}  // namespace

std::optional<resident_plan> plan_resident(const problem& work, const normalize_counts& counts,
                                           const resident_kernels& kernels, const device_facts& device,
                                           bool independent_blocks, checks addresses,
                                           std::span<resident_operand> operands) {
  if (product(work.shape) == 0) return {};
  return planner(work, counts, kernels, device, independent_blocks, addresses).plan(operands);
}

operand group_array(const problem& work, const normalize_counts& counts, std::int64_t element_size,
                    std::int64_t alignment) {
  operand result{.kind = operand_kind::lookup,
                 .element_size = element_size,
                 .alignment = alignment,
                 .role = operand_role::per_group};
  for (std::int64_t axis = 0; axis < work.shape.size(); ++axis) result.strides.push_back(0);
  std::int64_t size = 1;
  for (const loop_axis& axis : axes_in_memory_order(work, false, lead_of(work, counts))) {
    result.strides[axis.source] = size;
    size *= axis.extent;
  }
  result.own = {{size}, {1}};
  return result;
}

}  // namespace weft::detail
