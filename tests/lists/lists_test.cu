// Maps and reductions on lists, against plain loops.
#include <algorithm>
#include <cmath>
#include <list>
#include <span>
#include <weft/each.cuh>

#include "lists.hpp"

using namespace testing;
using weft::dims;
using weft::each;

namespace {

using bf16 = __nv_bfloat16;

struct blend {
  struct result {
    float sum, difference;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float scale, int offset) const {
    return {a + b * scale + static_cast<float>(offset), a - b};
  }
};

struct dot {
  [[nodiscard]] WEFT_HOST_DEVICE double identity() const { return 0; }
  [[nodiscard]] WEFT_HOST_DEVICE double step(double s, float a, float b, float scale) const {
    return s + a * b * scale;
  }
  [[nodiscard]] WEFT_HOST_DEVICE double merge(double s, double t) const { return s + t; }
};

/// Three lists with the same shapes. `check` runs a map and a reduction on them.
template <class On>
struct blended_lists {
  On on;
  generator random{5};
  tensor_list<float> a{};
  tensor_list<bf16> b{};
  tensor_list<std::int16_t> differences{};

  void add(const placement& of_a, const placement& of_b, const placement& of_differences) {
    const std::int64_t size = size_of(of_a.shape);
    a.add(on, of_a, random_integers(random, size, -100, 100));
    b.add(on, of_b, random_integers(random, size, -100, 100));
    differences.add(on, of_differences, filled(size, 77));
  }
  void add(const placement& of_all) { add(of_all, of_all, of_all); }

  void check() const {
    const tensor<float> scale(on, dims{}, {2});
    const tensor<double> total(on, dims{});
    weft::reduce(on, total.view(), dot{}, weft::all_axes, each(b.views), each(a.views), scale.view());
    weft::map(on, weft::outs(each(a.views), each(differences.views)), blend{}, each(a.views), each(b.views),
              scale.view(), 3);
    double products = 0;
    for (std::size_t k = 0; k < a.views.size(); ++k) {
      INFO("member ", k, " of shape ", shown(a.views[k].shape()));
      values sums, rest;
      for (std::size_t i = 0; i < a.first_values[k].size(); ++i) {
        const double x = a.first_values[k][i];
        const double y = b.first_values[k][i];
        sums.push_back(x + 2 * y + 3);
        rest.push_back(x - y);
        products += 2 * x * y;
      }
      check_equal(a.tensors[k].read(), sums);
      check_equal(differences.tensors[k].read(), rest);
    }
    b.check_unchanged();
    check_equal(total.read(), {products});
  }
};

struct point {
  float x, y, z;
};

struct turned {
  WEFT_HOST_DEVICE point operator()(point p) const { return {p.y, p.z, p.x}; }
};

/// Its state is too large to start afresh for each batch, or to take vectors.
struct histogram {
  struct state {
    int counts[80];
  };
  struct result {
    int first, last;
  };
  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, std::uint8_t x) const {
    ++s.counts[x];
    return s;
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state s, const state& t) const {
    for (int i = 0; i < 80; ++i) s.counts[i] += t.counts[i];
    return s;
  }
  [[nodiscard]] WEFT_HOST_DEVICE result finish(const state& s, std::int64_t /*count*/) const {
    return {s.counts[0], s.counts[79]};
  }
};

}  // namespace

TEST_ON_BOTH("a map takes the members of its lists together, and a reduction takes them all") {
  const tensor<float> matrix(on, {2, 2}, {1, 2, 3, 4}), none(on, dims{3, 0}), scalar(on, dims{}, {5}),
      total(on, dims{});
  const tensor<float> steps(on, {5}, {10, 20, 30, 40, 50});
  const std::vector<weft::view<float>> all{matrix.view(), none.view(), scalar.view()};
  const std::vector<weft::view<const float>> added{
      steps.view().slice(0, 0, 4).reshape({2, 2}).transpose(0, 1), {nullptr, {3, 0}}, steps.view().select(0, 4)};
  weft::map(on, each(all), weft::plus{}, each(all), each(added));
  check_equal(matrix.read(), {11, 32, 23, 44});
  check_equal(scalar.read(), {55});
  weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, each(all));
  check_equal(total.read(), {165});
  weft::reduce(on, weft::add_to(total.view().reshape({1, 1})), weft::mean{}, weft::all_axes, each(all));
  check_equal(total.read(), {165 + 33});
}

