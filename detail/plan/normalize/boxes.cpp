// Plans a normalize whose groups pass through shared memory in boxes.
#include <algorithm>
#include <bit>
#include <limits>

#include "../reduce/splits.hpp"
#include "box_costs.hpp"
#include "box_walks.hpp"
#include "plan.hpp"
#include "team_layout.hpp"

namespace weft::detail {
namespace {

/// The call, as every choice of boxes sees it.
struct box_problem {
  const problem& work;
  const normalize_counts& counts;
  const box_kernels& kernels;
  const device_facts& device;
  normalize_totals totals;
  table shape;

  [[nodiscard]] operand_span elements() const { return work.operands.subspan(counts.per_group(), counts.per_element()); }

  /// What an element of `elements()[i]` takes in shared memory.
  [[nodiscard]] int boxed_size(std::size_t i) const {
    return i < counts.outputs ? static_cast<int>(elements()[i].element_size) : kernels.input_bytes[i - counts.outputs];
  }

  /// A box's strides are 32 bits without a sign.
  [[nodiscard]] bool suits_boxes() const {
    constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
    if (shape.steps.empty() || shape.steps.size() > 2 || shape.columns.size() > 3 || !totals.agree()) return false;
    if (shape.columns.elements() > most / 2 || shape.steps.elements() > most) return false;
    axis_list axes = shape.steps;
    if (!shape.columns.empty()) axes.push_back(shape.columns[0]);
    return std::ranges::all_of(work.operands.first(counts.per_group() + counts.per_element()), [&](const operand& one) {
      return std::ranges::all_of(
          axes, [&](const loop_axis& axis) { return axis.stride(one) >= 0 && axis.stride(one) <= most / one.element_size; });
    });
  }

  /// Whether the second walk may loop along it: a thread holds the small inputs, and has one state of the totals.
  [[nodiscard]] bool is_steady_along(const loop_axis& axis) const {
    return !totals.vary_along(axis) && std::ranges::none_of(elements(), [&](const operand& one) {
      return one.in_memory() && one.kind != operand_kind::tensor && one.role != operand_role::per_group &&
             axis.stride(one) != 0;
    });
  }

  [[nodiscard]] box_call call(double slab_time) const {
    box_call result{.size = product(work.shape),
                    .count = shape.steps.elements(),
                    .choices = kernels.choices,
                    .has_totals = totals.exist(),
                    .layouts_agree = true,
                    .has_vectors = true,
                    .crosswise = shape.crosswise,
                    .slab_time = static_cast<std::int64_t>(slab_time),
                    .multiprocessors = device.multiprocessors,
                    .bytes_per_ns = static_cast<std::int64_t>(device.bytes_per_ns)};
    const loop_axis& fastest = (shape.crosswise ? shape.columns : shape.steps)[0];
    const int width = std::max(tuning::vector_bytes / static_cast<int>(summed_lead(work, counts).element_size), 1);
    for (std::size_t i = 0; i < counts.per_element(); ++i) {
      const operand& one = elements()[i];
      if (one.kind != operand_kind::tensor) continue;
      const auto bytes = static_cast<std::int64_t>(bytes_of(work, one));
      ++result.views;
      result.bytes += bytes;
      if (i >= counts.outputs && i < counts.outputs + counts.summed) result.summed_bytes += bytes;
      result.layouts_agree &= fastest.stride(one) <= 1;
      result.has_vectors &= access_in(shape, one, width, address_of(one)) != access::gather;
    }
    return result;
  }
};

/// One choice of boxes and teams.
class box_planner {
 public:
  box_planner(const box_problem& of, std::int64_t groups, int team) : of_(of), shape_(of.shape, groups, team % 100) {
    for (std::size_t i = 0; i < of.counts.per_element(); ++i)
      layouts_.push_back({box_layout(shape_, of.elements()[i], of.boxed_size(i))});
    lay_out_operands();
    loops_[0] = shape_.size(1) > shape_.size(0) ? 1 : 0;
    for (std::size_t d = 0; d < box_rank; ++d) {
      if (!of.is_steady_along(shape_.whole[d])) continue;
      if (loops_[1] == box_rank || shape_.size(d) > shape_.size(loops_[1])) loops_[1] = d;
    }
    if (loops_[1] == box_rank) return;
    gathers_ = of.totals.exist() && loops_[1] == group_axis &&
               std::ranges::none_of(of.shape.columns, [&](const loop_axis& axis) { return of.totals.vary_along(axis); });
    choose_threads();
  }
  box_planner(const box_planner&) = delete;
  box_planner& operator=(const box_planner&) = delete;
  ~box_planner() = default;

