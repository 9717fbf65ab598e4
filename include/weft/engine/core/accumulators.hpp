// The arithmetic of the built-in reducers, written to the interface that a user's reducer has.
#pragma once

#include <cmath>
#include <cstdint>
#include <weft/engine/core/convert.hpp>
#include <weft/engine/core/denominator.hpp>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/core/sources.hpp>
#include <weft/functors.hpp>

namespace weft::detail {

template <class Total, class Operation, int Identity>
struct running_total {
  [[nodiscard]] WEFT_HOST_DEVICE Total identity() const { return Identity; }
  [[nodiscard]] WEFT_HOST_DEVICE Total merge(Total a, Total b) const { return Operation{}(a, b); }
  template <class T>
  [[nodiscard]] WEFT_HOST_DEVICE Total step(Total total, T x) const {
    return merge(total, static_cast<Total>(x));
  }
};

template <class Real>
struct mean_of : running_total<Real, plus, 0> {
  [[nodiscard]] WEFT_HOST_DEVICE Real finish(Real total, std::int64_t count) const {
    return total / static_cast<Real>(count);
  }
};

/// Sums deviations from a pivot, which costs three operations an element and no division. The pivot starts as the
/// first element, and each merge moves it to the mean. The engines merge every few dozen steps at most, which bounds
/// the cancellation that an outlier as first element can cause.
template <class Real>
struct moments_of : has_quick_step {
  struct state {
    Real count, pivot, deviations, squares;
  };
  struct result {
    Real mean, variance;
  };

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }

  template <class T>
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, T element) const {
    s.pivot = s.count == 0 ? static_cast<Real>(element) : s.pivot;
    return quick_step(s, element);
  }

  template <class T>
  [[nodiscard]] WEFT_HOST_DEVICE state quick_step(state s, T element) const {
    const Real deviation = static_cast<Real>(element) - s.pivot;
    return {s.count + 1, s.pivot, s.deviations + deviation, s.squares + deviation * deviation};
  }

  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    const Real count = a.count + b.count;
    const Real origin = a.count == 0 ? b.pivot : a.pivot;
    const Real deviations = a.deviations + b.deviations + b.count * (b.pivot - origin);
    const Real pivot = origin + deviations * rough_reciprocal(count);
    a = moved(a, pivot);
    b = moved(b, pivot);
    return {count, pivot, a.deviations + b.deviations, a.squares + b.squares};
  }

  [[nodiscard]] WEFT_HOST_DEVICE result finish(state s, std::int64_t count) const {
    const auto n = static_cast<Real>(count);
    const Real offset = s.deviations / n;
    return {s.pivot + offset, relu{}(s.squares / n - offset * offset)};
  }

  WEFT_HOST_DEVICE static state moved(state s, Real pivot) {
    const Real shift = s.pivot - pivot;
    const Real deviations = s.deviations + s.count * shift;
    return {s.count, pivot, deviations, s.squares + shift * (s.deviations + deviations)};
  }

  /// Any pivot near the mean serves, so a single-precision estimate does.
  WEFT_HOST_DEVICE static Real rough_reciprocal(Real count) {
    const float divisor = fmaxf(static_cast<float>(count), 1.0F);
#ifdef __CUDA_ARCH__
    return __fdividef(1.0F, divisor);
#else
    return 1.0F / divisor;
#endif
  }
};

template <class T, bool Greatest>
struct extreme {
  [[nodiscard]] WEFT_HOST_DEVICE T identity() const { return Greatest ? lowest<T> : highest<T>; }
  [[nodiscard]] WEFT_HOST_DEVICE T step(T best, T x) const { return merge(best, x); }
  [[nodiscard]] WEFT_HOST_DEVICE T merge(T a, T b) const {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<T, float>) {  // One instruction in the place of three.
      if constexpr (Greatest) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      if constexpr (!Greatest) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    }
#endif
    return Greatest ? maximum{}(a, b) : minimum{}(a, b);
  }
};

/// The peak starts finite, so that an element of minus infinity adds 0 and needs no test.
template <class Real>
struct logsumexp_of {
  struct state {
    Real peak, total;  ///< total is the sum of exp(x - peak)
  };

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {least, 0}; }

  template <class T>
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, T x) const {
    return merge(s, {static_cast<Real>(x), 1});
  }

  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    const Real rise = b.peak - a.peak;
    const Real share = exp_of_minus(std::fabs(rise));
    return {extreme<Real, true>{}.merge(a.peak, b.peak),
            rise > 0 ? a.total * share + b.total : b.total * share + a.total};
  }

  /// Two infinite peaks have no difference, and so leave no total.
  [[nodiscard]] WEFT_HOST_DEVICE Real finish(state s, std::int64_t /*count*/) const {
    return s.peak == highest<Real> ? s.peak : s.peak + std::log(s.total);
  }

 private:
  static constexpr Real least = std::numeric_limits<Real>::lowest();

  /// The error of the GPU's instruction grows with x, but the result shrinks much faster.
  WEFT_HOST_DEVICE static Real exp_of_minus(Real x) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) {
      x *= -1.442695041F;
      asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
      return x;
    }
#endif
    return std::exp(-x);
  }
};

template <class Real>
struct softmax_terms_of : logsumexp_of<Real> {
  struct result {
    Real peak;
    denominator<Real> total;
  };

  /// The total of one infinite element is 1, but it is made NaN as that of two is.
  [[nodiscard]] WEFT_HOST_DEVICE result finish(typename logsumexp_of<Real>::state s, std::int64_t /*count*/) const {
    return {s.total == 0 ? lowest<Real> : s.peak, {s.peak == highest<Real> ? not_a_number : s.total}};
  }

 private:
  static constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();
};

/// An integer's magnitude is unsigned, so that the lowest value has one.
template <class T>
struct greatest_magnitude {
  using state = typename std::conditional_t<std::is_integral_v<T> && std::is_signed_v<T>, std::make_unsigned<T>,
                                            std::type_identity<T>>::type;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return 0; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state best, T x) const {
    if constexpr (std::is_floating_point_v<T>) {
      return merge(best, std::fabs(x));
    } else if constexpr (std::is_signed_v<T>) {
      return merge(best, static_cast<state>(x < 0 ? minus{}(0, x) : x));
    } else {
      return merge(best, x);
    }
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const { return extreme<state, true>{}.merge(a, b); }
};

template <class T, bool Greatest>
struct extreme_position : has_quick_step {
  struct state {
    std::int64_t base;
    std::int32_t offset;
    T value;
  };

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const {
    return {highest<std::int64_t>, 0, extreme<T, Greatest>{}.identity()};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state best, split_position position, T x) const {
    const state next{position.base, position.offset, x};
    return best.base == highest<std::int64_t> ? next : merge(best, next);  // So a step from the identity costs nothing.
  }
  [[nodiscard]] WEFT_HOST_DEVICE state quick_step(state best, split_position position, T x) const {
    const bool take = beats(x, best.value);
    return {take ? position.base : best.base, take ? position.offset : best.offset, take ? x : best.value};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    const std::int64_t first = a.base + a.offset;
    const std::int64_t second = b.base + b.offset;
    const bool keep = beats(a.value, b.value) || (!beats(b.value, a.value) && first < second);
    return {keep ? first : second, 0, keep ? a.value : b.value};
  }
  [[nodiscard]] WEFT_HOST_DEVICE std::int64_t finish(state best, std::int64_t /*count*/) const {
    return best.base + best.offset;
  }

 private:
  WEFT_HOST_DEVICE static bool beats(T a, T b) { return !(Greatest ? a <= b : a >= b) && !is_nan(b); }
};

}  // namespace weft::detail
