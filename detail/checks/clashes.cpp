// Views whose ranges of addresses lie apart share no byte, so sorting settles most lists. Views that interleave, as
// the columns of a matrix do, lie apart modulo one of their strides, and are sorted again by that. Only what no stride
// separates is compared in pairs.
#include "clashes.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace weft::detail {
namespace {

using range_span = std::span<claimed_range>;

/// So few are compared in pairs at once.
constexpr std::size_t few_claims = 4;

/// Slices of one array have a stride for each axis, and as many again if some take steps.
constexpr int most_periods = 2 * max_rank;

/// The pairs that one search may compare: a fraction of a second, and a share for each claim.
constexpr std::int64_t least_pairs = 1 << 20;
constexpr std::int64_t pairs_per_claim = 64;

constexpr std::uint64_t no_period = std::numeric_limits<std::uint64_t>::max();

/// The addresses of a list's members mostly rise, so this merges the rising runs that it finds, in pairs.
void sort_by_start(range_span ranges) {
  const auto by_start = [](const claimed_range& a, const claimed_range& b) { return a.start < b.start; };
  std::vector<claimed_range> left;
  for (bool is_one_run = false; !is_one_run;) {
    for (auto first = ranges.begin();;) {
      const auto middle = std::is_sorted_until(first, ranges.end(), by_start);
      const auto last = std::is_sorted_until(middle, ranges.end(), by_start);
      is_one_run = first == ranges.begin() && last == ranges.end();
      if (middle == last) break;
      left.assign(first, middle);
      auto right = middle;
      for (const claimed_range& one : left) {
        while (right != last && by_start(*right, one)) *first++ = *right++;
        *first++ = one;
      }
      first = last;
      if (last == ranges.end()) break;
    }
  }
}

claimed_range whole_range(const claim& of, std::size_t number) {
  return {of.bytes.lowest, of.bytes.lowest + static_cast<std::uint64_t>(of.bytes.span), number};
}

/// Calls `use(stride, steps)` for each axis that moves, with the stride's magnitude in bytes.
template <class Use>
void for_each_stride(const region& of, const Use& use) {
  const auto& [shape, strides] = *of.strided;
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    use(static_cast<std::uint64_t>(std::abs(strides[axis]) * of.element_size),
        static_cast<std::uint64_t>(shape[axis] - 1));
  }
}

class clash_search {
 public:
  explicit clash_search(std::span<const claim> claims)
      : claims_(claims), pairs_left_(least_pairs + pairs_per_claim * std::ssize(claims)) {}

  /// Looks within each chain of sorted ranges that meet.
  // NOLINTNEXTLINE(misc-no-recursion): it is at most `most_periods` deep
  std::optional<clash> among(range_span sorted, std::uint64_t period, int periods_left) {
    for (std::size_t first = 0, next = 0; first < sorted.size(); first = next) {
      std::uint64_t end = sorted[next++].end;
      for (; next < sorted.size() && sorted[next].start < end; ++next) end = std::max(end, sorted[next].end);
      if (next - first == 1) continue;
      if (auto found = within(sorted.subspan(first, next - first), period, periods_left)) return found;
    }
    return {};
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): as above
  std::optional<clash> within(range_span chain, std::uint64_t last_period, int periods_left) {
    if (std::ranges::none_of(chain, [&](const claimed_range& one) { return claims_[one.number].written; })) return {};
    const std::uint64_t period = chain.size() > few_claims && periods_left > 0 ? next_period(chain, last_period) : 0;
    if (period == 0) return in_pairs(chain);
    wrap(chain, period);
    return among(chain, period, periods_left - 1);
  }

  /// The greatest stride below `last` that leaves gaps, or 0.
  [[nodiscard]] std::uint64_t next_period(range_span chain, std::uint64_t last) const {
    std::uint64_t period = 0;
    for (const claimed_range& one : chain) {
      const region& bytes = claims_[one.number].bytes;
      for_each_stride(bytes, [&](std::uint64_t stride, std::uint64_t /*steps*/) {
        if (stride < last && stride > static_cast<std::uint64_t>(bytes.element_size)) period = std::max(period, stride);
      });
    }
    return period;
  }

  /// Takes the ranges modulo `period`, and sorts them so that those that meet on that circle form a chain.
  void wrap(range_span ranges, std::uint64_t period) const {
    std::uint64_t end = period;
    for (claimed_range& one : ranges) {
      const region& bytes = claims_[one.number].bytes;
      one.start = bytes.lowest % period;
      one.end = one.start + static_cast<std::uint64_t>(bytes.element_size);
      for_each_stride(bytes, [&](std::uint64_t stride, std::uint64_t steps) {
        if (stride % period != 0) one.end += stride * steps;
      });
      end = std::max(end, one.end);
    }
    sort_by_start(ranges);
    // The ranges that the last ones reach by going round move one turn on, behind those.
    auto reached = ranges.begin();
    for (; reached != ranges.end() && reached->start + period < end; ++reached) {
      *reached = {reached->start + period, reached->end + period, reached->number};
      end = std::max(end, reached->end);
    }
    if (reached == ranges.end()) ranges.front().end = end;  // The chain has closed, so they are all in it.
    std::ranges::rotate(ranges, reached);
  }

  /// Sweeps memory, and compares each claim with those that have begun and not ended.
  std::optional<clash> in_pairs(range_span ranges) {
    for (claimed_range& one : ranges) one = whole_range(claims_[one.number], one.number);
    sort_by_start(ranges);
    open_writes_.clear();
    open_reads_.clear();
    for (const claimed_range& one : ranges) {
      const bool written = claims_[one.number].written;
      std::optional<clash> found = against(open_writes_, one);
      if (!found && written) found = against(open_reads_, one);
      if (found) return found;
      (written ? open_writes_ : open_reads_).push_back(one);
    }
    return {};
  }

  std::optional<clash> against(std::vector<claimed_range>& open, const claimed_range& one) {
    std::erase_if(open, [&](const claimed_range& earlier) { return earlier.end <= one.start; });
    for (const claimed_range& earlier : open) {
      const claim& before = claims_[earlier.number];
      const overlap answer =
          --pairs_left_ < 0 ? overlap::unknown : find_overlap(before.bytes, claims_[one.number].bytes);
      if (answer == overlap::none) continue;
      return before.written ? clash{earlier.number, one.number, answer} : clash{one.number, earlier.number, answer};
    }
    return {};
  }

  std::span<const claim> claims_;
  std::int64_t pairs_left_;
  std::vector<claimed_range> open_writes_;
  std::vector<claimed_range> open_reads_;
};

}  // namespace

std::vector<claimed_range> in_address_order(std::span<const claim> claims) {
  std::vector<claimed_range> ranges(claims.size());
  for (std::size_t i = 0; i < claims.size(); ++i) ranges[i] = whole_range(claims[i], i);
  sort_by_start(ranges);
  return ranges;
}

std::optional<clash> find_clash(std::span<const claim> claims, std::span<claimed_range> ranges) {
  return clash_search(claims).among(ranges, no_period, most_periods);
}

}  // namespace weft::detail
