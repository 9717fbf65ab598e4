// Test cases by executor, and comparisons that name the first wrong element.
#pragma once

#include <cuda_runtime_api.h>
#include <doctest/doctest.h>

#include <functional>
#include <string>
#include <vector>
#include <weft/executor.hpp>
#include <weft/view.hpp>

#define HOST_TEST(name) TEST_CASE(name* doctest::test_suite("host"))
#define GPU_TEST(name) TEST_CASE(name* doctest::test_suite("gpu"))
/// Needs tens of gigabytes on the GPU, and is too slow for compute-sanitizer.
#define LARGE_TEST(name) TEST_CASE(name* doctest::test_suite("large"))

/// The body runs on each executor, as `on`, of type `On`. The two names differ, or doctest would keep only one. The two
/// cases are in a namespace each, since with some compilers doctest names a case's function after its line.
#define TEST_ON_BOTH(name) TEST_ON_BOTH_AS(name, DOCTEST_ANONYMOUS(body_on_both_))
#define TEST_ON_BOTH_AS(name, body)                       \
  template <class On>                                     \
  static void body(const On& on);                         \
  namespace host_cases {                                  \
  HOST_TEST(name ", on the host") { body(weft::host{}); } \
  }                                                       \
  namespace gpu_cases {                                   \
  GPU_TEST(name ", on the GPU") { body(weft::gpu{}); }    \
  }                                                       \
  template <class On>                                     \
  static void body(const On& on)

#define REQUIRE_CUDA(call) REQUIRE(static_cast<int>(call) == 0)

namespace testing {

using values = std::vector<double>;

values filled(std::int64_t count, double value);
values iota(std::int64_t count, double first = 0);

/// Each element is within `tolerance * (1 + |expected|)`. NaN and infinities must match.
void check_near(const values& got, const values& expected, double tolerance);
inline void check_equal(const values& got, const values& expected) { check_near(got, expected, 0); }

/// The call throws `weft::error` with this code, and its text contains `words`.
void check_error(weft::error_code code, const std::string& words, const std::function<void()>& call);

std::string shown(const weft::dims& list);

/// The executor with a grid so small that every kernel folds and loops.
inline weft::gpu on_tiny_grid(const weft::gpu& on) { return on.with_limits({3, 2, 2}); }
inline weft::host on_tiny_grid(const weft::host& on) { return on; }

}  // namespace testing
