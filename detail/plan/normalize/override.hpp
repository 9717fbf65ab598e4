// Lets the benchmark and the tests run plans that the planner would not pick.
#pragma once

#include <functional>
#include <span>
#include <utility>

namespace weft::detail {

/// While it lives, the normalizes of the thread that made it are planned at each call, and take the option that
/// `choose` returns. For null they do without that kind of plan.
template <class Option>
class option_override {
 public:
  using chooser = std::function<const Option*(std::span<const Option>)>;

  explicit option_override(chooser choose) : choose_(std::move(choose)) { overriding() = &choose_; }
  option_override(const option_override&) = delete;
  option_override& operator=(const option_override&) = delete;
  ~option_override() { overriding() = nullptr; }

  /// This thread's, or null.
  static const chooser* current() { return overriding(); }

 private:
  static const chooser*& overriding() {
    thread_local const chooser* of_thread = nullptr;
    return of_thread;
  }

  chooser choose_;
};

}  // namespace weft::detail
