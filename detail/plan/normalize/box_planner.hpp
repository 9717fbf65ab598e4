// Lays out one choice of boxes and teams: its shared memory, its threads, its walks and its cells.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "../reduce/splits.hpp"
#include "box_problem.hpp"
#include "box_walks.hpp"
#include "team_layout.hpp"

namespace weft::detail {

class box_planner {
 public:
  box_planner(const box_problem& of, std::int64_t groups, int team) : of_(of), shape_(of.shape, groups, team) {
    for (std::size_t i = 0; i < of.counts.per_element(); ++i)
      layouts_.push_back({box_layout(shape_, of.elements()[i], of.boxed_size(i))});
    lay_out_operands();
    loops_[0] = shape_.size(1) > shape_.size(0) ? 1 : 0;
    for (std::size_t d = 0; d < box_rank; ++d) {
      if (!of.is_steady_along(shape_.whole[d])) continue;
      if (loops_[1] == box_rank || shape_.size(d) > shape_.size(loops_[1])) loops_[1] = d;
    }
    if (loops_[1] == box_rank) return;
    gathers_ =
        of.totals.exist() && loops_[1] == group_axis &&
        std::ranges::none_of(of.shape.columns, [&](const loop_axis& axis) { return of.totals.vary_along(axis); });
    choose_threads();
  }
  box_planner(const box_planner&) = delete;
  box_planner& operator=(const box_planner&) = delete;
  ~box_planner() = default;

  [[nodiscard]] bool fits() const { return threads_ > 0; }
  /// Fewer threads share a box's fixed work among more elements. Returns false if they are as few as a block has.
  bool halve_threads() {
    if (threads_ <= tuning::least_resident_block) return false;
    threads_ /= 2;
    resident_ = resident_with(threads_);
    return true;
  }

  /// Teams that gather their cells can be made fewer. Otherwise each box leaves its own.
  [[nodiscard]] bool affords_cells() const {
    if (!of_.totals.exist() || gathers_) return true;
    const std::int64_t cells = blocks() * (shape_.elements() / shape_.size(loops_[1]));
    return static_cast<double>(cells) * of_.kernels.cell_bytes <= of_.totals.most_bytes();
  }
  [[nodiscard]] std::int64_t blocks() const { return shape_.boxes.elements() * shape_.team; }
  [[nodiscard]] std::int64_t resident() const { return resident_; }

  [[nodiscard]] box_option option(const box_call& call) const {
    box_option one{call, shape_.team, threads_, blocks(), resident_, shape_.elements()};
    for (std::size_t i = 0; i < layouts_.size(); ++i) {
      const box_layout& layout = layouts_[i].layout;
      if (i >= of_.counts.outputs) {
        one.single_loads += layout.copy() == box_copy::elements ? layout.pieces() : 0;
        continue;
      }
      const std::int64_t runs = ceil_div(one.elements * of_.boxed_size(i), layout.run_bytes());
      one.written_runs += runs;
      one.split_runs += layout.splits_sectors() ? runs : 0;
    }
    return one;
  }

  [[nodiscard]] std::optional<planned_boxes> plan(const cluster_counter& clusters_at_once) const {
    const std::array walks{plan_walk(0), plan_walk(1)};
    planned_boxes result;
    boxes_plan& plan = result.plan;
    plan.boxes = short_space_of(shape_.boxes);
    plan.boxes_along_groups = static_cast<unsigned>(shape_.boxes[0].extent);
    plan.team = static_cast<unsigned>(shape_.team);
    plan.by_team = short_divisor(divisor_of(shape_.team));
    plan.groups = shape_.extents[group_axis];
    plan.walks[0] = walks[0].walk;
    plan.walks[1] = walks[1].walk;
    plan.count = of_.shape.steps.elements();
    plan.group_strides = along(walks[1].axes, {0, 0, 1});
    describe_parts(walks[0], plan);

    const std::int64_t bytes = lay_out_arrays(walks[0].walk.digits.count, walks[1].walk.digits.count, plan);
    result.launch = {
        {dim3(plan.team), dim3(static_cast<unsigned>(threads_))}, static_cast<std::size_t>(bytes), shape_.team};
    const std::int64_t teams = teams_for(result.launch, walks[1], clusters_at_once);
    if (teams == 0) return {};
    plan.teams = static_cast<unsigned>(teams);
    result.launch.config.grid.x *= plan.teams;

    for (const operand& one : of_.work.operands.first(of_.counts.per_group())) {
      result.operands.push_back(box_layout(shape_, one, 0).at(0, threads_));
      result.operands.back().walks[0] = along({group_axis, 0, 1}, shape_.strides_of(one));
    }
    for (const placed_layout& one : layouts_) {
      box_operand& described = result.operands.emplace_back(one.layout.at(one.offset, threads_));
      for (std::size_t w = 0; w < walks.size(); ++w) described.walks[w] = along(walks[w].axes, one.layout.strides());
      described.moves |= one.is_replaced;
    }
    if (!of_.totals.exist()) return result;
    const axis_list cells = describe_cells(walks[1], plan);
    if (!of_.totals.afford(cells)) return {};
    result.merging = of_.totals.merging(cells, of_.device);
    return result;
  }

