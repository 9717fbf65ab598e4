// A short list of 64-bit integers: a shape, strides or axes.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/config.hpp>
#include <weft/error.hpp>

namespace weft {

inline constexpr int max_rank = 8;

namespace detail {

template <class T>
concept integer = std::is_integral_v<std::remove_cvref_t<T>>;

template <class Range>
concept integer_range = (std::is_array_v<Range> && integer<std::remove_extent_t<Range>>) || requires(const Range& r) {
  { *r.begin() } -> integer;
  r.end();
};

[[noreturn]] void fail_too_many_axes();

}  // namespace detail

/// Up to `max_rank` integers, from braces of any integer types or from a range. More is an error.
class dims {
 public:
  constexpr dims() = default;

  template <detail::integer... Values>
    requires(sizeof...(Values) > 0)
  WEFT_HOST_DEVICE constexpr dims(Values... values) {
    (push_back(static_cast<std::int64_t>(values)), ...);
  }

  template <detail::integer_range Range>
  dims(const Range& range) {
    for (const auto value : range) push_back(static_cast<std::int64_t>(value));
  }

  WEFT_HOST_DEVICE constexpr void push_back(std::int64_t value) {
    if (size_ == max_rank) {
#ifdef __CUDA_ARCH__
      __trap();
#else
      detail::fail_too_many_axes();
#endif
    }
    values_[size_++] = value;
  }

  [[nodiscard]] WEFT_HOST_DEVICE constexpr std::int64_t size() const { return size_; }
  WEFT_HOST_DEVICE constexpr std::int64_t operator[](std::int64_t i) const { return values_[i]; }
  WEFT_HOST_DEVICE constexpr std::int64_t& operator[](std::int64_t i) { return values_[i]; }
  [[nodiscard]] WEFT_HOST_DEVICE constexpr const std::int64_t* begin() const { return values_; }
  [[nodiscard]] WEFT_HOST_DEVICE constexpr const std::int64_t* end() const { return values_ + size_; }

  friend WEFT_HOST_DEVICE constexpr bool operator==(const dims& a, const dims& b) {
    bool same = a.size_ == b.size_;
    for (std::int64_t i = 0; same && i < a.size_; ++i) same = a[i] == b[i];
    return same;
  }

 private:
  std::int64_t values_[max_rank]{};
  std::int64_t size_ = 0;
};

}  // namespace weft
