// The alias check, against brute force. It reads no memory, so the addresses here are made up.
#include <algorithm>
#include <set>
#include <weft/engine/core/erase.hpp>

#include "../../detail/checks/memory_checks.hpp"
#include "../support/layouts.hpp"
#include "../support/testing.hpp"

using namespace testing;

namespace {

template <class T>
T* address(std::int64_t bytes) {
  return reinterpret_cast<T*>((std::int64_t{1} << 40) + bytes);  // NOLINT(performance-no-int-to-ptr)
}

template <class Out, class... Inputs>
bool accepted(const weft::view<Out>& output, const Inputs&... inputs) {
  auto operands = weft::detail::erase_all(weft::outs(output), inputs...);
  operands[0].written = true;
  try {
    weft::detail::check_memory(weft::host{}, "test", operands);
    return true;
  } catch (const weft::error& failure) {
    CHECK(failure.code() == weft::error_code::overlap);
    return false;
  }
}

template <class T>
std::multiset<std::uintptr_t> bytes_of(const weft::view<T>& of) {
  std::multiset<std::uintptr_t> bytes;
  for (const std::int64_t offset : offsets_in(of.shape(), {of.shape(), of.strides()})) {
    for (std::size_t i = 0; i < sizeof(T); ++i) bytes.insert(reinterpret_cast<std::uintptr_t>(of.data() + offset) + i);
  }
  return bytes;
}

template <class T>
weft::view<T> with_any_strides(generator& random) {
  weft::dims shape;
  weft::dims strides;
  for (std::int64_t rank = pick(random, 0, 3); rank > 0; --rank) {
    shape.push_back(pick(random, 1, 4));
    strides.push_back(pick(random, -14, 14));
  }
  return {address<T>(0) + pick(random, -8, 8), shape, strides};
}

/// The two types differ in size, since an output may otherwise be exactly its input.
template <class Out, class In>
void check_against_brute_force() {
  generator random(2);
  int refusals = 0;
  for (int round = 0; round < 20'000; ++round) {
    const auto output = with_any_strides<Out>(random);
    const auto input = with_any_strides<In>(random);
    const auto written = bytes_of(output);
    const auto read = bytes_of(input);
    const bool shared =
        std::ranges::any_of(written, [&](auto byte) { return written.count(byte) > 1 || read.contains(byte); });
    refusals += shared ? 1 : 0;
    INFO(shown(output.shape()), shown(output.strides()), " and ", shown(input.shape()), shown(input.strides()));
    REQUIRE(accepted(output, input) == !shared);
  }
  CHECK(refusals > 2000);
  CHECK(refusals < 18'000);
}

}  // namespace

HOST_TEST("an output is refused exactly when it shares a byte with itself or an input") {
  check_against_brute_force<float, std::int16_t>();
  check_against_brute_force<std::int16_t, std::int8_t>();
  check_against_brute_force<std::int8_t, double>();
}

HOST_TEST("disjoint slices of one huge array are always accepted") {
  generator random(3);
  for (int round = 0; round < 5000; ++round) {
    weft::dims shape;
    const std::int64_t rank = pick(random, 1, 8);
    for (std::int64_t axis = 0; axis < rank; ++axis) shape.push_back(pick(random, 12, std::int64_t{1} << (40 / rank)));
    weft::view<float> a{address<float>(0), shape};
    weft::view<float> b = a;
    const std::int64_t apart = pick(random, 0, rank - 1);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const std::int64_t n = shape[axis];
      if (axis != apart) {
        a = a.slice(axis, pick(random, 0, 5), n - pick(random, 0, 5), pick(random, 1, 7));
        b = b.slice(axis, pick(random, 0, 5), n - pick(random, 0, 5), pick(random, 1, 7));
      } else if (round % 2 == 0) {
        a = a.slice(axis, 0, n, 2 * pick(random, 1, 4));
        b = b.slice(axis, 1, n, 2 * pick(random, 1, 4));
      } else {
        a = a.slice(axis, 0, n / 2, pick(random, 1, 3));
        b = b.slice(axis, n / 2, n, pick(random, 1, 3));
      }
    }
    INFO(shown(a.shape()), shown(a.strides()), " and ", shown(b.shape()), shown(b.strides()));
    REQUIRE(accepted(a.flip(0), b.transpose(0, -1)));
  }
}

HOST_TEST("an output may be exactly an input, whatever the strides of its extent-1 axes") {
  const weft::view<float> a{address<float>(0), {4, 1, 4}};
  CHECK(accepted(a, weft::view<const float>{a.data(), {4, 1, 4}, {4, 99, 1}}));
  CHECK(accepted(a, weft::view<int>{address<int>(0), {4, 1, 4}}));
  CHECK_FALSE(accepted(a, a.transpose(0, 2)));
  CHECK_FALSE(accepted(a, a.select(0, 0)));
  CHECK_FALSE(accepted(a, weft::view<std::int16_t>{address<std::int16_t>(0), {4, 1, 4}, {8, 8, 2}}));
}