 private:
  struct placed_layout {
    box_layout layout;
    std::int64_t offset = 0;
    bool is_replaced = false;  ///< by an output
  };

  /// An output takes the place of a view that is laid out as it is, since a thread reads an element before it stores
  /// it.
  void lay_out_operands() {
    for (std::size_t i = layouts_.size(); i-- > 0;) {
      placed_layout& one = layouts_[i];
      bool replaces = false;
      for (std::size_t j = of_.counts.outputs; i < of_.counts.outputs && j < layouts_.size() && !replaces; ++j) {
        placed_layout& input = layouts_[j];
        replaces =
            of_.elements()[j].kind == operand_kind::tensor && !input.is_replaced && one.layout.matches(input.layout);
        if (replaces) one.offset = input.offset, input.is_replaced = true;
      }
      if (!replaces) one.offset = std::exchange(operand_bytes_, operand_bytes_ + one.layout.bytes());
    }
  }

  /// Returns the bytes of shared memory in all.
  std::int64_t lay_out_arrays(std::int64_t parts, std::int64_t cells, boxes_plan& plan) const {
    const box_kernels& kernels = of_.kernels;
    const std::int64_t groups = shape_.size(group_axis);
    std::int64_t end = operand_bytes_;
    const auto add = [&](std::int64_t count, int bytes) {
      const std::int64_t whole = bytes == 0 ? 0 : ceil_div(count * place_bytes(bytes), tuning::vector_bytes);
      return static_cast<unsigned>(std::exchange(end, end + whole * tuning::vector_bytes));
    };
    plan.parts_offset = add(parts, kernels.state_bytes);
    plan.block_states_offset = add(shape_.team > 1 ? groups : 0, kernels.state_bytes);
    plan.group_inputs_offset = add(groups, kernels.group_input_bytes);
    plan.coefficients_offset = add(groups, kernels.coefficient_bytes);
    plan.totals_offset = add(gathers_ ? cells : 0, kernels.cell_bytes);
    return end;
  }

  /// The blocks that the GPU holds at once, or 0 if a block's shared memory is too small.
  [[nodiscard]] std::int64_t resident_with(int threads) const {
    boxes_plan unused;
    const std::int64_t bytes =
        lay_out_arrays(most_box_parts(shape_, loops_[0], threads), most_box_parts(shape_, loops_[1], threads), unused);
    if (bytes > of_.device.shared_bytes_per_block) return 0;
    return resident_blocks(of_.device, threads, of_.kernels.registers, static_cast<std::size_t>(bytes), tuning::warp);
  }

  /// The smallest blocks that leave an SM all the threads that it holds, or else the largest that fit.
  void choose_threads() {
    const device_facts& device = of_.device;
    const std::int64_t useful = std::max<std::int64_t>(shape_.elements() / tuning::least_box_steps, 1);
    for (int threads = tuning::least_resident_block; threads <= tuning::max_box_threads; threads *= 2) {
      const std::int64_t resident = resident_with(threads);
      if (resident == 0) return;
      const auto at_work = [&](std::int64_t places, int each) {
        return std::min(places, ceil_div(blocks(), device.multiprocessors) * device.multiprocessors) * each;
      };
      if (threads_ > 0 && (threads > useful || 4 * at_work(resident, threads) <= 5 * at_work(resident_, threads_)))
        return;
      threads_ = threads;
      resident_ = resident;
    }
  }

  [[nodiscard]] planned_box_walk plan_walk(std::size_t which) const {
    const normalize_counts& counts = of_.counts;
    short_list<box_strides, max_operands> banks;
    for (std::size_t i = 0; i < layouts_.size(); ++i) {
      const box_strides& strides = layouts_[i].layout.strides();
      const bool is_summed = i >= counts.outputs && i < counts.outputs + counts.summed;
      if (of_.boxed_size(i) > 0 && strides[loops_[which]] != 0 && (is_summed || which == 1)) banks.push_back(strides);
    }
    const int state_bytes = which == 0 ? of_.kernels.state_bytes : (of_.totals.exist() ? of_.kernels.cell_bytes : 0);
    return plan_box_walk(shape_, {loops_[which], threads_, banks, state_bytes});
  }