TEST_ON_BOTH("dense members of any size and alignment are right") {
  for (const On& limited : {on, on_tiny_grid(on)}) {
    blended_lists<On> lists{limited};
    for (const std::int64_t size : {1, 3, 4, 7, 8, 15, 16, 17, 511, 1023, 1024, 1031, 2048, 2055, 4096, 8199, 20'001}) {
      for (const std::int64_t offset : {0, 1, 4, 7}) lists.add(shifted({size}, offset));
      lists.add(shifted({size}, 0), shifted({size}, 3), shifted({size}, 0));
      lists.add(shifted({size}, 2), shifted({size}, 2), shifted({size}, 1));
    }
    lists.add(channels_last({3, 10, 7, 7}));
    lists.check();
  }
}

TEST_ON_BOTH("members with rows that are padded are right") {
  blended_lists<On> lists{on};
  for (const std::int64_t columns : {1, 4, 8, 24, 33, 3000}) {
    lists.add(padded(37, columns, columns + 8));
    lists.add(padded(37, columns, columns + 3), row_major({37, columns}), padded(37, columns, columns + 1));
    lists.add(row_major({37, columns}), {{37, columns}, {1, 37}, 0, 37 * columns}, row_major({37, columns}));
  }
  lists.add(row_major({5003}), {{5003}, {3}, 0, 15'009}, {{5003}, {-1}, 5002, 5003});
  lists.check();
}

TEST_ON_BOTH("members of random shapes and layouts are right") {
  blended_lists<On> lists{on};
  for (int k = 0; k < 400; ++k) {
    dims shape = random_shape(lists.random, 0, k % 20 == 0 ? 40'000 : 1500);
    if (k % 50 == 7) shape = {2, 0, 3};
    const placement common = random_placement(lists.random, shape);
    const auto place = [&] { return pick(lists.random, 0, 2) == 0 ? random_placement(lists.random, shape) : common; };
    const placement second = place();
    lists.add(common, second, place());
  }
  lists.check();
}

TEST_ON_BOTH("a list may have more members than one launch takes") {
  constexpr std::int64_t members = 3000;
  const tensor<std::int32_t> storage(on, {members * 5}, iota(members * 5));
  const tensor<std::int64_t> total(on, dims{});
  std::vector<weft::view<std::int32_t>> views;
  values expected = iota(members * 5);
  double sum = 0;
  for (std::int64_t k = members - 1; k >= 0; --k) {
    views.push_back(storage.view().slice(0, 5 * k, 5 * k + k % 6));
    for (std::int64_t i = 5 * k; i < 5 * k + k % 6; ++i) sum += expected[i] *= 2;
  }
  weft::map(on, each(views), weft::multiplies{}, each(views), 2);
  weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, each(views));
  check_equal(storage.read(), expected);
  check_equal(total.read(), {sum});
}

TEST_ON_BOTH("an input's members may repeat an element, or each other") {
  const tensor<float> x(on, {2, 600}, filled(1200, 1)), y(on, {5}, filled(5, 1)), factors(on, {2}, {3, 4});
  const tensor<float> total(on, dims{});
  const auto all = each({x.view(), y.view()});
  weft::map(on, all, weft::multiplies{}, all,
            each({factors.view().unsqueeze(1).broadcast_to({2, 600}), factors.view().select(0, 1).broadcast_to({5})}));
  weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, each({x.view(), y.view(), x.view()}));
  check_equal(y.read(), filled(5, 4));
  check_equal(total.read(), {2 * 600 * (3 + 4) + 20});
}

TEST_ON_BOTH("a list with no elements stores nothing, and reduces to the identity") {
  const tensor<float> total(on, dims{});
  for (const std::size_t members : {0, 3}) {
    const std::vector<weft::view<float>> none(members, {nullptr, {0, 2}});
    weft::map(on, each(none), weft::relu{}, each(none));
    weft::reduce(on, total.view(), weft::prod{}, weft::all_axes, each(none));
    check_equal(total.read(), {1});
    weft::reduce(on, total.view(), weft::mean{}, weft::all_axes, each(none));
    check_equal(total.read(), {NAN});
  }
}

TEST_ON_BOTH("reducers see every member's elements as one sequence") {
  generator random(2);
  tensor_list<__half> list;
  values all;
  for (const std::int64_t size : {9000, 1, 0, 77, 30'000}) {
    const values data = random_integers(random, size, 1000 + size % 13, 1040);
    list.add(on, shifted({size}, size % 3), data);
    all.insert(all.end(), data.begin(), data.end());
  }
  double mean = 0, variance = 0;
  for (const double x : all) mean += x / static_cast<double>(all.size());
  for (const double x : all) variance += (x - mean) * (x - mean) / static_cast<double>(all.size());
  const tensor<float> first(on, dims{}), second(on, dims{});
  weft::reduce(on, weft::outs(first.view(), second.view()), weft::moments{}, weft::all_axes, each(list.views));
  check_near(first.read(), {mean}, 1e-6);
  check_near(second.read(), {variance}, 1e-5);
  weft::reduce(on, first.view(), weft::mapped(weft::choose(1, weft::plus{}, weft::minus{}), weft::min{}),
               weft::all_axes, each(list.views), 10.0F);
  check_equal(first.read(), {std::ranges::min(all) - 10});
}

TEST_ON_BOTH("a reducer of lists may have a large state") {
  generator random(3);
  tensor_list<std::uint8_t> list;
  double zeros = 0, lasts = 0;
  for (const placement& place : {shifted({3000}, 1), padded(9, 50, 64)}) {
    const values data = random_integers(random, size_of(place.shape), 0, 79);
    list.add(on, place, data);
    zeros += static_cast<double>(std::ranges::count(data, 0));
    lasts += static_cast<double>(std::ranges::count(data, 79));
  }
  const tensor<int> first(on, dims{}), last(on, dims{});
  weft::reduce(on, weft::outs(first.view(), last.view()), histogram{}, weft::all_axes, each(list.views));
  check_equal(first.read(), {zeros});
  check_equal(last.read(), {lasts});
}

TEST_ON_BOTH("a list's elements may be structs, and its integers rounded") {
  std::vector<point> points(1500);
  for (int i = 0; i < 1500; ++i) points[i] = {static_cast<float>(i), 1, 2};
  const tensor<point> stored(on, row_major({1500}), points, std::in_place);
  const auto parts = each({stored.view().slice(0, 0, 1100), stored.view().slice(0, 1100, 1500).flip(0)});
  weft::map(on, parts, turned{}, parts);
  float place = 0;
  CHECK(std::ranges::all_of(stored.elements(), [&](point p) { return p.x == 1 && p.y == 2 && p.z == place++; }));

  const tensor<float> x(on, {4}, {0.75, 1.25, -1.375, 100});
  const tensor<std::int8_t> q(on, dims{4});
  weft::map(on, weft::rounded(each({q.view()})), weft::choose(1, weft::plus{}, weft::multiplies{}), each({x.view()}),
            2.0F);
  check_equal(q.read(), {2, 2, -3, 127});
}

TEST_ON_BOTH("any range of views is a list, and one that is not an array is copied") {
  const tensor<float> x(on, {2}, {1, 2}), y(on, {1}, {4}), total(on, dims{});
  const auto sum_of = [&](const auto& list) {
    weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, list);
    return total.read()[0];
  };
  const weft::view<float> array[] = {x.view(), y.view()};
  std::list<weft::view<float>> linked{x.view(), x.view()};
  const auto from_linked = each(linked);
  const auto from_temporary = each(std::vector{y.view(), y.view(), y.view()});
  linked.clear();
  CHECK(sum_of(each(array)) == 7);
  CHECK(sum_of(each(std::span(array).first(1))) == 3);
  CHECK(sum_of(from_linked) == 6);
  CHECK(sum_of(from_temporary) == 12);
}

TEST_ON_BOTH("the sum of a long list does not drift") {
  const tensor<float> tenth(on, dims{}, {0.1F}), total(on, dims{});
  const std::vector<weft::view<float>> views(20'000, tenth.view().broadcast_to({50}));
  weft::reduce(on, total.view(), weft::sum{}, weft::all_axes, each(views));
  check_near(total.read(), {1e6 * 0.1F}, 1e-6);
}

GPU_TEST("a __device__ lambda maps lists, and needs no list among its inputs") {
  const weft::gpu on;
  const tensor<float> x(on, dims{3}), y(on, dims{2});
  weft::map(on, each({x.view(), y.view()}), [] __device__(auto value) { return 2 * value; }, 4);
  check_equal(x.read(), filled(3, 8));
  check_equal(y.read(), filled(2, 8));
}
