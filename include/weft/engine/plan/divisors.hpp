// Division by a number that the planner knows, without a divide instruction.
#pragma once

#include <cstdint>
#include <weft/config.hpp>

namespace weft::detail {

/// Divides any number from 0 to 2^63 - 1 by a multiplication and a shift.
struct divisor {
  std::int64_t value = 1;
  std::uint64_t multiplier = 0;
  int shift = 0;

  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t quotient(std::int64_t n) const {
    const std::uint64_t doubled = static_cast<std::uint64_t>(n) << 1;
#ifdef __CUDA_ARCH__
    return static_cast<std::int64_t>(__umul64hi(doubled, multiplier) >> shift);
#else
    return static_cast<std::int64_t>((static_cast<__uint128_t>(doubled) * multiplier) >> (64 + shift));
#endif
  }

  /// The same for a third of the cost, where both numbers are below 2^31.
  [[nodiscard]] WEFT_HOST_DEVICE std::int32_t quotient(std::int32_t n) const {
    const auto upper = static_cast<std::uint32_t>((multiplier >> 32) + 1);
    const auto high = static_cast<std::uint32_t>((std::uint64_t{static_cast<std::uint32_t>(n) << 1} * upper) >> 32);
    return static_cast<std::int32_t>(high >> shift);
  }
};

/// A `divisor` for numbers below 2^31. A short kernel waits for each line of its parameters, so they are kept small.
struct short_divisor {
  unsigned multiplier = 0;
  int shift = 0;

  short_divisor() = default;
  explicit short_divisor(const divisor& whole)
      : multiplier(static_cast<unsigned>((whole.multiplier >> 32) + 1)), shift(whole.shift) {}

  [[nodiscard]] WEFT_HOST_DEVICE unsigned quotient(unsigned n) const {
#ifdef __CUDA_ARCH__
    return __umulhi(n << 1, multiplier) >> shift;
#else
    return static_cast<unsigned>((std::uint64_t{n << 1} * multiplier) >> 32) >> shift;
#endif
  }
};

/// Divides by a multiplication, where dividend times divisor is below 2^31.
struct small_divisor {
  int value = 1;
  unsigned multiplier = (1U << 31) + 1;

  [[nodiscard]] WEFT_HOST_DEVICE int quotient(int n) const {
    return static_cast<int>((std::uint64_t{static_cast<unsigned>(2 * n)} * multiplier) >> 32);
  }
};

}  // namespace weft::detail