  void describe_parts(const planned_box_walk& walk, boxes_plan& plan) const {
    const std::int64_t parts = std::int64_t{walk.far_pieces} * shape_.size(1 - loops_[0]);
    box_strides strides{};
    strides[loops_[0]] = shape_.size(1 - loops_[0]);
    strides[1 - loops_[0]] = 1;
    strides[group_axis] = parts;
    plan.parts = static_cast<unsigned>(parts);
    plan.part_strides = along(walk.axes, strides);
    const std::int64_t spare = std::max(threads_ / shape_.size(group_axis), 1);
    const auto wanted = static_cast<std::int64_t>(std::bit_ceil(std::max(plan.parts, plan.team)));
    plan.merger_bits =
        std::countr_zero(static_cast<unsigned>(floor_power(std::min<std::int64_t>({spare, wanted, tuning::warp}))));
  }

  /// Each team takes one box, unless it has cells to gather or inputs to keep. Then the teams fill the GPU once.
  [[nodiscard]] std::int64_t teams_for(const team_launch& launch, const planned_box_walk& last,
                                       const cluster_counter& clusters_at_once) const {
    const std::int64_t boxes = shape_.boxes.elements();
    std::int64_t most = of_.device.grid.x / shape_.team;
    std::int64_t kept_bytes = 0;
    for (const placed_layout& one : layouts_) kept_bytes += one.layout.moves() ? 0 : one.layout.bytes();
    if (gathers_ || kept_bytes * tuning::box_bytes_per_kept_byte > operand_bytes_) {
      const std::int64_t resident =
          resident_blocks(of_.device, threads_, of_.kernels.registers, launch.shared_bytes, tuning::warp);
      const std::int64_t at_once = shape_.team > 1 ? clusters_at_once(launch) : resident;
      most = at_once == 0 ? 0 : std::min(most, std::max(at_once, ceil_div(boxes, tuning::max_resident_merges)));
    }
    if (gathers_) {
      const std::int64_t each = std::int64_t{last.walk.digits.count} * shape_.team * of_.kernels.cell_bytes;
      most = std::min(most, static_cast<std::int64_t>(of_.totals.most_bytes()) / each);
    }
    return most == 0 ? 0 : ceil_div(boxes, ceil_div(boxes, most));
  }

  /// Returns their axes.
  axis_list describe_cells(const planned_box_walk& walk, boxes_plan& plan) const {
    axis_list axes;
    std::int64_t stride = of_.kernels.cell_bytes;
    const auto add = [&](const loop_axis& axis) {
      axes.push_back(axis);
      return std::exchange(stride, stride * axis.extent);
    };
    box_strides within{};
    for (const std::size_t axis : walk.axes)
      within[axis] = add(axis == loops_[1] ? normalize_totals::parts(walk.far_pieces) : shape_.whole[axis]);
    const auto between = [&](std::size_t axis, std::int64_t count) {
      return static_cast<std::uint64_t>(axis == loops_[1] ? add(normalize_totals::parts(count))
                                                          : within[axis] * shape_.size(axis));
    };
    plan.keeps_cells = true;
    plan.gathers_cells = gathers_;
    plan.cells.global = along(walk.axes, within);
    plan.cells.by_member = between(shape_.cut, shape_.team);
    std::array<std::uint64_t, max_rank> strides{between(group_axis, gathers_ ? plan.teams : shape_.boxes[0].extent)};
    for (std::size_t d = 1; d < shape_.boxes.size() && !gathers_; ++d)
      strides[d] = static_cast<std::uint64_t>(add(shape_.boxes[d]));
    const stride_map across = map_of(shape_.boxes, strides);
    std::ranges::copy(std::array{across.step, across.jumps[0], across.jumps[1]}, plan.cells.across);
    return axes;
  }

  const box_problem& of_;
  box_shape shape_;
  short_list<placed_layout, max_operands> layouts_;
  std::int64_t operand_bytes_ = 0;
  std::array<std::size_t, 2> loops_{0, box_rank};  ///< of the walks
  bool gathers_ = false;
  int threads_ = 0;  ///< 0 if no block holds such a box
  std::int64_t resident_ = 0;
};

}  // namespace weft::detail
