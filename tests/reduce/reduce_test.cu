// reduce: axes, layouts, sizes, and users' reducers.
#include <weft/reduce.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct weighted_dot {
  struct result {
    float total;
    std::int64_t count;
  };
  [[nodiscard]] WEFT_HOST_DEVICE static float identity() { return 0; }
  [[nodiscard]] WEFT_HOST_DEVICE static float step(float s, float a, float b, float weight, std::int64_t i) {
    return s + a * b * weight + static_cast<float>(i % 3);
  }
  [[nodiscard]] WEFT_HOST_DEVICE static float merge(float s, float t) { return s + t; }
  [[nodiscard]] WEFT_HOST_DEVICE static result finish(float s, std::int64_t count) { return {s, count}; }
};

/// Its state is too large for a block's worth to fit in shared memory.
struct histogram {
  static constexpr int bins = 80;
  struct state {
    int counts[bins];
  };
  [[nodiscard]] WEFT_HOST_DEVICE static state identity() { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE static state step(state s, double x) {
    ++s.counts[static_cast<int>(x)];
    return s;
  }
  [[nodiscard]] WEFT_HOST_DEVICE static state merge(state s, const state& t) {
    for (int i = 0; i < bins; ++i) s.counts[i] += t.counts[i];
    return s;
  }
};

/// It has state of its own, and a one-byte state to reduce.
struct any_above {
  float threshold;
  [[nodiscard]] WEFT_HOST_DEVICE static bool identity() { return false; }
  [[nodiscard]] WEFT_HOST_DEVICE bool step(bool s, float x) const { return s || x > threshold; }
  [[nodiscard]] WEFT_HOST_DEVICE static bool merge(bool s, bool t) { return s || t; }
};

template <class On>
void check_sum(const On& on, generator& random, const placement& place, const dims& axes) {
  const dims kept = reduced_shape(place.shape, axes);
  const values x = random_integers(random, size_of(place.shape), -9, 9);
  const tensor<__half> in(on, place, x);
  const tensor<float> out(on, random_placement(random, kept));
  INFO(shown(place.shape), shown(place.strides), " over ", shown(axes));
  weft::reduce(on, out.view(), weft::sum{}, axes, in.view());
  values expected(size_of(kept));
  const std::vector<std::int64_t> groups = positions_in(place.shape, kept);
  for (std::size_t i = 0; i < x.size(); ++i) expected[groups[i]] += x[i];
  check_equal(out.read(), expected);
}

}  // namespace

TEST_ON_BOTH("a sum matches a plain loop, over random axes in random layouts") {
  generator random(9);
  for (int round = 0; round < 300; ++round) {
    const placement place = random_placement(random, random_shape(random, 0, round % 8 == 0 ? 400'000 : 20'000));
    check_sum(round % 4 == 0 ? on_tiny_grid(on) : on, random, place, random_axes(random, place.shape.size()));
  }
}

