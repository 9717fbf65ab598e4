// map and copy: operands, layouts and sizes.
#include <weft/map.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct mix {
  struct result {
    float sum, product;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float c, std::int64_t i, int scalar) const {
    return {a + b + c + static_cast<float>(i % 100 + scalar), a * b};
  }
};

struct point {
  float x, y, z;
};

struct alignas(32) tagged {
  std::int64_t tag;
  double weight;
};

/// It has state, and its argument has no default constructor.
struct celsius {
  WEFT_HOST_DEVICE explicit celsius(float from) : degrees(from) {}
  float degrees;
};

struct tag_point {
  double factor;
  WEFT_HOST_DEVICE tagged operator()(const point& p, celsius warmth, std::int64_t i) const {
    return {i, factor * (p.x + p.y + p.z) + warmth.degrees};
  }
};

/// Its result shows whether it was ever given a value that is not in the tensor.
struct count_strangers {
  int* strangers;
  WEFT_HOST_DEVICE float operator()(float x) const {
    if (x != 5) *strangers = 1;
    return x;
  }
};

template <class T, class On>
void check_random_mix(const On& on, generator& random) {
  const dims shape = random_shape(random, 1, 30'000);
  const dims part = random_broadcast(random, shape);
  const std::int64_t size = size_of(shape);
  const std::int64_t axis = pick(random, 0, shape.size() - 1);
  const std::int64_t counted = pick(random, 0, shape.size() - 1);
  const placement out = random_placement(random, shape);
  const bool alike = pick(random, 0, 1) == 0;
  const values a = random_integers(random, size, -9, 9);
  const values b = random_integers(random, size_of(part), -9, 9);
  const values c = random_integers(random, shape[axis], -9, 9);
  const tensor<T> first(on, alike ? out : random_placement(random, shape), a);
  const tensor<T> second(on, random_placement(random, part), b);
  const tensor<float> third(on, random_placement(random, {shape[axis]}), c);
  const tensor<T> sums(on, out);
  INFO(shown(shape), shown(out.strides), shown(first.view().strides()), " with ", shown(part), " along ", axis);

  weft::map(on, weft::outs(sums.view(), first.view()), mix{}, first.view(), second.view(),
            weft::along(axis, third.view()), weft::index(counted - shape.size()), 3);

  const std::vector<std::int64_t> in_part = positions_in(shape, part);
  const dims strides = row_major(shape).strides;
  values expected_sums(size);
  values expected_products(size);
  for (std::int64_t i = 0; i < size; ++i) {
    const std::int64_t coordinate = i / strides[counted] % shape[counted];
    expected_sums[i] =
        a[i] + b[in_part[i]] + c[i / strides[axis] % shape[axis]] + static_cast<double>(coordinate % 100 + 3);
    expected_products[i] = a[i] * b[in_part[i]];
  }
  check_equal(sums.read(), expected_sums);
  check_equal(first.read(), expected_products);
}

}  // namespace

TEST_ON_BOTH("a map with every kind of operand matches a plain loop, in random layouts") {
  generator random(8);
  for (int round = 0; round < 150; ++round) {
    check_random_mix<__half>(round % 4 == 0 ? on_tiny_grid(on) : on, random);
    check_random_mix<float>(round % 4 == 1 ? on_tiny_grid(on) : on, random);
  }
}

