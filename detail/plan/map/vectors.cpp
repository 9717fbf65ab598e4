// Plans a map: the order of the elements, the kernel, and how each operand is read.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "../../support/tuning.hpp"
#include "../axes.hpp"
#include "plan.hpp"

namespace weft::detail {
namespace {

/// Orders the elements so that the first output is written upwards in memory, and gives each operand its addresses.
axis_list lay_out(const problem& work, std::span<operand_plan> plans) {
  const operand& lead = work.operands[0];
  axis_list axes = axes_in_memory_order(work, false, lead);
  for (std::size_t i = 0; i < plans.size(); ++i) plans[i].base = address_of(work.operands[i]);
  for (loop_axis& axis : axes) {
    if (axis.stride(lead) >= 0) continue;
    for (std::size_t i = 0; i < plans.size(); ++i) {
      const operand& one = work.operands[i];
      plans[i].base += static_cast<std::uint64_t>((axis.extent - 1) * axis.stride(one) * one.element_size);
    }
    axis.scale = -1;
  }
  axes = merged(work, axes);
  for (std::size_t i = 0; i < plans.size(); ++i) plans[i].map = map_of(axes, work.operands[i]);
  return axes;
}

class map_planner {
 public:
  map_planner(const problem& work, const map_kernels& kernels, const device_facts& device,
              std::span<operand_plan> operands)
      : work_(work), kernels_(kernels), device_(device), operands_(operands), axes_(lay_out(work, operands)) {
    plan_.space = space_of(axes_);
    plan_.backwards = work.follows_a_sweep;
    plan_.element_shift = static_cast<unsigned>(std::countr_zero(static_cast<std::uint64_t>(lead().element_size)));
  }

  /// Scattered vectors would write parts of sectors, so an output without whole vectors takes tiles, or the narrow
  /// kernel. Tiles also serve a view that the output's order would scatter.
  map_plan plan() && {
    const bool can_tile = kernels_.tiled && plan_.space.size >= tuning::min_tiled_map_elements;
    const auto is_out_of_order = [&](const operand& one) { return is_scattered(work_, axes_, one); };
    plan_.needs_tiles = can_tile && std::ranges::any_of(work_.operands, is_out_of_order);
    if (plan_.needs_tiles) return plan_;

    const bool wide = kernels_.width > 1 && plan_.space.size >= kernels_.width;
    if (wide && take_wide()) return plan_;
    plan_.needs_tiles = can_tile && wide && axes_[0].stride(lead()) == 1;
    if (!plan_.needs_tiles) take_whole(1, kernels_.narrow_depth);
    return plan_;
  }

 private:
  [[nodiscard]] const operand& lead() const { return work_.operands[0]; }
  [[nodiscard]] std::size_t outputs() const { return static_cast<std::size_t>(work_.outputs); }

  bool take_wide() {
    const auto whole = [&] { return take_whole(kernels_.width, kernels_.wide_depth); };
    if (!whole()) return take_ragged();
    const bool gathers_in_vain = std::ranges::any_of(operands_, [](const operand_plan& one) {
      return one.mode == access::gather && one.map.step == 0 && !one.repeats;
    });
    if (!gathers_in_vain || axes_[0].extent < tuning::long_row_vectors * kernels_.width) return true;
    return take_ragged() || whole();
  }

  bool take_whole(int width, int depth) {
    plan_.width = width;
    for (std::size_t i = 0; i < operands_.size(); ++i)
      operands_[i].mode = access_for(work_.operands[i], width, plan_.space, operands_[i].map, operands_[i].base);
    if (width > 1 && kernels_.takes_pairs) {
      for (std::size_t i = 0; i + 1 < operands_.size(); ++i) pair_up(i);
    }
    if (!outputs_have_vectors()) return false;
    const std::int64_t body = plan_.space.size & -std::int64_t{width};
    return share_out(axes_, depth, 1, body, plan_.space.size - body);
  }

  /// Views i and i + 1, if they are the even and the odd elements of aligned vectors.
  void pair_up(std::size_t i) {
    const operand& first = work_.operands[i];
    const operand& second = work_.operands[i + 1];
    const int distance = elements_between(first, second);
    if (distance == 0 || i + 1 == outputs() || !is_free_to_pair(i) || !is_free_to_pair(i + 1)) return;
    if (first.element_size != second.element_size || first.strides != second.strides) return;
    operand both = first;
    both.element_size *= 2;
    const std::uint64_t start = operands_[distance > 0 ? i : i + 1].base;
    if (access_for(both, plan_.width, plan_.space, operands_[i].map, start) != access::vector) return;
    operands_[i].mode = distance > 0 ? access::even : access::odd;
    operands_[i + 1].mode = i < outputs() ? access::none : (distance > 0 ? access::odd : access::even);
  }

  [[nodiscard]] bool is_free_to_pair(std::size_t i) const {
    const operand& one = work_.operands[i];
    return one.kind == operand_kind::tensor && !one.discarded && operands_[i].mode == access::gather;
  }

  [[nodiscard]] bool outputs_have_vectors() const {
    return std::ranges::none_of(operands_.first(outputs()), [](const operand_plan& one) {
      return one.mode == access::gather || one.mode == access::splat;
    });
  }

