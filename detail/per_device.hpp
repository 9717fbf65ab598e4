// A value that is made once for each device, and read from any thread without a lock.
#pragma once

#include <atomic>
#include <mutex>

namespace weft::detail {

/// Entries are never freed, so ops may still run while the process exits.
template <class T>
class per_device {
 public:
  template <class Make>
  const T& get(int ordinal, const Make& make) {
    if (const T* const found = find(ordinal)) return *found;
    const std::scoped_lock lock(adding_);
    if (const T* const found = find(ordinal)) return *found;
    newest_ = new entry{ordinal, make(), newest_};
    return newest_.load()->value;
  }

 private:
  struct entry {
    int ordinal;
    T value;
    const entry* older;
  };

  [[nodiscard]] const T* find(int ordinal) const {
    for (const entry* one = newest_; one != nullptr; one = one->older) {
      if (one->ordinal == ordinal) return &one->value;
    }
    return nullptr;
  }

  std::atomic<const entry*> newest_{nullptr};
  std::mutex adding_;
};

}  // namespace weft::detail
