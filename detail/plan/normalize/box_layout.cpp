#include "box_layout.hpp"

#include <algorithm>
#include <bit>

#include "../../support/tuning.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t chunk_size = tuning::vector_bytes;

tile_amount pieces_of(std::int64_t extent, std::int64_t size, unsigned edge_bit) {
  return {static_cast<int>(size), static_cast<int>(extent - (ceil_div(extent, size) - 1) * size), edge_bit};
}

tile_amount scaled(const tile_amount& amount, std::int64_t by) {
  return {static_cast<int>(amount.usual * by), static_cast<int>(amount.at_edge * by), amount.edge_bit};
}

/// The least distance from `least` on that keeps an address modulo 16. An odd number of chunks spreads over the banks.
std::int64_t pitch_for(std::int64_t least, std::int64_t stride) {
  const std::int64_t pitch = least + ((stride - least) & (chunk_size - 1));
  return pitch % (2 * chunk_size) == 0 ? pitch + chunk_size : pitch;
}

}  // namespace

box_shape::box_shape(const table& of, std::int64_t groups, int blocks) {
  constexpr loop_axis none{1, 0, 0};
  whole = {of.steps[0], of.steps.size() > 1 ? of.steps[1] : none, of.columns.empty() ? none : of.columns[0]};
  // Cutting the outer axis keeps runs whole, if it gives each block about the same.
  const std::int64_t outer = whole[1].extent;
  cut = outer > whole[0].extent || ceil_div(outer, blocks) * blocks - outer <= outer / 8 ? 1 : 0;
  std::int64_t share = ceil_div(whole[cut].extent, blocks);
  if (blocks > 1 && cut == 0 && share > chunk_size * chunk_size / 2) share = ceil_div(share, chunk_size) * chunk_size;
  team = static_cast<int>(ceil_div(whole[cut].extent, share));
  extents[cut] = pieces_of(whole[cut].extent, share, last_of_team);
  extents[1 - cut] = pieces_of(whole[1 - cut].extent, whole[1 - cut].extent, 0);
  extents[group_axis] = pieces_of(whole[group_axis].extent, groups, last_of_groups);

  const loop_axis& first = whole[group_axis];
  boxes.push_back({ceil_div(first.extent, groups), first.source, groups < first.extent ? first.scale * groups : 0});
  for (std::size_t d = 1; d < of.columns.size(); ++d) boxes.push_back(of.columns[d]);
}

box_strides box_shape::strides_of(const operand& one) const {
  box_strides result{};
  for (std::size_t d = 0; d < box_rank; ++d) result[d] = size(d) > 1 ? whole[d].stride(one) * one.element_size : 0;
  return result;
}

std::int64_t box_shape::member_stride(const operand& one) const {
  return team > 1 ? whole[cut].stride(one) * one.element_size * size(cut) : 0;
}

box_walk box_walk_of(const std::array<tile_amount, box_rank>& extents, int near_bits, std::int64_t far_pieces) {
  const auto first = static_cast<unsigned>(extents[0].usual);
  const auto second = static_cast<unsigned>(extents[1].usual);
  const auto far = static_cast<unsigned>(far_pieces);
  return {{first * second * far,
           {first, second},
           {short_divisor(divisor_of(first)), short_divisor(divisor_of(second))},
           {extents[0], extents[1], extents[2]}},
          near_bits,
          far << near_bits,
          short_divisor(divisor_of(far << near_bits))};
}

box_point along(const box_axes& axes, const box_strides& strides) {
  return {static_cast<unsigned>(strides[axes[0]]), static_cast<unsigned>(strides[axes[1]]),
          static_cast<unsigned>(strides[axes[2]])};
}

box_layout::box_layout(const box_shape& shape, const operand& of, int size)
    : shape_(&shape), of_(&of), size_(size), global_(shape.strides_of(of)), strides_(global_) {
  if (size == 0) return;
  for (std::size_t d = 0; d < box_rank; ++d) {
    if (global_[d] != 0) order_.insert_by(d, [&](std::size_t axis) { return global_[axis]; });
  }
  run_bytes_ = of.element_size;
  offset_bits_ = address_of(of) | static_cast<std::uint64_t>(shape.member_stride(of));
  for (const loop_axis& axis : shape.boxes)
    offset_bits_ |= static_cast<std::uint64_t>(axis.stride(of) * of.element_size);

  // Aligned rows of a cache line or more stay runs of their own, so that they can be spread over the banks.
  std::size_t adjacent = 0;
  bool is_open = true;
  for (const std::size_t axis : order_) {
    if (!is_open || global_[axis] != run_bytes_) break;
    const tile_amount& extent = shape.extents[axis];
    if (run_axes_ >= adjacent && (run_bytes_ < tuning::line_bytes || run_bytes_ % chunk_size != 0)) {
      run_ = scaled(extent, run_bytes_);
      run_axes_ = adjacent + 1;
    }
    ++adjacent;
    run_bytes_ *= extent.usual;
    is_open = extent.usual == extent.at_edge;
  }
  for (std::size_t d = adjacent; d < order_.size(); ++d) offset_bits_ |= static_cast<std::uint64_t>(global_[order_[d]]);
  offset_bits_ |= static_cast<std::uint64_t>(run_bytes_);
  of.kind == operand_kind::tensor&& adjacent > 0 && run_.usual >= chunk_size ? lay_out_chunks() : lay_out_elements();
  bytes_ = ceil_div(bytes_, chunk_size) * chunk_size;
}

