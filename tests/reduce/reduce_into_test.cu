// Outputs of a map that reduce.
#include <algorithm>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;
using weft::error_code;

namespace {

/// Of a * b, and a's own value.
struct product_gradient {
  struct result {
    float product, da, db;
  };
  WEFT_HOST_DEVICE result operator()(float dy, float a, float b) const { return {a * b, dy * b, dy * a}; }
};

struct thrice {
  struct result {
    float first, second, third;
  };
  WEFT_HOST_DEVICE result operator()(float x) const { return {x, x, x}; }
};

values sums_into(const dims& part, const dims& shape, const values& terms, double start = 0) {
  values sums = filled(size_of(part), start);
  const std::vector<std::int64_t> place = positions_in(shape, part);
  for (std::size_t i = 0; i < terms.size(); ++i) sums[place[i]] += terms[i];
  return sums;
}

values times(const values& full, const dims& shape, const values& part, const dims& part_shape) {
  values products = full;
  const std::vector<std::int64_t> place = positions_in(shape, part_shape);
  for (std::size_t i = 0; i < full.size(); ++i) products[i] *= part[place[i]];
  return products;
}

}  // namespace

TEST_ON_BOTH("each output of a map reduces along its own axes or none, in any layout and in place") {
  generator random(80);
  for (int round = 0; round < 150; ++round) {
    const dims shape = random_shape(random, 0, round % 5 == 0 ? 100'000 : 3000);
    const dims of_a = round % 3 == 0 ? shape : random_broadcast(random, shape);
    const dims of_b = round % 4 == 0 ? of_a : random_broadcast(random, shape);
    const placement place = random_placement(random, shape);
    const tensor<__half> dy(on, place, random_integers(random, size_of(shape), -4, 4));
    const tensor<float> a(on, random_placement(random, of_a), random_integers(random, size_of(of_a), -4, 4));
    const tensor<float> b(on, random_placement(random, of_b), random_integers(random, size_of(of_b), -4, 4));
    const tensor<float> da(on, random_placement(random, of_a));
    const tensor<float> db(on, random_placement(random, of_b));
    const values before = dy.read();
    const auto out = weft::outs(dy.view(), weft::reduce_into(da.view()), weft::reduce_into(weft::add_to(db.view())));
    const auto where = round % 7 == 0 ? on_tiny_grid(on) : on;
    INFO(shown(of_a), shown(of_b), weft::explain_map(where, out, product_gradient{}, dy.view(), a.view(), b.view()));
    weft::map(where, out, product_gradient{}, dy.view(), a.view(), b.view());
    check_equal(da.read(), sums_into(of_a, shape, times(before, shape, b.read(), of_b)));
    check_equal(db.read(), sums_into(of_b, shape, times(before, shape, a.read(), of_a), 77));
    check_equal(dy.read(), times(times(filled(size_of(shape), 1), shape, a.read(), of_a), shape, b.read(), of_b));
  }
}

TEST_ON_BOTH("with no plain output a map has its inputs' shape, and takes any reducer") {
  const tensor<float> x(on, {2, 3}, {1, 5, 3, 6, -7, 4});
  const tensor<float> mean(on, dims{3});
  const tensor<float> variance(on, dims{3});
  const tensor<std::int64_t> best(on, dims{2, 1});
  const tensor<__half> peak(on, dims{});
  const auto of_columns = weft::reduce_into(weft::outs(mean.view(), variance.view()), weft::moments{});
  const auto of_rows = weft::reduce_into(best.view(), weft::argmax{});
  const auto with_peak = [&](const weft::any_view& to) {
    return weft::outs(of_columns, of_rows, weft::reduce_into(weft::write_as<float>(to), weft::absmax{}));
  };
  weft::map(on, with_peak({}), thrice{}, x.view());
  check_equal(mean.read(), {3.5, -1, 3.5});
  check_equal(variance.read(), {6.25, 36, 0.25});
  check_equal(best.read(), {1, 0});
  check_equal(peak.read(), {77});
  weft::map(on, with_peak(peak.view()), thrice{}, x.view());
  check_equal(peak.read(), {7});

  check_error(error_code::bad_shape, "has no result over nothing",
              [&] { weft::map(on, with_peak({}), thrice{}, weft::view<float>{nullptr, {0, 2, 3}}); });
  check_error(error_code::bad_shape, "of the same reducer", [&] {
    const auto uneven = weft::reduce_into(weft::outs(mean.view(), variance.view().unsqueeze(0)), weft::moments{});
    weft::map(on, weft::outs(uneven, of_rows, weft::reduce_into(weft::write_as<float>({}), weft::absmax{})), thrice{},
              x.view());
  });
}

TEST_ON_BOTH("an output that reduces refuses a wrong shape and any overlap, unless it reduces nothing") {
  const tensor<float> x(on, {2, 3}, iota(6));
  const tensor<float> two(on, dims{2});
  const tensor<float> three(on, dims{3});
  const auto into = [&](const weft::view<float>& out, const weft::view<float>& in) {
    const float factor = 2;  // The lambda is larger on the host than on the device.
    weft::map(on, weft::reduce_into(out), [factor] __host__ __device__(float v) { return factor * v; }, in);
  };
  check_error(error_code::bad_shape, "reducing output with shape (2) does not broadcast to the op's shape (2, 3)",
              [&] { into(two.view(), x.view()); });
  check_error(error_code::overlap, "reducing output", [&] { into(x.view().select(0, 0), x.view()); });
  check_equal(two.read(), {77, 77});
  into(x.view(), x.view());
  check_equal(x.read(), {0, 2, 4, 6, 8, 10});
  into(three.view(), x.view());
  check_equal(three.read(), {12, 20, 28});
  into(three.view(), {nullptr, {0, 3}});
  check_equal(three.read(), {0, 0, 0});
}

GPU_TEST("outputs that reduce along the same axes share a pass, in the scratch memory that the map asks for") {
  const dims shape{4096, 64};
  const weft::gpu on;
  const tensor<__half> dy(on, shape, filled(size_of(shape), 1));
  const tensor<float> a(on, {64}, filled(64, 2));
  const tensor<float> da(on, dims{64});
  const tensor<float> db(on, dims{64});
  const auto out = weft::outs(dy.view(), weft::reduce_into(da.view()), weft::reduce_into(weft::add_to(db.view())));
  const std::string plan = weft::explain_map(on, out, product_gradient{}, dy.view(), a.view(), a.view());
  CHECK(plan.rfind("map of shape") == 0);
  const std::size_t bytes = weft::map_scratch_bytes(on, out, product_gradient{}, dy.view(), a.view(), a.view());
  const tensor<std::uint8_t> scratch(on, dims{bytes});
  const auto run = [&](std::size_t given) {
    weft::map(on.with_scratch(scratch.view().data(), given), out, product_gradient{}, dy.view(), a.view(), a.view());
  };
  check_error(error_code::scratch_too_small, "map", [&] { run(bytes / 2); });
  check_equal(dy.read(), filled(size_of(shape), 1));
  run(bytes);
  check_equal(da.read(), filled(64, 8192));
  CHECK(scratch.read().size() == bytes);  // This checks the guard bytes.
}
