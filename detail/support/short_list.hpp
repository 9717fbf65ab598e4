// A list with a small fixed capacity, so that a call needs no heap.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>
#include <weft/dims.hpp>

namespace weft::detail {

template <class T, std::size_t Capacity = max_rank>
class short_list {
 public:
  static constexpr std::size_t capacity = Capacity;

  short_list() {}  // NOLINT(modernize-use-equals-default): that would clear the items under `{}`

  void push_back(const T& item) { ::new (items_ + size_++) T(item); }
  void clear() { size_ = 0; }

  /// Keeps the list in order of `key`, with equal ones in the order in which they came.
  template <class Key>
  void insert_by(const T& item, const Key& key) {
    std::size_t place = size_;
    push_back(item);
    for (; place > 0 && key(item) < key(items_[place - 1]); --place) items_[place] = items_[place - 1];
    items_[place] = item;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  const T& operator[](std::size_t i) const { return items_[i]; }
  T& operator[](std::size_t i) { return items_[i]; }
  [[nodiscard]] const T* begin() const { return items_; }
  [[nodiscard]] const T* end() const { return items_ + size_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }

 private:
  static_assert(std::is_trivially_copyable_v<T>);

  union {  // Constructing every item would take longer than most uses do.
    T items_[Capacity];
  };
  std::size_t size_ = 0;
};

}  // namespace weft::detail
