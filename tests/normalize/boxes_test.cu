// A normalize whose layouts disagree or lack whole vectors, with operands of several widths. Some warps are held up, to
// show a missing barrier.
#include <weft/normalize.cuh>

#include "../../detail/plan/normalize/box_costs.hpp"
#include "../support/dawdling.cuh"
#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

/// Its state is too large for a thread to have one for each column of a vector.
struct masked_sums {
  struct state {
    float sum;
    int counts[5];
  };
  WEFT_HOST_DEVICE static state identity() { return {}; }
  WEFT_HOST_DEVICE static state step(state s, float x, bool hidden, float weight) {
    return merge(s, {hidden ? 0 : after_a_while(x * weight, 256), {0, 0, 0, 0, 1}});
  }
  WEFT_HOST_DEVICE static state merge(state a, state b) {
    a.sum += b.sum;
    a.counts[4] += b.counts[4];
    return a;
  }
};

struct offset_and_count {
  struct result {
    float coefficient, kept;
  };
  WEFT_HOST_DEVICE result operator()(const masked_sums::state& found, float offset) const {
    return {after_a_while(found.sum + offset, 2), found.sum + static_cast<float>(found.counts[4])};
  }
};

struct shift_and_sum {
  struct result {
    float element, summed;
  };
  WEFT_HOST_DEVICE result operator()(float shift, float x, bool hidden, float weight, float more,
                                     std::int64_t place) const {
    const float own = hidden ? more : static_cast<float>(place % 7);
    return {after_a_while(x + own + (shift > 0 ? 100.0F : 0.0F), 256), x * weight};
  }
};

struct weigh {
  WEFT_HOST_DEVICE float operator()(float peak, float x, float weight) const { return (x - peak) * weight; }
};

struct call {
  placement x, more, y;
  dims axes;
  dims weights;  ///< they have the shape of the sums
  bool in_place = false;
};

/// Returns the plan.
std::string check_call(const weft::gpu& on, generator& random, const call& one) {
  const dims& shape = one.x.shape;
  const dims kept = reduced_shape(shape, one.axes);
  const dims masked = reduced_shape(shape, {0});
  const auto some = [&](const dims& of) { return random_integers(random, size_of(of), -3, 3); };
  const values x = some(shape), more = some(shape), weight = some(one.weights), offset = some(kept);
  const values hidden = random_integers(random, size_of(masked), 0, 1);
  const auto group = positions_in(shape, kept), channel = positions_in(shape, one.weights);
  const auto in_mask = positions_in(shape, masked);
  values of_groups(offset.size()), elements = x, sums(weight.size());
  for (std::size_t i = 0; i < x.size(); ++i)
    of_groups[group[i]] += hidden[in_mask[i]] != 0 ? 0 : x[i] * weight[channel[i]];
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto place = static_cast<std::int64_t>(i) % shape[shape.size() - 1];
    elements[i] += hidden[in_mask[i]] != 0 ? more[i] : static_cast<double>(place % 7);
    elements[i] += of_groups[group[i]] + offset[group[i]] > 0 ? 100 : 0;
    sums[channel[i]] += x[i] * weight[channel[i]];
  }
  const std::int64_t count = size_of(shape) / size_of(kept);
  for (double& each : of_groups) each += static_cast<double>(count);

  const tensor<__half> data(on, one.x, x), other(on, one.more, more);
  const tensor<__half> y = one.in_place ? data : tensor<__half>(on, one.y);
  const tensor<bool> mask(on, masked, hidden);
  const tensor<float> w(on, one.weights, weight), per_group(on, kept, offset), summed(on, one.weights);
  const auto out = weft::outs(y.view(), weft::reduce_into(summed.view()));
  const auto first = weft::summarize(masked_sums{}, one.axes, data.view(), mask.view(), w.view());
  const auto second = weft::per_group(weft::outs(per_group.view()), offset_and_count{}, per_group.view());
  const auto third = weft::per_element(shift_and_sum{}, other.view(), weft::index(-1));
  const std::string plan = weft::explain_normalize(on, out, first, second, third);
  INFO(plan, shown(one.x.strides), shown(one.more.strides), shown(one.y.strides), shown(one.weights));
  weft::normalize(on, out, first, second, third);
  check_equal(per_group.read(), of_groups);
  check_equal(y.read(), elements);
  check_equal(summed.read(), sums);
  return plan;
}

call alike(const placement& place, const dims& axes, const dims& weights) {
  return {place, place, place, axes, weights};
}

/// The second half of axis 1.
placement second_half(placement place) {
  place.shape[1] /= 2;
  place.offset = place.shape[1] * place.strides[1];
  return place;
}