TEST_ON_BOTH("a map is right at sizes around its vectors and tiles, at any alignment") {
  for (const std::int64_t edge : {1, 16, 256, 2048, 8192, 16'384}) {
    for (const std::int64_t size : {edge - 1, edge, edge + 1, edge + 15}) {
      for (const std::int64_t skip : {0, 1}) {
        generator random(size);
        const values x = random_integers(random, size, 0, 100);
        const tensor<std::uint8_t> in(on, placement{{size}, {1}, skip, size + 1}, x);
        const tensor<std::uint8_t> out(on, dims{size});
        weft::map(on, out.view(), weft::plus{}, in.view(), 100);
        values expected = x;
        for (double& value : expected) value += 100;
        check_equal(out.read(), expected);
      }
    }
  }
}

TEST_ON_BOTH("more than 65535 rows take a broadcast sum") {
  const tensor<float> a(on, {262'144, 64}, filled(262'144L * 64, 1));
  const tensor<float> b(on, {64}, filled(64, 1));
  weft::map(on, a.view(), weft::plus{}, a.view(), b.view());
  check_equal(a.read(), filled(262'144L * 64, 2));
}

TEST_ON_BOTH("a misaligned slice and a flipped axis are copied") {
  const tensor<__half> halves(on, {3}, {1, 2, 3});
  const tensor<__half> tail(on, dims{2});
  weft::copy(on, tail.view(), halves.view().slice(0, 1, 3));
  check_equal(tail.read(), {2, 3});

  const tensor<float> numbers(on, {3, 4}, iota(12));
  const tensor<float> flipped(on, dims{3, 4});
  weft::copy(on, flipped.view(), numbers.view().flip(-1));
  check_equal(flipped.read(), {3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8});
}

TEST_ON_BOTH("disjoint parts of one array may be output and input") {
  const tensor<float> a(on, {2, 4}, iota(8));
  weft::copy(on, a.view().slice(1, 0, 4, 2), a.view().slice(1, 1, 4, 2));
  check_equal(a.read(), {1, 1, 3, 3, 5, 5, 7, 7});
  weft::copy(on, a.view().slice(1, 0, 2), a.view().slice(1, 2, 4));
  check_equal(a.read(), {3, 3, 3, 3, 7, 7, 7, 7});
}

TEST_ON_BOTH("rank 0 is one element, and an empty map does nothing") {
  const tensor<float> one(on, dims{});
  weft::copy(on, one.view(), 4);
  weft::copy(on, weft::view<float>{nullptr, {3, 0}}, one.view());
  check_equal(one.read(), {4});
}

TEST_ON_BOTH("elements may be any trivially copyable struct") {
  constexpr std::int64_t size = 1000;
  std::vector<point> points;
  points.reserve(size);
  for (int i = 0; i < size; ++i) points.push_back({static_cast<float>(i), 1, 2});
  const tensor<point> in(on, row_major({size}), points, std::in_place);
  const tensor<point> reversed(on, row_major({size}), std::vector<point>(size), std::in_place);
  const tensor<tagged> out(on, row_major({size}), std::vector<tagged>(size), std::in_place);
  const tensor<float> warmth(on, {size}, filled(size, 0.5));
  weft::copy(on, reversed.view(), in.view().flip(0));
  weft::map(on, out.view(), tag_point{2}, reversed.view(),
            weft::view<const celsius>{reinterpret_cast<celsius*>(warmth.view().data()), {size}}, weft::index(0));
  std::int64_t i = 0;
  for (const tagged& element : out.elements()) {
    REQUIRE(element.tag == i);
    REQUIRE(element.weight == 2.0 * static_cast<double>(size - 1 - i++ + 3) + 0.5);
  }
}

TEST_ON_BOTH("a functor never sees a value that is not in the tensor") {
  const tensor<int> strangers(on, {1}, {0});
  for (const std::int64_t size : {1, 17, 1001, 5003}) {
    const tensor<float> x(on, {size}, filled(size, 5));
    weft::map(on, x.view(), count_strangers{strangers.view().data()}, x.view());
  }
  check_equal(strangers.read(), {0});
}

HOST_TEST("the host executor takes a plain lambda") {
  const tensor<float> x(weft::host{}, {3}, {1, 2, 3});
  const std::vector<float> table = {0, 10, 20, 30};
  weft::map(weft::host{}, x.view(), [&](float v) { return table.at(static_cast<std::size_t>(v)); }, x.view());
  check_equal(x.read(), {10, 20, 30});
}

GPU_TEST("the GPU takes a generic device lambda with captures") {
  const tensor<__half> x(weft::gpu{}, {3}, {-1, 2, 3});
  const float gain = static_cast<float>(x.view().size());
  weft::map(weft::gpu{}, x.view(), [gain] __device__(auto v) { return v < 0 ? 0 : gain * v; }, x.view());
  check_equal(x.read(), {0, 6, 9});
}

TEST_ON_BOTH("explain_map describes the plan, and runs nothing") {
  const tensor<float> a(on, dims{64, 64});
  const std::string plan = weft::explain_map(on, a.view(), weft::plus{}, a.view(), 1.0F);
  CHECK(plan.find("(64, 64)") != std::string::npos);
  CHECK((plan.find("16-byte") != std::string::npos) == std::is_same_v<On, weft::gpu>);
  check_equal(a.read(), filled(4096, 77));
}
