// Planning takes longer than a launch, and a program makes the same few calls again and again. So schedules are kept.
#pragma once

#include <memory>
#include <string_view>

#include "../cuda/runtime.hpp"
#include "../support/short_list.hpp"
#include "schedule.hpp"

namespace weft::detail {

/// All that a plan depends on: the kernels, the device, the executor's limits, and the problem, with only the alignment
/// of each address, and whether it is next to the one before it.
class plan_key {
 public:
  plan_key(const gpu& on, const problem& work, const void* kernel);

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.begin()), words_.size() * sizeof(std::int64_t)};
  }

 private:
  short_list<std::int64_t, 8 + max_rank + (max_operands + 1) * (2 + max_rank)> words_;
};

using shared_schedule = std::shared_ptr<const schedule>;

/// Null if there is none.
shared_schedule recall(const plan_key& key);
void remember(const plan_key& key, const shared_schedule& made);

/// The schedule that `make(device)` gives for this problem and `kernel`, which stands for all of the call's. If `anew`,
/// it is made in any case, and not kept.
template <class Make>
shared_schedule remembered(const gpu& on, const problem& work, const void* kernel, bool anew, const Make& make) {
  const plan_key key(on, work, kernel);
  shared_schedule found = anew ? nullptr : recall(key);
  if (found != nullptr) return found;
  found = std::make_shared<const schedule>(make(facts_for(on, work.op)));
  if (!anew) remember(key, found);
  return found;
}

}  // namespace weft::detail
