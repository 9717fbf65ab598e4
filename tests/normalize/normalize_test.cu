// normalize with a user's functors: every strategy, any layout, and its group step.
#include <weft/normalize.cuh>

#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

/// Whole numbers stay exact in it. It counts its own runs in an output that is also an input.
struct count_and_scale {
  struct result {
    float coefficient, runs, total;
  };
  WEFT_HOST_DEVICE result operator()(float total, float runs, float scale) const {
    return {total * scale, runs + 1, total};
  }
};

struct add_all {
  WEFT_HOST_DEVICE float operator()(float coefficient, float x, float other, float weight) const {
    return coefficient + x * weight + other;
  }
};

struct mark_best {
  WEFT_HOST_DEVICE bool operator()(std::int64_t best, float /*x*/, std::int64_t position) const {
    return best == position;
  }
};

/// Neither can it be made from nothing, nor assigned to.
struct factor {
  WEFT_HOST_DEVICE explicit factor(float given) : value(given) {}
  const float value;
};

struct times_factor {
  WEFT_HOST_DEVICE factor operator()(float total, factor by) const { return factor{total * by.value}; }
  WEFT_HOST_DEVICE float operator()(factor of_group, float x) const { return of_group.value + x; }
};

struct layouts {
  placement x, other;
  dims axes;
  std::int64_t weighted_axis;
};

/// Checks one call in place against a plain loop, and returns its plan.
template <class On>
std::string check_normalize(const On& on, const layouts& of) {
  const dims shape = of.x.shape;
  const dims kept = reduced_shape(shape, of.axes);
  const std::int64_t size = size_of(shape);
  generator random(size);
  const values x = random_integers(random, size, -2, 2);
  const values other = random_integers(random, size, -9, 9);
  const values weights = random_integers(random, shape[of.weighted_axis], -3, 3);
  const values scales = random_integers(random, size_of(kept), 1, 3);
  const tensor<float> in(on, of.x, x);
  const tensor<float> more(on, of.other, other);
  const tensor<__half> weight(on, {shape[of.weighted_axis]}, weights);
  const tensor<__nv_bfloat16> scale(on, random_placement(random, kept), scales);
  const tensor<float> runs(on, random_placement(random, kept), filled(size_of(kept), 5));
  const tensor<float> totals(on, kept);
  const auto first = weft::summarize(weft::sum{}, of.axes, in.view());
  const auto second = weft::per_group(weft::outs(runs.view(), weft::write_as<float>(totals.view())), count_and_scale{},
                                      runs.view(), weft::read_as<float>(scale.view()));
  const auto third =
      weft::per_element(add_all{}, more.view(), weft::along(of.weighted_axis, weft::read_as<float>(weight.view())));
  std::string plan = weft::explain_normalize(on, in.view(), first, second, third);
  INFO(plan, shown(of.x.strides), shown(of.other.strides));

  weft::normalize(on, in.view(), first, second, third);

  const std::vector<std::int64_t> group = positions_in(shape, kept);
  const std::int64_t stride = row_major(shape).strides[of.weighted_axis];
  values sums(size_of(kept));
  for (std::int64_t i = 0; i < size; ++i) sums[group[i]] += x[i];
  values expected(size);
  for (std::int64_t i = 0; i < size; ++i) {
    expected[i] = sums[group[i]] * scales[group[i]] + x[i] * weights[i / stride % shape[of.weighted_axis]] + other[i];
  }
  check_equal(in.read(), expected);
  check_equal(totals.read(), sums);
  check_equal(runs.read(), filled(size_of(kept), 6));
  return plan;
}

placement shifted(placement place, std::int64_t by) {
  place.offset += by;
  place.storage += by;
  return place;
}

layouts by_channel(const placement& place) { return {place, place, {0, 2, 3}, 1}; }
layouts by_row(std::int64_t rows, std::int64_t length) {
  return {row_major({rows, length}), row_major({rows, length}), {1}, 1};
}

}  // namespace