void box_layout::lay_out_chunks() {
  const bool ragged = (offset_bits_ | static_cast<unsigned>(run_.usual | run_.at_edge)) % chunk_size != 0;
  copy_ = ragged ? box_copy::ragged : box_copy::chunks;
  const std::int64_t gap = ragged ? chunk_size - 1 : 0;  // No two runs may share a chunk.
  bytes_ = run_.usual;
  for (std::size_t d = run_axes_; d < order_.size(); ++d) {
    strides_[order_[d]] = pitch_for(bytes_ + gap, global_[order_[d]]);
    bytes_ += (shape_->size(order_[d]) - 1) * strides_[order_[d]];
  }
  bytes_ += gap;
}

void box_layout::lay_out_elements() {
  run_axes_ = 1;
  run_ = order_.empty() ? tile_amount{} : shape_->extents[order_[0]];
  bytes_ = size_;
  for (const std::size_t axis : order_) {
    strides_[axis] = bytes_;
    bytes_ *= shape_->size(axis);
  }
}

int box_layout::first_radix() const {
  if (copy_ == box_copy::elements) return run_.usual;
  const std::uint64_t bits = offset_bits_ | static_cast<unsigned>(run_.usual) | std::uint64_t{chunk_size};
  return static_cast<int>(ceil_div(run_.usual + chunk_size - (std::int64_t{1} << std::countr_zero(bits)), chunk_size));
}

std::int64_t box_layout::pieces() const {
  std::int64_t count = size_ == 0 ? 0 : first_radix();
  for (std::size_t d = run_axes_; d < order_.size(); ++d) count *= shape_->size(order_[d]);
  return count;
}

bool box_layout::matches(const box_layout& other) const {
  if (size_ != other.size_ || copy_ != other.copy_ || strides_ != other.strides_) return false;
  if (copy_ != box_copy::ragged) return true;
  const auto agree = [](std::int64_t a, std::int64_t b) { return (a - b) % chunk_size == 0; };
  return (address_of(*of_) - address_of(*other.of_)) % chunk_size == 0 &&
         agree(shape_->member_stride(*of_), shape_->member_stride(*other.of_)) &&
         std::ranges::all_of(shape_->boxes, [&](const loop_axis& axis) {
           return agree(axis.stride(*of_) * size_, axis.stride(*other.of_) * size_);
         });
}

bool box_layout::moves() const {
  return std::ranges::any_of(shape_->boxes, [&](const loop_axis& axis) { return axis.stride(*of_) != 0; });
}

box_operand box_layout::at(std::int64_t offset, int threads) const {
  const stride_map across = map_of(shape_->boxes, *of_);
  box_operand result{.base = address_of(*of_),
                     .across = {across.step, across.jumps[0], across.jumps[1]},
                     .by_member = static_cast<std::uint64_t>(shape_->member_stride(*of_)),
                     .offset = static_cast<unsigned>(offset),
                     .copy = copy_,
                     .moves = moves()};
  if (size_ == 0) return result;
  std::array<tile_amount, box_rank> extents{run_};
  box_strides global{};
  box_strides shared{};
  for (std::size_t digit = 0; digit < box_rank && digit + run_axes_ <= order_.size(); ++digit) {
    const std::size_t axis = order_[digit + run_axes_ - 1];
    if (digit > 0) extents[digit] = shape_->extents[axis];
    global[digit] = global_[axis];
    shared[digit] = strides_[axis];
  }
  box_strides passed{};
  if (copy_ != box_copy::elements) {
    extents[0] = {first_radix(), first_radix(), 0};
    global[0] = shared[0] = passed[0] = chunk_size;
    result.run_bytes = run_;
  }

  // Adjacent threads lie along the first digit. They loop along it too, if it is long or there is no other.
  const std::size_t longer = extents[2].usual > extents[1].usual ? 2 : 1;
  const bool loops_along = extents[0].usual > threads / 2 || extents[longer].usual == 1;
  const box_axes axes = loops_along ? box_axes{longer, box_rank - longer, 0} : box_axes{0, box_rank - longer, longer};
  const int near_bits = loops_along ? std::countr_zero(unsigned{tuning::warp}) : 0;
  const std::int64_t loops = std::int64_t{extents[axes[0]].usual} * extents[axes[1]].usual << near_bits;
  const std::int64_t length = ceil_div(extents[axes[2]].usual, 1 << near_bits);
  result.pieces = box_walk_of({extents[axes[0]], extents[axes[1]], extents[axes[2]]}, near_bits,
                              std::clamp<std::int64_t>(threads / loops, 1, length));
  result.global = along(axes, global);
  result.shared = along(axes, shared);
  result.passed = along(axes, passed);
  return result;
}

}  // namespace weft::detail
