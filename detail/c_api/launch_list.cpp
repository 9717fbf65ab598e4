// The scratch memory is not known when an op is recorded, so it gets a stand-in. A replay moves the origins that lie in
// that, and each launch moves the addresses that it has named with them.
#include "launch_list.hpp"

#include <algorithm>
#include <limits>

#include "../support/short_list.hpp"

namespace weft::detail {
namespace {

bool runs_together(const recorded_launch& one) { return one.planned.request.cluster_size.has_value(); }

}  // namespace

launch_list::launch_list(const gpu& on, std::size_t scratch_bytes, const std::function<void(const gpu&)>& enqueue)
    : scratch_bytes_(scratch_bytes) {
  const auto record = [&](std::size_t teams) {
    recorder taker(teams);
    enqueue(on.with_scratch(reinterpret_cast<void*>(stand_in), scratch_bytes));  // NOLINT(performance-no-int-to-ptr)
    return std::move(taker).launches();
  };
  std::vector<recorded_launch> usual = record(std::numeric_limits<std::size_t>::max());
  const auto teams = static_cast<std::size_t>(std::ranges::count_if(usual, runs_together));
  for (std::size_t held = 0; held < teams; ++held) variants_.push_back(record(held));
  variants_.push_back(std::move(usual));
}

void launch_list::replay(const gpu& on, const char* op, void* scratch) const {
  const std::uint64_t shift = aligned_scratch(reinterpret_cast<std::uint64_t>(scratch)) - stand_in;
  const std::vector<recorded_launch>* launches = &variants_.back();
  std::size_t held = 0;
  for (std::size_t next = 0; next < launches->size();) {
    const recorded_launch& one = (*launches)[next];
    short_list<std::uint64_t, max_operands + 2> origins;
    for (const std::uint64_t origin : one.origins)
      origins.push_back(origin - stand_in < scratch_bytes_ ? origin + shift : origin);
    if (launch(on, op, one.planned, {one.job.data(), one.job.size()}, origins)) {
      held += runs_together(one) ? 1 : 0;
      ++next;
    } else {
      launches = &variants_[held];
    }
  }
}

}  // namespace weft::detail
