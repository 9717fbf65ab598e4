// Outputs of a normalize that reduce, in each of its kernels. Some warps are held up, to show a missing barrier.
#include <weft/normalize.cuh>

#include "../../detail/plan/normalize/box_costs.hpp"
#include "../support/dawdling.cuh"
#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct weighted_sum : slow_sum {
  WEFT_HOST_DEVICE static float step(float total, float x, float weight) { return slow_sum::step(total, x * weight); }
};

struct offset_and_keep {
  struct result {
    float coefficient, kept;
  };
  WEFT_HOST_DEVICE result operator()(float total, float offset) const { return {total + offset, total}; }
};

struct shift_and_sum {
  struct result {
    float summed, element, greatest;
  };
  WEFT_HOST_DEVICE result operator()(float shift, float x, float weight, float more) const {
    return {after_a_while(x * weight, 256) + (shift > 0 ? 1.0F : 0.0F), x + shift + more, x};
  }
};

struct with_totals {
  placement place;
  dims axes;
  dims weights;  ///< they have the shape of the sums
  dims maxima = weights;
};

/// The elements replace x, and each group's sum replaces its offset. Returns the plan.
template <class On>
std::string check_totals(const On& on, generator& random, const with_totals& one) {
  const dims& shape = one.place.shape;
  const dims kept = reduced_shape(shape, one.axes);
  const auto some = [&](const dims& of) { return random_integers(random, size_of(of), -3, 3); };
  const values x = some(shape), more = some(shape), weight = some(one.weights), offset = some(kept);
  const std::vector<std::int64_t> group = positions_in(shape, kept);
  const std::vector<std::int64_t> channel = positions_in(shape, one.weights);
  const std::vector<std::int64_t> peer = positions_in(shape, one.maxima);
  values of_groups(offset.size()), elements = x, sums = filled(std::ssize(weight), 77);
  values maxima = filled(size_of(one.maxima), -3);
  for (std::size_t i = 0; i < x.size(); ++i) of_groups[group[i]] += x[i] * weight[channel[i]];
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double shift = of_groups[group[i]] + offset[group[i]];
    elements[i] += shift + more[i];
    sums[channel[i]] += x[i] * weight[channel[i]] + (shift > 0 ? 1 : 0);
    maxima[peer[i]] = std::max(maxima[peer[i]], x[i]);
  }

  const tensor<float> data(on, one.place, x), other(on, one.place, more), w(on, one.weights, weight);
  const tensor<float> per_group(on, kept, offset), summed(on, one.weights), greatest(on, one.maxima);
  const auto out = weft::outs(weft::reduce_into(weft::add_to(summed.view())), data.view(),
                              weft::reduce_into(greatest.view(), weft::max{}));
  const auto first = weft::summarize(weighted_sum{}, one.axes, data.view(), weft::read_as<float>(w.view()));
  const auto second = weft::per_group(weft::outs(per_group.view()), offset_and_keep{}, per_group.view());
  const auto third = weft::per_element(shift_and_sum{}, other.view());
  const std::string plan = weft::explain_normalize(on, out, first, second, third);
  INFO(plan, shown(one.weights));
  weft::normalize(on, out, first, second, third);
  check_equal(per_group.read(), of_groups);
  check_equal(data.read(), elements);
  check_equal(summed.read(), sums);
  check_equal(greatest.read(), maxima);
  return plan;
}

/// (samples, groups, channels of each, pixels), with the channels innermost.
placement grouped_last(const dims& shape) {
  const std::int64_t channels = shape[1] * shape[2];
  return {shape, {channels * shape[3], shape[2], 1, channels}, 0, size_of(shape)};
}

void check_kinds(const std::string& plans, std::initializer_list<const char*> kinds) {
  for (const char* const words : kinds) {
    INFO(std::string(words));
    CHECK(plans.find(words) != std::string::npos);
  }
}

}  // namespace

TEST_ON_BOTH("a normalize's totals are right along any axes and in any layout") {
  generator random(81);
  for (int round = 0; round < 120; ++round) {
    const dims shape = random_shape(random, 1, 20'000);
    if (size_of(shape) == 0) continue;
    with_totals one{random_placement(random, shape), random_axes(random, shape.size()),
                    random_broadcast(random, shape)};
    if (round % 3 == 0) one.maxima = random_broadcast(random, shape);
    check_totals(round % 4 == 0 ? on_tiny_grid(on) : on, random, one);
  }
}

GPU_TEST("totals take the one pass of a normalize, across rows, samples and channels") {
  generator random(82);
  const weft::detail::box_override no_boxes([](auto /*options*/) { return nullptr; });
  const with_totals cases[] = {{row_major({9000, 32}), {1}, {32}},
                               {row_major({1501, 384}), {1}, {384}},
                               {row_major({701, 2560}), {1}, {2560}},
                               {row_major({150, 9000}), {1}, {9000}},
                               {row_major({5, 301, 256}), {2}, {5, 1, 256}},
                               {{{700, 3, 64}, {256, 64, 1}, 0, 700L * 256}, {2}, {64}},
                               {row_major({300, 512}), {1}, {}},
                               {row_major({6, 32, 1024}), {2}, {32, 1}},
                               {row_major({6, 32, 169}), {2}, {32, 1}},
                               {row_major({3, 8, 10, 4096}), {2, 3}, {8, 10, 1}},
                               {row_major({9, 32, 30, 64}), {2, 3}, {32, 30, 1}},
                               {grouped_last({3, 8, 10, 4096}), {2, 3}, {8, 10, 1}},
                               {grouped_last({40, 32, 4, 49}), {2, 3}, {32, 4, 1}}};
  std::string plans;
  for (const with_totals& one : cases) {
    const std::string plan = check_totals(weft::gpu{}, random, one);
    INFO(plan);
    const bool needs_a_cluster = &one == &cases[3];
    if (!needs_a_cluster || has_clusters()) CHECK(plan.find("a second kernel merges") != std::string::npos);
    // On a small grid a thread takes many rows or slabs.
    plans += plan + check_totals(weft::gpu{}.with_limits({8, 1, 1}), random, one);
  }
  check_kinds(plans,
              {"segments of 301 rows", "segments of 700 rows", "threads of their own", "a fringe", "in columns"});
}

// racecheck runs this case.
GPU_TEST("totals of few elements are right in every kind of kernel") {
  generator random(83);
  const weft::detail::box_override no_boxes([](auto /*options*/) { return nullptr; });
  std::string plans;
  for (const with_totals& one :
       {with_totals{row_major({300, 32}), {1}, {32}}, with_totals{row_major({50, 384}), {1}, {384}},
        with_totals{row_major({10, 4200}), {1}, {4200}}, with_totals{row_major({2, 3, 3, 512}), {2, 3}, {3, 3, 1}},
        with_totals{grouped_last({5, 4, 4, 300}), {2, 3}, {4, 4, 1}}})
    plans += check_totals(weft::gpu{}.with_limits({4, 1, 1}), random, one);
  check_kinds(plans, {"segments", "in columns"});
}
