// Reductions with a functor in front, with per-element outputs, and as the backward of a broadcast.
#include <algorithm>
#include <limits>
#include <weft/map_reduce.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct scale_and_pass {
  struct result {
    float scaled, twice, value;
  };
  WEFT_HOST_DEVICE result operator()(float x, float scale) const { return {x * scale, 2 * x, x}; }
};

struct weigh_by_position {
  WEFT_HOST_DEVICE std::int64_t operator()(std::int16_t x, std::int64_t position, std::int64_t flat) const {
    return x * position + flat;
  }
};

/// For each element in row-major order, its row-major position within `axes`.
std::vector<std::int64_t> positions_within(const dims& shape, const dims& axes) {
  dims part = shape;
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) part[axis] = 1;
  }
  return positions_in(shape, part);
}

}  // namespace

TEST_ON_BOTH("the backward of a broadcast adds to a gradient of any shape and layout") {
  generator random(15);
  for (int round = 0; round < 120; ++round) {
    const dims shape = random_shape(random, 0, 40'000);
    const dims part = random_broadcast(random, shape);
    const values dy = random_integers(random, size_of(shape), -5, 5);
    const values x = random_integers(random, size_of(shape), -5, 5);
    values expected = random_integers(random, size_of(part), -9, 9);
    const placement place = random_placement(random, shape);
    const tensor<__half> grad_output(on, place, dy);
    const tensor<__half> other(on, round % 2 == 0 ? place : random_placement(random, shape), x);
    const tensor<float> gradient(on, random_placement(random, part), expected);
    INFO(shown(shape), shown(place.strides), " to ", shown(part));

    weft::reduce(round % 4 == 0 ? on_tiny_grid(on) : on, weft::add_to(gradient.view()),
                 weft::mapped(weft::multiplies{}, weft::sum{}), weft::broadcast_axes, grad_output.view(), other.view());

    const std::vector<std::int64_t> group = positions_in(shape, part);
    for (std::size_t i = 0; i < dy.size(); ++i) expected[group[i]] += dy[i] * x[i];
    check_equal(gradient.read(), expected);
  }
}

TEST_ON_BOTH("add_to rounds once, and a gradient that does not broadcast is refused") {
  // 2049 is no fp16 number. Rounded first, it would give 2048 + 1, and then 2048 again.
  const tensor<__half> x(on, {2, 1}, {2048, 1});
  const tensor<__half> total(on, {1}, {1});
  weft::reduce(on, weft::add_to(total.view()), weft::sum{}, weft::broadcast_axes, x.view());
  check_equal(total.read(), {2050});

  const tensor<__half> wrong(on, dims{3, 1});
  check_error(weft::error_code::bad_shape, "output with shape (3, 1) does not broadcast to the inputs' shape (2, 1)",
              [&] { weft::reduce(on, weft::add_to(wrong.view()), weft::sum{}, weft::broadcast_axes, x.view()); });
  check_equal(wrong.read(), filled(3, 77));
}

TEST_ON_BOTH("the reduced and the flat index are row-major in every layout") {
  generator random(16);
  for (int round = 0; round < 80; ++round) {
    const dims shape = random_shape(random, 1, 30'000);
    const dims axes = random_axes(random, shape.size());
    const dims kept = reduced_shape(shape, axes);
    const values x = random_integers(random, size_of(shape), -5, 5);
    const tensor<std::int16_t> in(on, random_placement(random, shape), x);
    const tensor<std::int64_t> out(on, random_placement(random, kept));
    INFO(shown(shape), shown(in.view().strides()), " over ", shown(axes));

    weft::reduce(on, out.view(), weft::mapped(weigh_by_position{}, weft::sum{}), axes, in.view(), weft::reduced_index(),
                 weft::flat_index());

    const std::vector<std::int64_t> group = positions_in(shape, kept);
    const std::vector<std::int64_t> position = positions_within(shape, axes);
    values expected(size_of(kept));
    for (std::size_t i = 0; i < x.size(); ++i) {
      expected[group[i]] += x[i] * static_cast<double>(position[i]) + static_cast<double>(i);
    }
    check_equal(out.read(), expected);
  }
}

TEST_ON_BOTH("map_reduce writes each element and reduces it, in any layouts and in place") {
  generator random(17);
  for (int round = 0; round < 150; ++round) {
    const dims shape =
        round % 5 == 0 ? dims{pick(random, 64, 130), 8 * pick(random, 8, 40)} : random_shape(random, 0, 40'000);
    const dims axes = random_axes(random, shape.size());
    const dims kept = reduced_shape(shape, axes);
    const values x = random_integers(random, size_of(shape), -4, 4);
    const placement place = random_placement(random, shape);
    placement shifted = place;
    ++shifted.offset, ++shifted.storage;
    const tensor<__half> in(on, place, x);
    const tensor<__nv_fp8_e4m3> scaled(
        on, round % 3 == 0 ? random_placement(random, shape) : (round % 3 == 1 ? place : shifted));
    const tensor<float> peaks(on, random_placement(random, kept));
    INFO(shown(shape), shown(place.strides), shown(scaled.view().strides()), " over ", shown(axes));

    weft::map_reduce(round % 4 == 0 ? on_tiny_grid(on) : on, weft::outs(scaled.view(), in.view()), peaks.view(),
                     scale_and_pass{}, weft::absmax{}, axes, in.view(), 3.0F);

    const std::vector<std::int64_t> group = positions_in(shape, kept);
    values expected_peaks(size_of(kept));
    values thrice;
    values twice;
    for (std::size_t i = 0; i < x.size(); ++i) {
      expected_peaks[group[i]] = std::max(expected_peaks[group[i]], std::abs(x[i]));
      thrice.push_back(3 * x[i]);
      twice.push_back(2 * x[i]);
    }
    check_equal(peaks.read(), expected_peaks);
    check_equal(scaled.read(), thrice);
    check_equal(in.read(), twice);
  }
}

TEST_ON_BOTH("map_reduce refuses an element output of another shape, or one that overlaps an input") {
  const tensor<__half> x(on, {2, 2}, {1, 2, 3, 4});
  const tensor<__nv_fp8_e4m3> scaled(on, {2, 2}, filled(4, 8));
  const tensor<float> peak(on, dims{});
  const auto refused = [&](weft::error_code code, const char* words, const weft::view<__half>& second) {
    check_error(code, words, [&] {
      weft::map_reduce(on, weft::outs(scaled.view(), second), peak.view(), scale_and_pass{}, weft::absmax{},
                       weft::all_axes, x.view(), 3.0F);
    });
  };
  refused(weft::error_code::bad_shape, "element output 1 has shape (2), but the inputs have shape (2, 2)",
          x.view().select(0, 0));
  refused(weft::error_code::overlap, "overlaps input 0", x.view().transpose(0, 1));
  check_equal(x.read(), {1, 2, 3, 4});
  check_equal(scaled.read(), filled(4, 8));
  check_equal(peak.read(), {77});
}

TEST_ON_BOTH("absmax keeps NaN, is 0 over nothing, and has a magnitude for the lowest integer") {
  const tensor<float> x(on, {2, 3}, {1, -7, 2, 1, NAN, -9});
  const tensor<float> peaks(on, dims{2});
  weft::reduce(on, peaks.view(), weft::absmax{}, {1}, x.view());
  check_equal(peaks.read(), {7, NAN});
  weft::reduce(on, peaks.view(), weft::absmax{}, {1}, x.view().slice(1, 0, 0));
  check_equal(peaks.read(), {0, 0});

  const tensor<std::int8_t> bytes(on, {2}, {127, -128});
  const tensor<int> peak(on, dims{});
  weft::reduce(on, peak.view(), weft::absmax{}, weft::all_axes, bytes.view());
  check_equal(peak.read(), {128});
}

TEST_ON_BOTH("argmin behind a functor takes the first NaN or else the first best, in any order of the axes") {
  generator random(18);
  const double infinity = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 120; ++round) {
    const dims shape = round % 3 == 0 ? dims{8 * pick(random, 1, 9), pick(random, 1, 50), 8 * pick(random, 1, 9)}
                                      : random_shape(random, 1, 30'000);
    if (size_of(shape) == 0) continue;
    const dims axes = random_axes(random, shape.size());
    const dims kept = reduced_shape(shape, axes);
    values x = round % 10 == 0 ? filled(size_of(shape), infinity) : random_integers(random, size_of(shape), -6, 6);
    for (int i = 0; i < round % 4 * 10; ++i) x[pick(random, 0, size_of(shape) - 1)] = NAN;
    const tensor<__half> in(on, random_placement(random, shape), x);
    const tensor<std::int64_t> out(on, random_placement(random, kept));
    INFO(shown(shape), shown(in.view().strides()), " over ", shown(axes));

    weft::reduce(on, out.view(), weft::mapped(weft::maximum{}, weft::argmin{}), axes, in.view(), -5.0F);

    const std::vector<std::int64_t> group = positions_in(shape, kept);
    const std::vector<std::int64_t> position = positions_within(shape, axes);
    values best(size_of(kept), infinity);
    values expected(size_of(kept));
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double value = x[i] < -5 ? -5 : x[i];
      if (std::isnan(best[group[i]]) || value >= best[group[i]]) continue;
      best[group[i]] = value;
      expected[group[i]] = static_cast<double>(position[i]);
    }
    check_equal(out.read(), expected);
  }
}