  [[nodiscard]] bool fits() const { return threads_ > 0; }
  [[nodiscard]] bool gathers() const { return gathers_; }
  [[nodiscard]] std::int64_t blocks() const { return shape_.boxes.elements() * shape_.team; }
  [[nodiscard]] std::int64_t resident() const { return resident_; }

  [[nodiscard]] box_option option(const box_call& call) const {
    box_option one{.call = call,
                   .groups = shape_.size(group_axis),
                   .team = shape_.team,
                   .threads = threads_,
                   .blocks = blocks(),
                   .resident = resident_,
                   .elements = shape_.elements()};
    for (const std::size_t loop : loops_) one.items += most_box_parts(shape_, loop, threads_);
    if (of_.totals.exist()) {
      const std::int64_t sets = gathers_ ? std::min(one.blocks, resident_) : one.blocks;
      one.cell_bytes = sets * (one.elements / shape_.size(loops_[1])) * of_.kernels.cell_bytes;
    }
    for (std::size_t i = 0; i < layouts_.size(); ++i) {
      const operand& own = of_.elements()[i];
      const box_layout& layout = layouts_[i].layout;
      one.pieces += layout.pieces();
      if (layout.copy() == box_copy::elements && !own.written) one.single_loads += layout.pieces();
      if (own.kind != operand_kind::tensor) continue;
      const std::int64_t runs = ceil_div(static_cast<std::int64_t>(bytes_of(of_.work, own)) / one.blocks, layout.run_bytes());
      (own.written ? one.written_runs : one.read_runs) += runs;
      if (own.written && layout.splits_sectors()) one.split_runs += runs;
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
    result.launch = {{dim3(plan.team), dim3(static_cast<unsigned>(threads_))}, static_cast<std::size_t>(bytes), shape_.team};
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

  /// An output takes the place of a view that is laid out as it is, since a thread reads an element before it stores it.
  void lay_out_operands() {
    for (std::size_t i = layouts_.size(); i-- > 0;) {
      placed_layout& one = layouts_[i];
      bool replaces = false;
      for (std::size_t j = of_.counts.outputs; i < of_.counts.outputs && j < layouts_.size() && !replaces; ++j) {
        placed_layout& input = layouts_[j];
        replaces = of_.elements()[j].kind == operand_kind::tensor && !input.is_replaced && one.layout.matches(input.layout);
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

  /// The smallest blocks that leave an SM all the threads that it holds, or else the largest that fit.
  void choose_threads() {
    const device_facts& device = of_.device;
    const std::int64_t useful = std::max<std::int64_t>(shape_.elements() / tuning::least_box_steps, 1);
    boxes_plan unused;
    for (int threads = tuning::least_resident_block; threads <= tuning::max_box_threads; threads *= 2) {
      const std::int64_t bytes = lay_out_arrays(most_box_parts(shape_, loops_[0], threads),
                                                most_box_parts(shape_, loops_[1], threads), unused);
      if (bytes > device.shared_bytes_per_block) return;
      const std::int64_t resident =
          resident_blocks(device, threads, of_.kernels.registers, static_cast<std::size_t>(bytes), tuning::warp);
      const auto at_work = [&](std::int64_t places, int each) {
        return std::min(places, ceil_div(blocks(), device.multiprocessors) * device.multiprocessors) * each;
      };
      if (threads_ > 0 && (threads > useful || 4 * at_work(resident, threads) <= 5 * at_work(resident_, threads_))) return;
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
    plan.merger_bits = std::countr_zero(static_cast<unsigned>(floor_power(std::min<std::int64_t>({spare, wanted, tuning::warp}))));
  }

  /// Each team takes one box, unless it has cells to gather or inputs to keep. Then the teams fill the GPU once.
  [[nodiscard]] std::int64_t teams_for(const team_launch& launch, const planned_box_walk& last, const cluster_counter& clusters_at_once) const {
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

/// About `wanted` groups, in boxes of much the same size whose runs are whole sectors if they can be.
std::int64_t evened(std::int64_t wanted, std::int64_t all) {
  const std::int64_t grain = std::min<std::int64_t>(floor_power(wanted / 2), tuning::vector_bytes);
  return std::min(ceil_div(ceil_div(all, ceil_div(all, wanted)), grain) * grain, all);
}

/// Calls `offer(groups, team, planner)` for each size of box and of team that fits and may be of use.
template <class Offer>
void offer_boxes(const box_problem& of, const Offer& offer) {
  const device_facts& device = of.device;
  const std::int64_t all = of.shape.columns.empty() ? 1 : of.shape.columns[0].extent;
  const std::int64_t count = of.shape.steps.elements();
  const int most_team = of.kernels.architecture >= 90 ? tuning::portable_cluster : 1;
  const std::int64_t most_elements = device.shared_bytes_per_block / summed_lead(of.work, of.counts).element_size;
  for (std::int64_t wanted = std::min(floor_power(tuning::least_box_elements / count), floor_power(all));
       wanted < 2 * all; wanted *= 2) {
    const std::int64_t groups = evened(wanted, all);
    bool any_fits = false;
    for (int team = 1; team <= std::min<std::int64_t>(most_team, device.grid.x); team *= 2) {
      if (groups * count > most_elements * team) continue;
      const box_planner one(of, groups, team);
      if (!one.fits()) continue;
      any_fits = true;
      offer(groups, team, one);
      // A larger team only helps where blocks are too few, or so large that an SM holds few.
      const bool is_busy = one.blocks() >= device.multiprocessors &&
                           one.resident() >= std::int64_t{tuning::enough_boxes_per_sm} * device.multiprocessors;
      if (is_busy || groups * count < std::int64_t{2} * team * tuning::least_box_elements) break;
    }
    if (!any_fits) break;
  }
}

}  // namespace

std::optional<planned_boxes> plan_boxes(const problem& work, const normalize_counts& counts, const box_kernels& kernels,
                                        const device_facts& device, const cluster_counter& clusters_at_once,
                                        double slab_time) {
  if (product(work.shape) == 0) return {};
  const box_problem of{
      work, counts, kernels, device, {work, counts, kernels.cell_bytes}, table_of(work, summed_lead(work, counts))};
  if (!of.suits_boxes()) return {};
  static constexpr box_costs costs;
  const box_call call = of.call(slab_time);
  const box_override::chooser* const choose = box_override::current();

  using asked_size = std::pair<std::int64_t, int>;
  std::optional<asked_size> best;
  double least = estimated_time_without_boxes(call, costs);
  std::vector<box_option> options;  // These two are only for an override.
  std::vector<asked_size> sizes;
  offer_boxes(of, [&](std::int64_t groups, int team, const box_planner& one) {
    const box_option option = one.option(call);
    if (!one.gathers() && static_cast<double>(option.cell_bytes) > of.totals.most_bytes()) return;
    if (choose != nullptr) {
      options.push_back(option);
      sizes.emplace_back(groups, team);
    } else if (const double time = estimated_time(option, costs); time < least) {
      least = time;
      best.emplace(groups, team);
    }
  });
  if (const box_option* const chosen = choose != nullptr ? (*choose)(options) : nullptr)
    best = sizes[static_cast<std::size_t>(chosen - options.data())];
  if (!best) return {};
  return box_planner(of, best->first, best->second).plan(clusters_at_once);
}

}  // namespace weft::detail