std::vector<call> everyday_calls(std::int64_t n) {
  const placement moved{{n, 49, 80}, {49L * 80, 1, 49}, 0, n * 49 * 80};
  const dims image{n, 58, 9, 11};
  return {alike(row_major({20 * n + 1, 197}), {1}, {197}),
          alike(row_major({n, 1500}), {1}, {1500}),
          alike(row_major({3, 40 * n, 17}), {2}, {3, 1, 17}),
          alike({{500 * n, 300}, {303, 1}, 5, 500 * n * 303 + 5}, {1}, {300}),
          {moved, row_major(moved.shape), row_major(moved.shape), {2}, {80}},
          alike(row_major({n, 96, 7, 7}), {1}, {96, 1, 1}),
          {second_half(row_major({n, 116, 9, 11})), row_major(image), row_major(image), {2, 3}, {58, 1, 1}},
          {second_half(channels_last({n, 116, 9, 11})), row_major(image), channels_last(image), {2, 3}, {58, 1, 1}},
          {row_major({n, 4, 6, 289}), channels_last({n, 4, 6, 289}), row_major({n, 4, 6, 289}), {2, 3}, {4, 6, 1}},
          {row_major({3, 5, 2001 * n}), channels_last({3, 5, 2001 * n}), row_major({3, 5, 2001 * n}), {0, 2}, {5, 1}}};
}

/// While it lives, a call that is offered boxes takes the option with this number, or the last.
weft::detail::box_override forcing_boxes(std::size_t number) {
  return weft::detail::box_override([number](std::span<const weft::detail::box_option> options) {
    return options.empty() ? nullptr : &options[std::min(number, options.size() - 1)];
  });
}

}  // namespace

GPU_TEST("odd rows, slices and layouts that disagree can take one pass") {
  generator random(91);
  const weft::gpu whole{};
  for (const std::int64_t n : {1, 5, 9}) {
    const auto forced = forcing_boxes(n / 4);
    for (call one : everyday_calls(n)) {
      const std::string plan = check_call(whole, random, one);
      const bool fits_one_block = size_of(one.x.shape) / size_of(reduced_shape(one.x.shape, one.axes)) < 8000;
      if (fits_one_block || has_clusters()) CHECK(plan.find("one kernel") != std::string::npos);
      one.in_place = true;
      check_call(whole.with_limits({8, 1, 1}), random, one);
      check_call(whole.with_independent_blocks(), random, one);
    }
  }
}

GPU_TEST("ragged rows are right at every length and alignment, and through many turns") {
  generator random(95);
  for (int round = 0; round < 120; ++round) {
    const std::int64_t length = round < 40 ? 16 + round : pick(random, 16, round % 4 == 0 ? 4000 : 600);
    const std::int64_t rows = pick(random, 1, 100'000 / length), pitch = length + round % 3, skip = pick(random, 1, 7);
    call one = alike({{rows, length}, {pitch, 1}, skip, rows * pitch + skip}, {1}, {length});
    one.in_place = round % 2 == 0;
    const weft::gpu on = round % 5 < 3 ? weft::gpu{}.with_limits({8 + round % 9, 1, 1}) : weft::gpu{};
    const std::string plan = check_call(on, random, one);
    INFO(plan);
    CHECK(plan.find("ragged rows") != std::string::npos);
  }
}

GPU_TEST("boxes are right in random layouts") {
  generator random(92);
  std::string plans;
  for (int round = 0; round < 300; ++round) {
    const dims shape = random_shape(random, 1, round % 10 == 0 ? 400'000 : 30'000);
    if (size_of(shape) == 0) continue;
    const auto somewhere = [&] { return round % 3 == 0 ? row_major(shape) : random_placement(random, shape); };
    const call one{random_placement(random, shape), somewhere(),   somewhere(), random_axes(random, shape.size()),
                   random_broadcast(random, shape), round % 4 == 0};
    const auto forced = forcing_boxes(pick(random, 0, 9));
    plans += check_call(round % 5 == 0 ? weft::gpu{}.with_limits({6, 1, 1}) : weft::gpu{}, random, one);
  }
  CHECK(plans.find("boxes") != std::string::npos);
}

// racecheck runs this case.
GPU_TEST("boxes and ragged rows of few elements are right") {
  generator random(93);
  const auto forced = forcing_boxes(1);
  std::string plans;
  for (const call& one : everyday_calls(2)) plans += check_call(weft::gpu{}.with_limits({4, 1, 1}), random, one);
  CHECK(plans.find("boxes") != std::string::npos);
  CHECK(plans.find("ragged rows") != std::string::npos);
}

TEST_ON_BOTH("a plain view of weights, of any width, leaves a normalize its one pass") {
  const auto check_with = [&]<class Weight>(const placement& place, const dims& weights) {
    generator random(94);
    const values x = random_integers(random, size_of(place.shape), -2, 2);
    const values weight = random_integers(random, size_of(weights), -9, 9);
    const tensor<__half> data(on, place, x);
    const tensor<Weight> w(on, weights, weight);
    const auto first = weft::summarize(weft::max{}, {0, 2, 3}, data.view());
    const auto last = weft::per_element(weigh{}, w.view());
    const std::string plan = weft::explain_normalize(on, data.view(), first, last);
    INFO(plan);
    CHECK((plan.find(" slabs of ") != std::string::npos) == std::is_same_v<On, weft::gpu>);
    weft::normalize(on, data.view(), first, last);
    const auto channel = positions_in(place.shape, weights);
    values expected = x;
    for (std::size_t i = 0; i < x.size(); ++i) expected[i] = (x[i] - 2) * weight[channel[i]];
    check_equal(data.read(), expected);
  };
  for (const placement& place :
       {row_major({40, 8, 48, 48}), row_major({90, 8, 75, 75}), channels_last({20, 8, 48, 48})}) {
    check_with.template operator()<__half>(place, {8, 1, 1});
    check_with.template operator()<float>(place, {8, 1, 1});
  }
}