  /// Vectors follow the first output's alignment, row by row.
  bool take_ragged() {
    const std::int64_t width = plan_.width;
    if (axes_[0].stride(lead()) != 1 || operands_[0].base % static_cast<std::uint64_t>(lead().element_size) != 0)
      return false;
    std::int64_t grain = std::gcd(width, phase_of(0));
    for (std::size_t d = 1; d < axes_.size(); ++d) grain = std::gcd(grain, axes_[d].stride(lead()));
    const std::int64_t head = grain == width || axes_.size() > 1 ? width - grain : -phase_of(0) & (width - 1);
    axis_list bodies = axes_;
    bodies[0].extent = (axes_[0].extent - head) & -width;
    if (bodies[0].extent < tuning::least_ragged_vectors * width) return false;

    for (std::size_t i = 0; i < operands_.size(); ++i)
      operands_[i].mode =
          operands_[i].map.step == 0 ? access::splat : (keeps_phase(i) ? access::vector : access::gather);
    const std::int64_t outermost = axes_.size() > 1 ? axes_[axes_.size() - 1].stride(lead()) : 0;
    if (!outputs_have_vectors()) return false;
    // Shallower batches leave a block fewer fringes, and need not agree on their alignment.
    for (int depth = kernels_.wide_depth; depth > 0 && !plan_.ragged; depth /= 2) {
      plan_.ragged = share_out(bodies, depth, width / std::gcd(width, outermost), bodies[0].extent,
                               axes_[0].extent - bodies[0].extent);
    }
    return plan_.ragged;
  }

  /// An operand's first address in elements, modulo the width.
  [[nodiscard]] std::int64_t phase_of(std::size_t i) const {
    const auto size = static_cast<std::uint64_t>(work_.operands[i].element_size);
    return static_cast<std::int64_t>(operands_[i].base / size) & (plan_.width - 1);
  }

  /// Whether it has an aligned vector wherever the first output has.
  [[nodiscard]] bool keeps_phase(std::size_t i) const {
    const operand& one = work_.operands[i];
    const auto size = static_cast<std::uint64_t>(one.element_size);
    return axes_[0].stride(one) == 1 && std::has_single_bit(size) && operands_[i].base % size == 0 &&
           phase_of(i) == phase_of(0) && std::ranges::all_of(axes_, [&](const loop_axis& axis) {
             return (axis.stride(one) - axis.stride(lead())) % plan_.width == 0;
           });
  }

  /// Whether the elements of each of its vectors are. Where a row's `body` is not the whole, no vector crosses rows.
  [[nodiscard]] bool is_adjacent(std::size_t i, std::int64_t body) const {
    const stride_map& map = operands_[i].map;
    const bool crosses =
        body == plan_.bands.body && map.first != map.last && run_length(plan_.space, map) % plan_.width != 0;
    return !crosses && std::cmp_equal(map.step, work_.operands[i].element_size);
  }

  /// `in_vectors` are the axes without the fringes, where each row has `body` elements in vectors.
  bool share_out(const axis_list& in_vectors, int depth, std::int64_t period, std::int64_t body, std::int64_t fringe) {
    const std::int64_t to_fill = device_.multiprocessors * tuning::map_threads_per_sm * plan_.width;
    while (depth > 1 && plan_.space.size < to_fill * depth) depth /= 2;
    plan_.depth = depth;
    plan_.bands = banding_of(in_vectors, plan_.width, depth, tuning::map_block, tuning::warp, period);
    if (body == 0) return true;
    plan_.row_body = divisor_of(body);
    plan_.row_fringe = fringe == 0 ? divisor{0} : divisor_of(fringe);
    plan_.pitch = plan_.bands.pitch + (plan_.bands.pitch < plan_.bands.body ? plan_.bands.pitch / body * fringe : 0);
    plan_.blocks = ceil_div(plan_.bands.batches, tuning::map_block);
    plan_.leftovers = plan_.space.size - plan_.bands.body;
    plan_.block_leftovers = static_cast<int>(ceil_div(plan_.leftovers, plan_.blocks));
    plan_.launch = grid_for(plan_.blocks * tuning::map_block, tuning::map_block, device_.grid);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].mode == access::gather && is_adjacent(i, body)) operands_[i].mode = access::shifted;
      if (work_.operands[i].discarded) operands_[i].mode = access::none;
      operands_[i].advance = locate(plan_.space, operands_[i].map, 0, plan_.pitch);
      operands_[i].repeats = operands_[i].advance == 0;
    }
    compare_views();
    const auto step = static_cast<std::uint64_t>(plan_.width * lead().element_size);
    const bool keeps_alignment =
        depth == 1 || plan_.bands.pitch >= plan_.bands.body || operands_[0].advance % step == 0;
    return (keeps_alignment || body == plan_.bands.body) && plan_.block_leftovers <= tuning::map_block;
  }

  /// Finds what lets a thread load its views with little work.
  void compare_views() {
    plan_.has_only_vectors = plan_.has_only_adjacent = true;
    const operand_plan* last = nullptr;
    for (std::size_t i = outputs(); i < operands_.size(); ++i) {
      if (work_.operands[i].kind != operand_kind::tensor || work_.operands[i].written) continue;
      operand_plan& view = operands_[i];
      view.follows = last != nullptr && last->map == view.map;
      plan_.has_only_vectors &= view.mode == access::vector;
      plan_.has_only_adjacent &= view.mode == access::vector || view.mode == access::shifted;
      last = &view;
    }
  }

  const problem& work_;
  const map_kernels& kernels_;
  const device_facts& device_;
  std::span<operand_plan> operands_;
  axis_list axes_;
  map_plan plan_;
};

}  // namespace

index_space plan_in_order(const problem& work, std::span<operand_plan> operands) {
  return space_of(lay_out(work, operands));
}

map_plan plan_map(const problem& work, const map_kernels& kernels, const device_facts& device,
                  std::span<operand_plan> operands) {
  return map_planner(work, kernels, device, operands).plan();
}

}  // namespace weft::detail
