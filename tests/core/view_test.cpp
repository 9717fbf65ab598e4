// Views, their run-time-typed forms, and dispatch.
#define WEFT_CHECK_BOUNDS
#include <array>
#include <numeric>

#include "../support/layouts.hpp"
#include "../support/testing.hpp"

using namespace testing;
using weft::dims;
using weft::error_code;

namespace {

/// A view of 0, 1, 2, ... so that each element is its own offset.
weft::view<double> numbers(const dims& shape) {
  static values storage = iota(1 << 16);
  return {storage.data(), shape};
}

values elements(const weft::view<const double>& of) {
  values result;
  for (const std::int64_t offset : offsets_in(of.shape(), {of.shape(), of.strides()}))
    result.push_back(of.data()[offset]);
  return result;
}

}  // namespace

HOST_TEST("a view is row-major unless it is given strides") {
  const weft::view<double> a = numbers({2, 3U, std::size_t{4}});
  CHECK(a.rank() == 3);
  CHECK(a.size() == 24);
  CHECK(a.strides() == dims{12, 4, 1});
  CHECK(a.extent(-1) == 4);
  CHECK(a.stride(-3) == 12);
  CHECK(a(1, 2, 3) == 23);
  CHECK(a(-1, 0, -2) == 14);
  const weft::view<const double> strided{a.data() + 5, {2, 3}, {0, -2}};
  check_equal(elements(strided), {5, 3, 1, 5, 3, 1});
  const weft::view<double> single{a.data() + 7, {}};
  CHECK(single.size() == 1);
  CHECK(single() == 7);
}

HOST_TEST("dims come from any range of integers, and hold at most eight") {
  const int plain[] = {2, 3};
  CHECK(dims{std::vector<std::size_t>{2, 3}} == dims{2, 3});
  CHECK(dims{std::array<short, 2>{2, 3}} == dims{plain});
  CHECK(dims{2, 3} != dims{2, 3, 1});
  check_error(error_code::bad_shape, "more than 8 axes", [] { numbers(std::vector<int>(9, 1)); });
  check_error(error_code::bad_shape, "has the most axes", [] { (void)numbers(std::vector<int>(8, 1)).unsqueeze(0); });
}

HOST_TEST("derived views select the right elements") {
  const weft::view<double> a = numbers({3, 4});
  check_equal(elements(a.slice(1, 1, 4, 2)), {1, 3, 5, 7, 9, 11});
  check_equal(elements(a.slice(-2, -2, -1)), {4, 5, 6, 7});
  check_equal(elements(a.slice(1, 0, 4, INT64_MAX)), {0, 4, 8});
  CHECK(a.slice(0, 3, 3).shape() == dims{0, 4});
  check_equal(elements(a.select(1, -1)), {3, 7, 11});
  check_equal(elements(a.flip(-1).select(0, 0)), {3, 2, 1, 0});
  check_equal(elements(a.transpose(0, -1).select(0, 1)), {1, 5, 9});
  CHECK(a.unsqueeze(-1).shape() == dims{3, 4, 1});
  CHECK(a.unsqueeze(1).shape() == dims{3, 1, 4});
  CHECK(numbers({2, 3, 4}).permute({2, 0, -2}).strides() == dims{1, 12, 4});
  check_equal(elements(numbers({2, 1}).broadcast_to({2, 2, 2})), {0, 0, 1, 1, 0, 0, 1, 1});
  CHECK(a.reshape({-1, 2, 3}).shape() == dims{2, 2, 3});
  CHECK(numbers({0, 4}).reshape({2, 0, 7}).size() == 0);
}

