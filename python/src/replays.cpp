#include "replays.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "../../detail/cuda/recorder.hpp"
#include "../../detail/cuda/runtime.hpp"
#include "../../detail/support/dtypes.hpp"
#include "../../detail/support/tuning.hpp"

namespace weft::python {
namespace {

using namespace detail;

constexpr const char* op_name = "torch";

/// How much scratch memory the op that is being recorded has asked for.
thread_local std::size_t stand_in_bytes = 0;

void* allocate_stand_in(std::size_t bytes, cudaStream_t /*stream*/) {
  const std::uint64_t address = stand_in + std::exchange(stand_in_bytes, stand_in_bytes + aligned_scratch(bytes));
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// An op's launches. Each address in them is the distance from one of these origins: the outline's stretches, the
/// scratch memory, and zero.
class replay {
 public:
  replay(const gpu& on, const call_outline& outline, const outlined_op& op) {
    gpu_options options = options_of(on);
    options.allocator = {allocate_stand_in, [](void* /*memory*/) {}};
    stand_in_bytes = 0;
    recorder taker(std::numeric_limits<std::size_t>::max());
    op.enqueue(gpu{options}, op.what, op.norm);
    launches_ = std::move(taker).launches();
    scratch_bytes_ = stand_in_bytes;

    std::vector<call_outline::stretch> places(outline.stretches().begin(), outline.stretches().end());
    places.push_back({stand_in, scratch_bytes_});
    for (recorded_launch& one : launches_) {
      for (named_address& named : one.planned.addresses) {
        const std::uint64_t origin = one.origins[named.origin];
        const auto place = std::ranges::find_if(places, [&](const auto& each) { return each.holds(origin); });
        one.planned.words[named.word] += origin - (place == places.end() ? 0 : place->first);
        named.origin = static_cast<std::size_t>(place - places.begin());
      }
    }
  }

  /// Returns false if the stream's share of the GPU cannot hold a cluster.
  [[nodiscard]] bool run(const gpu& on, const call_outline& outline) const {
    const scratch memory(on, op_name, scratch_bytes_);
    short_list<std::uint64_t, call_outline::most_arrays + 2> origins;
    for (const auto& each : outline.stretches()) origins.push_back(each.first);
    origins.push_back(reinterpret_cast<std::uint64_t>(memory.data()));
    origins.push_back(0);
    return std::ranges::all_of(launches_, [&](const recorded_launch& one) {
      return launch(on, op_name, one.planned, {one.job.data(), one.job.size()}, origins);
    });
  }

 private:
  std::vector<recorded_launch> launches_;
  std::size_t scratch_bytes_;
};

struct kept_replays {
  std::deque<std::string> keys;  ///< the oldest first
  std::unordered_map<std::string_view, replay> by_key;
};

}  // namespace

void call_outline::add_array(const raw_array& array) {
  const auto rank = std::ssize(array.shape);
  is_whole_ &= rank <= max_rank;
  words_.push_back(array.present ? 4 * rank + static_cast<std::int64_t>(array.type) : -1);
  if (!array.present || !is_whole_) return;
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    words_.push_back(array.shape[axis]);
    words_.push_back(array.strides[axis]);
    is_whole_ &= array.shape[axis] > 0 && array.strides[axis] >= 0;
    last += (array.shape[axis] - 1) * array.strides[axis];
  }
  add_stretch(array.data, (last + 1) * size_of(static_cast<dtype>(array.type)));
}

void call_outline::add_bytes(const void* data, std::int64_t bytes) {
  words_.push_back(data == nullptr ? -1 : bytes);
  if (data != nullptr) add_stretch(data, bytes);
}

void call_outline::add_stretch(const void* data, std::int64_t bytes) {
  const stretch own{reinterpret_cast<std::uint64_t>(data), static_cast<std::uint64_t>(bytes)};
  std::uint64_t twins = 0;  // a bit for each that begins where it does
  for (const stretch& other : stretches_) {
    twins = 2 * twins + std::uint64_t{other.first == own.first};
    is_whole_ &= other.first == own.first || !(own.holds(other.first) || other.holds(own.first));
  }
  is_whole_ &= data != nullptr && bytes > 0;
  stretches_.push_back(own);
  words_.push_back(static_cast<std::int64_t>(twins * tuning::sector_bytes + own.first % tuning::sector_bytes));
}

void run_or_replay(const gpu& on, const call_outline& outline, const outlined_op& op) {
  thread_local kept_replays kept;
  if (!outline.is_whole()) return op.enqueue(on, op.what, op.norm);
  auto found = kept.by_key.find(outline.key());
  if (found == kept.by_key.end()) {
    replay made(on, outline, op);
    if (kept.keys.size() == tuning::remembered_replays) {
      kept.by_key.erase(kept.keys.front());
      kept.keys.pop_front();
    }
    found = kept.by_key.emplace(kept.keys.emplace_back(outline.key()), std::move(made)).first;
  }
  if (!found->second.run(on, outline)) op.enqueue(on, op.what, op.norm);
}

}  // namespace weft::python
