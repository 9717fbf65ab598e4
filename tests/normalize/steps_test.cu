// What the steps of a normalize take and return.
#include <type_traits>
#include <weft/normalize.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct mean_and_copy {
  float mean, copy;
};

struct tag {};

/// Results whose members are not simply counted.
struct inherits_members : mean_and_copy {};
struct has_empty_base : tag {
  float mean, copy;
};
struct has_constructor {
  WEFT_HOST_DEVICE has_constructor(float first, float second) : mean(first), copy(second) {}
  float mean, copy;
};
struct has_nested_members {
  mean_and_copy both;
  __half copy;
};

template <class Result>
struct returns {
  WEFT_HOST_DEVICE Result operator()(float mean) const {
    if constexpr (std::is_same_v<Result, inherits_members>) {  // NOLINT(bugprone-branch-clone): the braces differ
      return {{mean, mean}};
    } else if constexpr (std::is_same_v<Result, has_empty_base>) {
      return {{}, mean, mean};
    } else if constexpr (std::is_same_v<Result, has_nested_members>) {
      return {{mean, mean}, __float2half(mean)};
    } else {
      return {mean, mean};
    }
  }
};

struct center {
  WEFT_HOST_DEVICE float operator()(float mean, float x) const { return x - mean; }
  WEFT_HOST_DEVICE float operator()(mean_and_copy both, float x) const { return x - both.mean; }
};

template <class Result>
void check_group_result() {
  const weft::host on;
  const tensor<float> x(on, {2}, {1, 5}), mean(on, dims{});
  weft::normalize(on, x.view(), weft::summarize(weft::mean{}, {0}, x.view()),
                  weft::per_group(weft::outs(mean.view()), returns<Result>{}), weft::per_element(center{}));
  check_equal(x.read(), {-2, 2});
  check_equal(mean.read(), {3});
}

}  // namespace

HOST_TEST("the group functor may return any struct that a structured binding takes apart") {
  check_group_result<inherits_members>();
  check_group_result<has_empty_base>();
  check_group_result<has_constructor>();
  check_group_result<has_nested_members>();
}

TEST_ON_BOTH("each step of a normalize may be a __host__ __device__ lambda") {
  const tensor<float> x(on, {2, 4}, {1, 1, 1, 1, 2, 0, 0, 2}), y(on, {2, 4}), squares(on, dims{2});
  const float gain = 16;
  const auto square = [] __host__ __device__(float v) { return v * v; };
  const auto scale = [gain] __host__ __device__(float total) { return mean_and_copy{gain / total, total}; };
  const auto times = [] __host__ __device__(float factor, float v) { return factor * v; };
  weft::normalize(on, y.view(), weft::summarize(weft::mapped(square, weft::sum{}), {1}, x.view()),
                  weft::per_group(weft::outs(squares.view()), scale), weft::per_element(times));
  check_equal(y.read(), {4, 4, 4, 4, 4, 0, 0, 4});
  check_equal(squares.read(), {4, 8});
}