HOST_TEST("a reshape succeeds exactly when strides can express it") {
  generator random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    const placement from = random_placement(random, random_shape(random, 0, 200));
    const weft::view<double> source{numbers({}).data() + from.offset, from.shape, from.strides};
    const values expected = elements(source);
    dims shape;
    for (std::int64_t left = source.size(); left > 1 || shape.size() == 0; left /= shape[shape.size() - 1]) {
      shape.push_back(shape.size() == 4 ? left : std::gcd(left, pick(random, 1, 24)));
    }
    // The only strides that could work are the steps from the first element.
    dims strides = shape;
    for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
      strides[axis] =
          shape[axis] == 1 ? 0 : static_cast<std::int64_t>(expected[row_major(shape).strides[axis]] - expected[0]);
    }
    const std::vector<std::int64_t> offsets = offsets_in(shape, {shape, strides, from.offset});
    INFO(shown(from.shape), shown(from.strides), " to ", shown(shape));
    if (values(offsets.begin(), offsets.end()) == expected) {
      check_equal(elements(source.reshape(shape)), expected);
    } else {
      ++refused;
      check_error(error_code::bad_shape, "without a copy", [&] { (void)source.reshape(shape); });
    }
  }
  CHECK(refused > 100);
}

HOST_TEST("a bad axis, bound or shape is an error that names it") {
  const weft::view<double> a = numbers({3, 4});
  const auto invalid = error_code::invalid_argument;
  check_error(invalid, "axis 2 is out of range for rank 2", [&] { (void)a.extent(2); });
  check_error(invalid, "[0, 5) is not a range within axis 1", [&] { (void)a.slice(1, 0, 5); });
  check_error(invalid, "[-5, 2)", [&] { (void)a.slice(1, -5, 2); });
  check_error(invalid, "[3, 2)", [&] { (void)a.slice(1, 3, 2); });
  check_error(invalid, "step 0", [&] { (void)a.slice(1, 0, 2, 0); });
  check_error(invalid, "position 3", [&] { (void)a.select(0, 3); });
  check_error(invalid, "(0, 0) does not name each", [&] { (void)a.permute({0, 0}); });
  check_error(invalid, "position (0, 4) is outside shape (3, 4)", [&] { a(0, 4); });
  check_error(invalid, "position (1) is outside", [&] { a(1); });
  const auto bad = error_code::bad_shape;
  check_error(bad, "does not hold the 12 elements", [&] { (void)a.reshape({5, -1}); });
  check_error(bad, "more than one -1", [&] { (void)a.reshape({-1, -1}); });
  check_error(bad, "could be any extent", [&] { (void)numbers({0}).reshape({0, -1}); });
  check_error(bad, "does not broadcast to (3, 5)", [&] { (void)a.broadcast_to({3, 5}); });
  check_error(bad, "negative extent", [] { numbers({2, -1}); });
  check_error(bad, "overflows", [] { numbers({1LL << 32, 1LL << 32}); });
  check_error(bad, "differ in length", [&] { (void)weft::view<double>{a.data(), {2, 2}, {1}}; });
  check_error(bad, "overflow", [&] { (void)weft::view<double>{a.data(), {3}, {INT64_MAX}}; });
}

HOST_TEST("a run-time-typed view converts back only to its own type") {
  const weft::any_view erased = numbers({3, 4}).transpose(0, 1);
  const weft::any_const_view constant = erased;
  CHECK(constant.dtype() == weft::dtype::float64);
  CHECK(constant.as<double>()(1, 2) == 9);
  static_assert(std::is_same_v<decltype(constant.as<double>()), weft::view<const double>>);
  static_assert(!std::is_convertible_v<weft::view<const double>, weft::any_view>);
  static_assert(!std::is_convertible_v<weft::any_const_view, weft::any_view>);
  check_error(error_code::bad_dtype, "float64, not float16", [&] { (void)erased.as<__half>(); });
  CHECK_FALSE(weft::any_const_view{weft::any_view{}}.has_value());
  CHECK(weft::any_view{nullptr, weft::dtype::int8, {0}}.has_value());
  check_error(error_code::missing_argument, "absent", [] { (void)weft::any_view{}.as<float>(); });
}

HOST_TEST("dispatch calls the instance for the dtype") {
  const auto size = [](weft::dtype type) {
    return weft::dispatch<__half, long long, bool>(type, []<class T>() { return sizeof(T); });
  };
  CHECK(size(weft::dtype::float16) == 2);
  CHECK(size(weft::dtype::int64) == 8);
  CHECK(size(weft::dtype::boolean) == 1);
  check_error(error_code::bad_dtype, "uint8, not float16 or int64 or boolean", [&] { size(weft::dtype::uint8); });
}