TEST_ON_BOTH("normalize matches a plain loop in random layouts, and runs the group step once") {
  generator random(19);
  for (int round = 0; round < 150; ++round) {
    const dims shape = random_shape(random, 1, 60'000);
    const placement place = round % 2 == 0 ? row_major(shape) : random_placement(random, shape);
    check_normalize(round % 5 == 0 ? on_tiny_grid(on) : on,
                    {place, round % 4 == 1 ? random_placement(random, shape) : place, random_axes(random, shape.size()),
                     pick(random, 0, shape.size() - 1)});
  }
}

GPU_TEST("each strategy of normalize is right at sizes around its batches") {
  const weft::gpu whole{};
  std::string plans;
  for (const weft::gpu& on : {whole, whole.with_limits({12, 1, 1}), whole.with_independent_blocks()}) {
    std::string own;
    for (const std::int64_t near : {-1, 0, 1}) {
      for (const layouts& of :
           {by_row(1000 + near, 64 + 4 * near), by_row(70, 4096 + 4 * near), by_row(300, 1002 + near),
            by_row(5, 28'672 + 4 * near), by_channel(row_major({16 + near, 2, 64, 128 + 4 * near})),
            by_channel(row_major({32 + near, 44, 7, 7})), by_channel(shifted(row_major({24, 40, 12, 13}), 2 + near)),
            by_channel(channels_last({8 + near, 64 + 4 * near, 16, 16})),
            by_channel(channels_last({8, 3, 64 + near, 64}))}) {
        own += check_normalize(on, of);
      }
    }
    for (const layouts& of :
         {by_row(3, 400'000), by_channel(row_major({40, 3, 160, 160})), by_channel(channels_last({40, 96, 32, 32}))}) {
      own += check_normalize(on, of);
    }
    if (weft::detail::options_of(on).independent_blocks) CHECK(own.find("blocks") == std::string::npos);
    plans += own;
  }
  // These slabs are too large for one block, and for the whole GPU.
  plans += check_normalize(whole.with_independent_blocks(), by_channel(channels_last({1101, 8448, 1, 1})));
  plans += check_normalize(whole.with_limits({40, 1, 1}), by_channel(channels_last({50, 160, 32, 32})));
  int major = 0;
  REQUIRE_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major < 9) return;  // Less shared memory gives other plans.
  for (const char* const words : {"rows in registers", "in rows, part of a block", "with a fringe", "in columns",
                                  "meet once", "meet twice", "read again", "two passes"}) {
    INFO(std::string(words));
    CHECK(plans.find(words) != std::string::npos);
  }
  for (const char* const words : {"a cluster", "threads on each, in a cluster"})
    CHECK((plans.find(words) != std::string::npos) == has_clusters());
}

TEST_ON_BOTH("normalize takes argmax as its reducer, and needs no group step") {
  const tensor<float> x(on, {2, 3}, {1, 7, 7, 9, 2, 3});
  const tensor<bool> hot(on, dims{2, 3});
  weft::normalize(on, hot.view(), weft::summarize(weft::argmax{}, {1}, x.view()),
                  weft::per_element(mark_best{}, weft::reduced_index()));
  check_equal(hot.read(), {0, 1, 0, 1, 0, 0});
}

TEST_ON_BOTH("a normalize of any number of empty groups, with no output for them, needs no time and no memory") {
  const weft::dims shape{std::int64_t{1} << 40, 0};
  const weft::view<bool> hot{nullptr, shape};
  const auto first = weft::summarize(weft::sum{}, {1}, weft::view<float>{nullptr, shape});
  CHECK(weft::normalize_scratch_bytes(on, hot, first, weft::per_element(weft::plus{})) == 0);
  CHECK_NOTHROW(weft::normalize(on, hot, first, weft::per_element(weft::plus{})));
}

TEST_ON_BOTH("normalize widens fp16 to fp32, through group inputs and coefficients of a class") {
  for (const placement& place : {row_major({8, 24}), row_major({8, 23}), channels_last({24, 8, 1})}) {
    const std::int64_t size = size_of(place.shape);
    const tensor<__half> x(on, place, filled(size, 2));
    const tensor<float> y(on, place);
    const std::int64_t axis = place.shape.size() == 2 ? 1 : 0;
    weft::normalize(on, y.view(), weft::summarize(weft::sum{}, {axis}, x.view()),
                    weft::per_group(times_factor{}, factor{3}), weft::per_element(times_factor{}));
    check_equal(y.read(), filled(size, 6 * static_cast<double>(place.shape[axis]) + 2));
  }
}

TEST_ON_BOTH("normalize refuses a group input that varies within a group, or has a wrong dtype") {
  const tensor<float> x(on, dims{2, 3});
  const tensor<float> runs(on, dims{2});
  const tensor<float> totals(on, dims{2});
  const tensor<float> per_column(on, dims{3});
  const tensor<int> integers(on, dims{2});
  const auto with_scale = [&](const weft::any_const_view& scale) {
    weft::normalize(on, x.view(), weft::summarize(weft::sum{}, {1}, x.view()),
                    weft::per_group(weft::outs(runs.view(), weft::write_as<float>(totals.view())), count_and_scale{},
                                    runs.view(), weft::read_as<float>(scale)),
                    weft::per_element(add_all{}, x.view(), weft::read_as<float>({}, 1)));
  };
  check_error(weft::error_code::bad_shape, "group input 1 varies along axis 1", [&] { with_scale(per_column.view()); });
  check_error(weft::error_code::bad_dtype, "int32", [&] { with_scale(integers.view()); });
  check_error(weft::error_code::overlap, "group output 1", [&] { with_scale(totals.view().flip(0)); });
  check_equal(x.read(), filled(6, 77));
  check_equal(runs.read(), filled(2, 77));
}
