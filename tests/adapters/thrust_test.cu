// Thrust's vectors and pointers as views, and views in Thrust's algorithms.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/universal_vector.h>

#include <weft/thrust.hpp>

#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::error_code;

namespace {

template <class On, class T>
using iterator_for = decltype(weft::to_thrust(On{}, weft::view<T>{}).begin());

static_assert(std::is_same_v<thrust::iterator_system_t<iterator_for<weft::gpu, float>>, thrust::device_system_tag>);
static_assert(std::is_same_v<thrust::iterator_system_t<iterator_for<weft::host, float>>, thrust::host_system_tag>);
static_assert(std::is_same_v<decltype(*iterator_for<weft::host, const float>{}), const float&>);
static_assert(std::is_same_v<decltype(*iterator_for<weft::gpu, const float>{}), thrust::device_reference<const float>>);

template <class Vector>
concept viewable = requires { weft::from_thrust(std::declval<Vector>()); };

static_assert(viewable<const thrust::host_vector<float>&>);
static_assert(!viewable<thrust::host_vector<float>> && !viewable<const thrust::host_vector<float>>);

template <class On>
values read(const On& on, const weft::view<const float>& x) {
  const auto range = weft::to_thrust(on, x);
  std::vector<float> result(range.size());
  thrust::copy(range.begin(), range.end(), result.begin());
  return {result.begin(), result.end()};
}

/// An op reads and writes the vector through its views.
template <class Vector, class On>
void check_vector(const On& on) {
  const std::vector<float> elements{1, 2, 3, 4, 5, 6};
  Vector vector(elements.begin(), elements.end());
  const auto matrix = weft::from_thrust(std::as_const(vector), {2, 3});
  static_assert(std::is_same_v<decltype(matrix), const weft::view<const float>>);
  CHECK(weft::from_thrust(vector).shape() == weft::dims{6});
  sum_all(on, weft::from_thrust(vector).select(0, 0), matrix.select(0, 1));
  if (std::is_same_v<On, weft::gpu>) REQUIRE_CUDA(cudaDeviceSynchronize());
  CHECK(static_cast<float>(vector[0]) == 15);
}

}  // namespace

HOST_TEST("a host vector is a view") { check_vector<thrust::host_vector<float>>(weft::host{}); }

GPU_TEST("a device vector is a view, and a universal one on both executors") {
  check_vector<thrust::device_vector<float>>(weft::gpu{});
  check_vector<thrust::universal_vector<float>>(weft::gpu{});
  check_vector<thrust::universal_vector<float>>(weft::host{});
}

HOST_TEST("a device_ptr is a view with any shape and strides") {
  float memory[6]{};
  const weft::view<float> dense = weft::from_thrust(thrust::device_ptr<float>(memory), {2, 3});
  CHECK(&dense(1, 1) == &memory[4]);
  const weft::view<const float> flipped = weft::from_thrust(thrust::device_ptr<const float>(memory + 5), {3}, {-2});
  CHECK(&flipped(2) == &memory[1]);
}

HOST_TEST("a shape must have the vector's size") {
  thrust::host_vector<float> vector(6);
  check_error(error_code::bad_shape, "weft::from_thrust: shape (2, 4) has 8 elements, but the vector has 6",
              [&] { (void)weft::from_thrust(vector, {2, 4}); });
  check_error(error_code::bad_shape, "has 5 elements", [&] { (void)weft::from_thrust(vector, {5}); });
  check_error(error_code::bad_shape, "negative extent", [&] { (void)weft::from_thrust(vector, {-2, -3}); });
  vector.clear();
  CHECK(weft::from_thrust(vector).size() == 0);
}

TEST_ON_BOTH("Thrust reads a view in row-major order") {
  const tensor<float> memory(on, {2, 3}, iota(6));
  const weft::view<float> x = memory.view();
  check_equal(read(on, x), {0, 1, 2, 3, 4, 5});
  check_equal(read(on, x.transpose(0, 1)), {0, 3, 1, 4, 2, 5});
  check_equal(read(on, x.flip(1)), {2, 1, 0, 5, 4, 3});
  check_equal(read(on, x.flip(0).flip(1)), {5, 4, 3, 2, 1, 0});
  check_equal(read(on, x.slice(1, 2, 3).broadcast_to({2, 2, 2})), {2, 2, 5, 5, 2, 2, 5, 5});
  check_equal(read(on, x.select(0, 1).select(0, 1)), {4});
  check_equal(read(on, x.slice(1, 1, 1)), {});
}

TEST_ON_BOTH("Thrust sorts and reduces one column, and leaves the other") {
  const tensor<float> memory(on, {4, 2}, {9, 3, 8, 1, 7, 4, 6, 2});
  const auto column = weft::to_thrust(on, memory.view().select(1, 1).flip(0));
  thrust::sort(column.begin(), column.end());
  check_equal(memory.read(), {9, 4, 8, 3, 7, 2, 6, 1});
  CHECK(thrust::reduce(column.begin() + 1, column.end()) == 9);
}

TEST_ON_BOTH("Thrust writes each element of any layout once, in order") {
  generator random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const placement place = random_placement(random, random_shape(random, 0, 2000));
    INFO("shape ", shown(place.shape), " strides ", shown(place.strides));
    const tensor<float> memory(on, place);
    const auto range = weft::to_thrust(on, memory.view());
    thrust::sequence(range.begin(), range.end());
    check_equal(memory.read(), iota(size_of(place.shape)));
  }
}

TEST_ON_BOTH("Thrust's positions in a view go past 32 bits") {
  const tensor<float> memory(on, {3}, {10, 20, 30});
  const auto range = weft::to_thrust(on, memory.view().broadcast_to({std::int64_t{1} << 32, 3}));
  CHECK(range.end() - range.begin() == 12'884'901'888);
  // 2^32 is 1 modulo 3.
  CHECK(static_cast<float>(range.begin()[std::int64_t{1} << 32]) == 20);
  CHECK(thrust::reduce(range.end() - 5, range.end()) == 110);
}

HOST_TEST("a null view gives no iterators") {
  check_error(error_code::missing_argument, "weft::to_thrust: the tensor with shape (2) has a null pointer",
              [] { (void)weft::to_thrust(weft::host{}, weft::view<float>{nullptr, {2}}); });
}

GPU_TEST("GPU memory gives no host iterators") {
  const tensor<float> memory(weft::gpu{}, {2});
  check_error(error_code::unreachable_memory, "GPU memory",
              [&] { (void)weft::to_thrust(weft::host{}, memory.view()); });
}
