#include "remembered.hpp"

#include <deque>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>

#include "../support/tuning.hpp"

namespace weft::detail {
namespace {

struct kept_schedules {
  std::shared_mutex guard;
  std::deque<std::string> keys;  ///< the oldest first
  std::unordered_map<std::string_view, shared_schedule> by_key;
  std::size_t bytes = 0;
};

kept_schedules& all_kept() {
  static kept_schedules& kept = *new kept_schedules;  // Never freed, so ops may still run while the process exits.
  return kept;
}

std::size_t bytes_to_keep(std::string_view key, const schedule& one) {
  std::size_t bytes = key.size() + sizeof(schedule);
  for (const planned_launch& each : one.launches) {
    bytes += sizeof(each) + each.words.capacity() * sizeof(std::uint64_t) +
             each.addresses.capacity() * sizeof(named_address);
  }
  return bytes;
}

}  // namespace

plan_key::plan_key(const gpu& on, const problem& work, const void* kernel) {
  const gpu_options& options = options_of(on);
  const std::int64_t flags = std::int64_t{options.independent_blocks} + 2 * std::int64_t{work.follows_a_sweep};
  for (const std::int64_t word :
       {reinterpret_cast<std::int64_t>(kernel), std::int64_t{current_device(work.op)}, options.limits.x,
        options.limits.y, options.limits.z, flags, std::int64_t{work.reduced}, work.shape.size()})
    words_.push_back(word);
  for (const std::int64_t extent : work.shape) words_.push_back(extent);
  for (const operand& one : work.operands) {
    const bool is_first = &one == work.operands.data();
    words_.push_back(4 * one.element_size + (is_first ? 0 : elements_between(*(&one - 1), one)));
    words_.push_back((2 * static_cast<std::int64_t>(one.kind) + std::int64_t{one.discarded}) * tuning::sector_bytes +
                     static_cast<std::int64_t>(address_of(one) % tuning::sector_bytes));
    for (const std::int64_t stride : one.strides) words_.push_back(stride);
  }
}

shared_schedule recall(const plan_key& key) {
  kept_schedules& kept = all_kept();
  const std::shared_lock reading(kept.guard);
  const auto found = kept.by_key.find(key.bytes());
  return found == kept.by_key.end() ? nullptr : found->second;
}

void remember(const plan_key& key, const shared_schedule& made) {
  kept_schedules& kept = all_kept();
  const std::scoped_lock writing(kept.guard);
  if (kept.by_key.contains(key.bytes())) return;
  kept.by_key.emplace(kept.keys.emplace_back(key.bytes()), made);
  kept.bytes += bytes_to_keep(key.bytes(), *made);
  for (; kept.bytes > tuning::remembered_plan_bytes; kept.keys.pop_front()) {
    const auto oldest = kept.by_key.extract(kept.keys.front());
    if (oldest) kept.bytes -= bytes_to_keep(oldest.key(), *oldest.mapped());
  }
}

}  // namespace weft::detail
