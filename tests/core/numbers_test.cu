// Conversions between element types, and the built-in functors.
#include <climits>
#include <cmath>
#include <weft/map.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

/// Enough copies of each value to reach both the vectors and the elements left over.
values repeated(const values& once) {
  values result;
  for (int i = 0; i < 301; ++i) result.insert(result.end(), once.begin(), once.end());
  return result;
}

template <class To, class From, class On>
void check_copy(const On& on, const values& from, const values& expected) {
  const values input = repeated(from);
  const tensor<From> in(on, {input.size()}, input);
  const tensor<To> out(on, dims{input.size()});
  weft::copy(on, out.view(), in.view());
  check_equal(out.read(), repeated(expected));
}

template <class T, class On, class F>
values applied(const On& on, F f, const values& a, const values& b) {
  const tensor<T> left(on, {a.size()}, a);
  const tensor<T> right(on, {b.size()}, b);
  weft::map(on, left.view(), f, left.view(), right.view());
  return left.read();
}

struct add_twice {
  WEFT_HOST_DEVICE float operator()(float big, float small) const { return big + small + small; }
};

}  // namespace

TEST_ON_BOTH("float to integer truncates and saturates, and NaN gives 0") {
  check_copy<std::int8_t, float>(on, {1.9, -1.9, 127.5, 300, -300, NAN, INFINITY}, {1, -1, 127, 127, -128, 0, 127});
  check_copy<std::uint16_t, __half>(on, {-1, -0.5, 2.5, INFINITY, NAN}, {0, 0, 2, 65535, 0});
  check_copy<int, float>(on, {0x1p31, -0x1p31, -1e20, 2147483520.0}, {INT_MAX, INT_MIN, INT_MIN, 2147483520.0});
  check_copy<std::uint64_t, double>(on, {1e30, -1, 0x1p63, NAN}, {0x1p64, 0, 0x1p63, 0});
}

TEST_ON_BOTH("bool stores whether a value is nonzero, and integers wrap") {
  check_copy<bool, float>(on, {0, -0.0, 0.25, NAN}, {0, 0, 1, 1});
  check_copy<__nv_bfloat16, bool>(on, {0, 1}, {0, 1});
  check_copy<std::uint8_t, int>(on, {257, -1}, {1, 255});
}

TEST_ON_BOTH("narrow floats round once, and fp8 saturates") {
  // Each first value is just above a tie, and would round down if it went through float.
  check_copy<__half, double>(on, {1 + 0x1p-11 + 0x1p-40, 1e6, NAN}, {1 + 0x1p-10, INFINITY, NAN});
  check_copy<__nv_bfloat16, int>(on, {0x1p30 + 0x1p22 + 1, 3}, {0x1p30 + 0x1p23, 3});
  check_copy<__nv_fp8_e4m3, float>(on, {1.07, 1000, -INFINITY, NAN}, {1.125, 448, -448, NAN});
  check_copy<__nv_fp8_e5m2, __nv_fp8_e4m3>(on, {1.375, -448}, {1.5, -448});
  check_equal(applied<__half>(on, add_twice{}, {2048}, {1}), {2050});
}

TEST_ON_BOTH("a same-type copy keeps every bit") {
  const tensor<std::uint16_t> in(on, {65536}, iota(65536));
  const tensor<std::uint16_t> out(on, dims{65536});
  weft::copy(on, weft::view<__half>{reinterpret_cast<__half*>(out.view().data()), {65536}},
             weft::view<const __half>{reinterpret_cast<__half*>(in.view().data()), {65536}});
  check_equal(out.read(), iota(65536));
}

TEST_ON_BOTH("integer functors wrap and never trap") {
  check_equal(applied<int>(on, weft::divides{}, {7, INT_MIN, -7, 7}, {0, -1, 2, -1}), {0, INT_MIN, -3, -7});
  check_equal(applied<int>(on, weft::minus{}, {INT_MIN, 5}, {1, 7}), {INT_MAX, -2});
  check_equal(applied<std::uint16_t>(on, weft::multiplies{}, {65535, 3}, {65535, 4}), {1, 12});
}

TEST_ON_BOTH("NaN propagates through minimum, maximum and relu") {
  check_equal(applied<float>(on, weft::minimum{}, {NAN, 1, 1, 3}, {1, NAN, 2, 2}), {NAN, NAN, 1, 2});
  check_equal(applied<float>(on, weft::maximum{}, {NAN, 1, 1, 3}, {1, NAN, 2, 2}), {NAN, NAN, 2, 3});
  const tensor<float> x(on, {3}, {NAN, -1, 2});
  weft::map(on, x.view(), weft::relu{}, x.view());
  check_equal(x.read(), {NAN, 0, 2});
}
