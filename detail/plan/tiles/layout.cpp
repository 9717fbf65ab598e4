#include "layout.hpp"

#include <cstdlib>

#include "../../checks/shapes.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t chunk = tuning::vector_bytes;

constexpr std::int64_t sector = tuning::sector_bytes;
constexpr std::size_t along_run = max_rank;

constexpr std::int64_t in_chunks(std::int64_t bytes) { return (bytes + chunk - 1) / chunk * chunk; }

/// Threads that lie a multiple of two chunks apart meet in four banks or fewer.
constexpr bool crowds_banks(std::int64_t stride) { return stride % (2 * chunk) == 0; }

}  // namespace

axis_order memory_order(const short_list<tile_axis>& axes, const operand& of) {
  const auto stride = [&](std::size_t d) { return std::abs(axes[d].whole.stride(of)); };
  axis_order order;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    if (stride(d) != 0) order.insert_by(d, stride);
  }
  return order;
}

tile_layout::tile_layout(const short_list<tile_axis>& axes, const operand& of)
    : axes_(axes), of_(of), order_(memory_order(axes, of)), span_(of.element_size) {
  bool in_run = true;
  for (const std::size_t d : order_) {
    const tile_axis& axis = axes[d];
    const auto stride = static_cast<std::int64_t>(axis.byte_stride(of));
    if (in_run && extends_run(of, std::abs(stride), span_) && !crowds_banks(stride)) {
      strides_[d] = stride;
      ++run_axes_;
      in_run = axis.size == axis.whole.extent;
    } else {
      // Far enough apart that no two runs share a chunk, and congruent to the stride in global memory.
      const std::int64_t least = span_ + chunk - 1;
      strides_[d] = least + ((stride % chunk - least) & (chunk - 1));
      if (crowds_banks(strides_[d])) strides_[d] += chunk;
      in_run = false;
    }
    span_ += (axis.size - 1) * std::abs(strides_[d]);
    if (strides_[d] < 0) low_ += (axis.size - 1) * strides_[d];
  }
}

std::int64_t tile_layout::headroom() const { return in_chunks(-low_); }

std::int64_t tile_layout::bytes() const { return headroom() + in_chunks(chunk - 1 + low_ + span_); }

void tile_layout::measure_runs(tile_copy& copy) const {
  const auto element = static_cast<int>(of_.element_size);
  copy.run_start = {0, 0, 0};
  copy.run_bytes = {element, element, 0};
  for (std::size_t i = 0; i < run_axes_; ++i) {
    const tile_amount extent = axes_[order_[i]].amount();
    const auto stride = static_cast<int>(strides_[order_[i]]);
    const auto extend = [&](tile_amount& amount, int by) {
      amount = {amount.usual + (extent.usual - 1) * by, amount.at_edge + (extent.at_edge - 1) * by, extent.edge_bit};
    };
    extend(copy.run_bytes, std::abs(stride));
    extend(copy.run_start, std::min(stride, 0));
  }
}

std::int64_t tile_layout::run_alignment(const tile_copy& copy) const {
  auto bits = static_cast<std::uint64_t>(sector) |
              (address_of(of_) + static_cast<std::uint64_t>(copy.run_start.usual)) |
              static_cast<std::uint64_t>(copy.run_start.at_edge - copy.run_start.usual);
  for (std::size_t i = 0; i < order_.size(); ++i) {
    const tile_axis& axis = axes_[order_[i]];
    if (i >= run_axes_ && axis.size > 1) bits |= axis.byte_stride(of_);
    if (axis.tiles() > 1) bits |= axis.byte_stride(of_) * static_cast<std::uint64_t>(axis.size);
  }
  return static_cast<std::int64_t>(bits & -bits);
}

void tile_layout::bound(tile_copy& copy, bool whole_chunks) const {
  const offset_range offsets = offsets_of(of_.own).value_or(offset_range{});
  copy.lowest = address_of(of_) + static_cast<std::uint64_t>(offsets.low * of_.element_size);
  copy.span = static_cast<std::uint64_t>((offsets.high - offsets.low + 1) * of_.element_size);
  std::uint64_t below = chunk;
  std::uint64_t reach = 2 * chunk + static_cast<std::uint64_t>(of_.element_size);
  for (const tile_axis& axis : axes_) {
    const std::int64_t across = (axis.size - 1) * axis.whole.stride(of_) * of_.element_size;
    below += static_cast<std::uint64_t>(std::max<std::int64_t>(-across, 0));
    reach += static_cast<std::uint64_t>(std::abs(across));
  }
  const bool always = whole_chunks || (copy.lowest | copy.span) % chunk == 0;
  copy.first_inner_origin = always ? copy.lowest : copy.lowest + below;
  copy.inner_origins = always ? copy.span : copy.span - std::min(copy.span, reach);
}

run_walk tile_layout::run_walk_of(const planned_walk& planned, std::int64_t bytes) const {
  const auto global = [&](std::size_t d) {
    return d == along_run ? static_cast<std::uint64_t>(bytes) : axes_[d].byte_stride(of_);
  };
  return {planned.shape, planned.strides<std::uint64_t>(global),
          planned.strides<unsigned>([&](std::size_t d) { return d == along_run ? bytes : strides_[d]; }),
          planned.strides<unsigned>([&](std::size_t d) { return d == along_run ? bytes : 0; })};
}

tile_copy tile_layout::copy_at(std::int64_t offset, int threads) const {
  tile_copy copy;
  copy.offset = static_cast<int>(offset + headroom());
  measure_runs(copy);

  const std::int64_t alignment = run_alignment(copy);
  const auto walk_of = [&](std::int64_t places, std::int64_t stride) {
    walk_axes axes;
    axes.push_back({{static_cast<int>(places), static_cast<int>(places), 0}, along_run});
    for (std::size_t i = run_axes_; i < order_.size(); ++i) axes.push_back({axes_[order_[i]].amount(), order_[i]});
    if (places > 0 && !of_.discarded)
      return run_walk_of(plan_walk(axes, {.threads = threads, .adjacent = tuning::warp}), stride);
    run_walk none;
    none.over.items = 0;
    return none;
  };
  if (of_.written) {
    const auto leftover = [&](std::int64_t bytes) {
      return std::min(bytes, bytes % sector + (alignment < sector ? sector : 0));
    };
    copy.chunks = walk_of(copy.run_bytes.usual / sector * (sector / chunk), chunk);
    copy.leftovers = walk_of(std::max(leftover(copy.run_bytes.usual), leftover(copy.run_bytes.at_edge)) / of_.alignment,
                             of_.alignment);
  } else {
    copy.chunks = walk_of(ceil_div(copy.run_bytes.usual + chunk - std::min(alignment, chunk), chunk), chunk);
    bound(copy, (alignment | copy.run_bytes.usual | copy.run_bytes.at_edge) % chunk == 0);
  }
  return copy;
}

}  // namespace weft::detail