TEST_ON_BOTH("a sum is right at sizes around its teams, tiles and splits") {
  generator random(10);
  for (const std::int64_t edge : {8, 32, 1024, 4096, 65'536}) {
    for (const std::int64_t size : {edge - 1, edge, edge + 1, edge + 8}) {
      check_sum(on, random, row_major({size}), {0});
      check_sum(on, random, row_major({3, size}), {1});
      check_sum(on, random, row_major({3, size}), {0});
      check_sum(on, random, row_major({size, 8}), {0});
      check_sum(on, random, row_major({size, 3}), {0});
    }
  }
  check_sum(on, random, row_major({40, 24, 7, 7}), {0, 2, 3});
  check_sum(on, random, row_major({1'000'000, 2}), {1});
}

TEST_ON_BOTH("a user's reducer takes broadcast inputs, along and index, and has several outputs") {
  generator random(11);
  for (int round = 0; round < 150; ++round) {
    const dims shape = random_shape(random, 1, 30'000);
    const dims part = random_broadcast(random, shape);
    const dims axes = random_axes(random, shape.size());
    const dims kept = reduced_shape(shape, axes);
    const std::int64_t axis = pick(random, 0, shape.size() - 1);
    const values a = random_integers(random, size_of(part), -3, 3);
    const values b = random_integers(random, size_of(shape), -3, 3);
    const values w = random_integers(random, shape[axis], -3, 3);
    const tensor<float> first(on, random_placement(random, part), a);
    const tensor<__nv_bfloat16> second(on, random_placement(random, shape), b);
    const tensor<float> weights(on, random_placement(random, {shape[axis]}), w);
    const tensor<float> totals(on, random_placement(random, kept));
    const tensor<int> counts(on, random_placement(random, kept));
    INFO(shown(shape), shown(second.view().strides()), " with ", shown(part), " over ", shown(axes));

    weft::reduce(on, weft::outs(totals.view(), counts.view()), weighted_dot{}, axes, first.view(), second.view(),
                 weft::along(axis, weights.view()), weft::index(-1));

    values expected(size_of(kept));
    values expected_counts(size_of(kept));
    const std::vector<std::int64_t> groups = positions_in(shape, kept);
    const std::vector<std::int64_t> in_part = positions_in(shape, part);
    const std::int64_t stride = row_major(shape).strides[axis];
    for (std::int64_t i = 0; i < size_of(shape); ++i) {
      expected[groups[i]] +=
          a[in_part[i]] * b[i] * w[i / stride % shape[axis]] + static_cast<double>(i % shape[shape.size() - 1] % 3);
      ++expected_counts[groups[i]];
    }
    check_equal(totals.read(), expected);
    check_equal(counts.read(), expected_counts);
  }
}

TEST_ON_BOTH("a state may be one byte or hundreds") {
  generator random(12);
  const values x = random_integers(random, 6 * 5000L, 0, histogram::bins - 1);
  for (const placement& place : {row_major({6, 5000}), placement{{6, 5000}, {1, 6}, 0, 30'000}}) {
    const tensor<double> in(on, place, x);
    const tensor<histogram::state> out(on, row_major({6}), std::vector<histogram::state>(6), std::in_place);
    weft::reduce(on, out.view(), histogram{}, {1}, in.view());
    values expected(6L * histogram::bins);
    for (std::size_t i = 0; i < x.size(); ++i) ++expected[i / 5000 * histogram::bins + static_cast<std::size_t>(x[i])];
    values got;
    for (const histogram::state& row : out.elements()) got.insert(got.end(), row.counts, row.counts + histogram::bins);
    check_equal(got, expected);
  }
  const tensor<float> numbers(on, {4, 100}, iota(400));
  const tensor<bool> above(on, {4}, {1, 1, 0, 0});
  weft::reduce(on, above.view(), any_above{298.5}, {-1}, numbers.view());
  check_equal(above.read(), {0, 0, 1, 1});
}

TEST_ON_BOTH("the output may drop the reduced axes, and no axes reduce nothing") {
  const tensor<__half> x(on, {2, 3, 2}, iota(12));
  const tensor<float> three(on, dims{3});
  weft::reduce(on, three.view(), weft::sum{}, std::vector<int>{-1, 0}, x.view());
  check_equal(three.read(), {14, 22, 30});
  const tensor<float> all(on, dims{2, 3, 2});
  weft::reduce(on, all.view(), weft::sum{}, weft::axes{}, x.view());
  check_equal(all.read(), iota(12));
}

GPU_TEST("repeated runs give the same bits, on any grid and from any scratch memory") {
  const weft::gpu on;
  generator random(13);
  const tensor<__half> x(on, {3000, 200}, random_normal(random, 600'000));
  for (const dims& axes : {dims{0}, dims{0, 1}}) {
    const tensor<float> out(on, reduced_shape({3000, 200}, axes));
    const std::size_t bytes = weft::reduce_scratch_bytes(on, out.view(), weft::sum{}, axes, x.view());
    REQUIRE(bytes > 0);
    const tensor<std::uint8_t> scratch(on, placement{{bytes}, {1}, 1, static_cast<std::int64_t>(bytes) + 1});
    weft::reduce(on, out.view(), weft::sum{}, axes, x.view());
    const values first = out.read();
    for (const weft::gpu& other : {on, on_tiny_grid(on), on.with_scratch(scratch.view().data(), bytes)}) {
      REQUIRE_CUDA(cudaMemset(out.view().data(), 0, first.size() * sizeof(float)));
      weft::reduce(other, out.view(), weft::sum{}, axes, x.view());
      check_equal(out.read(), first);
    }
    CHECK((scratch.read() != filled(static_cast<std::int64_t>(bytes), 77)));
    CHECK(weft::explain_reduce(on, out.view(), weft::sum{}, axes, x.view()).find("partial states") !=
          std::string::npos);
  }
}

TEST_ON_BOTH("a reduction of groups with one element each runs as a map") {
  generator random(77);
  for (const placement& place : {row_major({300, 1, 8}), placement{{300, 1, 8}, {1, 1, 300}, 1, 2401}}) {
    const values x = random_integers(random, 2400, -9, 9);
    const tensor<float> in(on, place, x), sums(on, place.shape), means(on, place.shape), variances(on, place.shape);
    const std::string plan = weft::explain_reduce(on, weft::add_to(sums.view()), weft::sum{}, {1}, in.view());
    INFO(plan);
    if (std::is_same_v<On, weft::gpu>) CHECK(plan.find("elements apart") != std::string::npos);
    weft::reduce(on, weft::add_to(sums.view()), weft::sum{}, {1}, in.view());
    weft::reduce(on, weft::outs(means.view(), variances.view()), weft::moments{}, weft::broadcast_axes, in.view());
    values added = x;
    for (double& one : added) one += 77;
    check_equal(sums.read(), added);
    check_equal(means.read(), x);
    check_equal(variances.read(), filled(2400, 0));
  }
}
