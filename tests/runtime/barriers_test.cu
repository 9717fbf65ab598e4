// Every kernel with a barrier, while functors hold random warps up at every phase.
#include <weft/map_reduce.cuh>
#include <weft/normalize.cuh>

#include "../support/dawdling.cuh"
#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct slow_plus {
  WEFT_HOST_DEVICE float operator()(float a, float b) const { return after_a_while(a + b, 64); }
};

struct slow_copy {
  struct result {
    float stored, summed;
  };
  WEFT_HOST_DEVICE result operator()(float x) const { return {after_a_while(x, 256), x}; }
};

struct summed {
  placement place;
  dims axes;
};

/// Checks a sum, one that also copies its input, and a normalize that adds the sum to each element. Returns plans.
std::string check_groups(const weft::gpu& on, generator& random, const summed& one) {
  const dims& shape = one.place.shape;
  const dims kept = reduced_shape(shape, one.axes);
  const values data = random_integers(random, size_of(shape), -9, 9);
  const tensor<float> x(on, one.place, data);
  const tensor<float> y(on, one.place);
  const tensor<float> totals(on, kept);
  const tensor<float> fused_totals(on, kept);
  const std::vector<std::int64_t> group = positions_in(shape, kept);
  values sums(size_of(kept));
  for (std::size_t i = 0; i < data.size(); ++i) sums[group[i]] += data[i];
  values shifted = data;
  for (std::size_t i = 0; i < data.size(); ++i) shifted[i] += sums[group[i]];

  const auto first = weft::summarize(slow_sum{}, one.axes, x.view());
  const std::string plans = weft::explain_reduce(on, totals.view(), slow_sum{}, one.axes, x.view()) +
                            weft::explain_normalize(on, y.view(), first, weft::per_element(slow_plus{}));
  INFO(plans);
  weft::reduce(on, totals.view(), slow_sum{}, one.axes, x.view());
  check_equal(totals.read(), sums);
  weft::map_reduce(on, y.view(), fused_totals.view(), slow_copy{}, slow_sum{}, one.axes, x.view());
  check_equal(y.read(), data);
  check_equal(fused_totals.read(), sums);
  weft::normalize(on, y.view(), first, weft::per_element(slow_plus{}));
  check_equal(y.read(), shifted);
  return plans;
}

void check_kinds(const std::string& plans) {
  for (const char* const words : {"tiles", "rows in registers", "in columns"}) {
    INFO(std::string(words));
    CHECK(plans.find(words) != std::string::npos);
  }
}

}  // namespace

GPU_TEST("reductions and normalizes are right when some warps fall far behind") {
  generator random(70);
  const summed cases[] = {{row_major({100, 2048}), {1}},
                          {row_major({64, 8192}), {1}},
                          {row_major({40, 70'000}), {1}},
                          {row_major({8, 24'000}), {0}},
                          {row_major({300, 1024}), {0}},
                          {row_major({2001, 301}), {0}},
                          {row_major({301, 2001}), {1}},
                          {row_major({150'001, 3}), {1}},
                          {row_major({16, 20, 32, 32}), {0, 2, 3}},
                          {row_major({16, 2, 256, 256}), {0, 2, 3}},
                          {row_major({16, 6, 128, 128}), {0, 2, 3}},
                          {row_major({24, 200, 13, 13}), {0, 2, 3}},
                          {channels_last({8, 64, 16, 16}), {0, 2, 3}},
                          {channels_last({32, 64, 32, 32}), {0, 2, 3}}};
  std::string plans;
  for (const summed& one : cases) {
    // On a small grid each block takes several turns, and so uses its shared memory again.
    for (const weft::gpu& on : {weft::gpu{}, weft::gpu{}.with_limits({16, 1, 1}), weft::gpu{}.with_limits({2, 1, 1})})
      plans += check_groups(on, random, one);
  }
  check_kinds(plans);
}

// Some barriers have no functor beside them, and only racecheck can tell that one is gone. It runs this case.
GPU_TEST("reductions and normalizes of few elements are right in every kind of kernel") {
  generator random(72);
  const weft::gpu two_blocks = weft::gpu{}.with_limits({2, 1, 1});
  std::string plans;
  for (const summed& one :
       {summed{row_major({100, 101}), {1}}, summed{row_major({12, 2001}), {1}}, summed{row_major({8, 2048}), {1}},
        summed{row_major({40, 2048}), {0}}, summed{row_major({301, 50}), {0}}, summed{row_major({4, 2, 4096}), {0, 2}}})
    plans += check_groups(two_blocks, random, one);
  for (const summed& one :
       {summed{row_major({8, 2048}), {1}}, summed{row_major({2, 20'000}), {1}}, summed{row_major({4, 2, 4096}), {0, 2}},
        summed{row_major({2048, 16}), {0}}, summed{row_major({1, 600'000}), {1}}, summed{row_major({131'072, 4}), {0}}})
    plans += check_groups(weft::gpu{}, random, one);
  // A team with more blocks than a warp has threads, which takes a second turn.
  plans += check_groups(weft::gpu{}.with_limits({33, 1, 1}), random, {row_major({2, 2'000'000}), {1}});
  check_kinds(plans);
}

GPU_TEST("a tiled map is right when some warps fall far behind") {
  generator random(71);
  const dims shape{513, 700};
  const values data = random_integers(random, size_of(shape), -999, 999);
  const tensor<float> x(weft::gpu{}, placement{shape, {1, shape[0]}, 0, size_of(shape)}, data);
  for (const weft::gpu& on : {weft::gpu{}, on_tiny_grid(weft::gpu{})}) {
    const tensor<float> y(on, shape);
    weft::map(on, y.view(), slow_plus{}, x.view(), 0.0F);
    check_equal(y.read(), data);
  }
}
