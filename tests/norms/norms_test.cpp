// Layer, RMS, group and instance norm.
#include <weft/norms.hpp>

#include "../support/norm_model.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::activation;
using weft::dims;

namespace {

enum class kind : std::uint8_t { layer, rms, group, group_silu, instance };
constexpr kind all_kinds[] = {kind::layer, kind::rms, kind::group, kind::group_silu, kind::instance};

/// For shape (N, C, H, W): layer and RMS norm take the last two axes, and group norm makes two groups.
template <class T, class Real, class On>
struct norm_call {
  On on;
  kind which;
  placement place;
  generator& random;

  dims shape = place.shape;
  bool by_rows = which == kind::layer || which == kind::rms;
  std::int64_t groups = by_rows || which == kind::instance ? shape[1] : 2;
  dims weights = by_rows ? dims{shape[2], shape[3]} : dims{shape[1]};
  activation last = which == kind::group_silu ? activation::silu : activation::none;
  tensor<T> x{on, place, random_normal(random, size_of(shape), 1, 2)};
  tensor<T> dy{on, place, random_normal(random, size_of(shape))};
  tensor<T> weight{on, weights, random_normal(random, size_of(weights))};
  tensor<Real> bias{on, weights,
                    which == kind::rms ? filled(size_of(weights), 0) : random_normal(random, size_of(weights))};
  tensor<T> y{on, place};
  tensor<Real> mean{on, random_placement(random, {shape[0], groups})};
  tensor<Real> invstd{on, dims{shape[0], groups}};
  tensor<Real> grad_weight{on, random_placement(random, weights)};
  tensor<Real> grad_bias{on, weights};

  [[nodiscard]] norm_model model() const {
    norm_model result{.channel = positions_in(shape, by_rows ? weights : dims{shape[1], 1, 1}),
                      .groups = shape[0] * groups,
                      .centered = which != kind::rms,
                      .activation = last,
                      .x = x.read(),
                      .weight = weight.read(),
                      .bias = bias.read()};
    for (std::int64_t i = 0; i < size_of(shape); ++i) result.group.push_back(i / (size_of(shape) / result.groups));
    return result;
  }

  void forward() const {
    const weft::any_view in = x.view(), out = y.view(), w = weight.view(), b = bias.view(), m = mean.view(),
                         r = invstd.view();
    if (which == kind::layer) return weft::layer_norm(on, {in, out, w, b, m, r, 1e-5, 2});
    if (which == kind::rms) return weft::rms_norm(on, {in, out, w, r, 1e-5, 2});
    if (which == kind::instance) return weft::instance_norm(on, {in, out, w, b, m, r});
    weft::group_norm(on, {in, out, w, b, m, r, 1e-5, groups, -3, last});
  }

  /// The input's gradient replaces dy.
  void backward() const {
    const weft::any_view g = dy.view(), in = x.view(), w = weight.view(), m = mean.view(), r = invstd.view();
    if (which == kind::layer)
      return weft::layer_norm_backward(on, {g, in, w, m, r, g, grad_weight.view(), grad_bias.view(), 2});
    if (which == kind::rms) return weft::rms_norm_backward(on, {g, in, w, r, g, grad_weight.view(), 2});
    if (which == kind::instance)
      return weft::instance_norm_backward(on, {g, in, w, m, r, g, grad_weight.view(), grad_bias.view()});
    weft::group_norm_backward(on,
                              {g, in, w, m, r, g, grad_weight.view(), grad_bias.view(), groups, 1, bias.view(), last});
  }

  void check_forward(double tolerance) const {
    const norm_model::result expected = model().forward();
    forward();
    check_near(y.read(), expected.y, tolerance);
    check_near(invstd.read(), expected.invstd, 1e-5);
    if (which != kind::rms) check_near(mean.read(), expected.mean, 1e-5);
  }
};

/// Backward in a narrow dtype, against the host's in fp64 on the same values.
template <class T, class On>
void check_dtype(const On& on, generator& random, kind which, const placement& place, double tolerance) {
  const norm_call<T, float, On> call{on, which, place, random};
  const weft::host host;
  norm_call<double, double, weft::host> exact{host, which, place, random};
  exact.x = {host, place, call.x.read()};
  exact.dy = {host, place, call.dy.read()};
  exact.weight = {host, call.weights, call.weight.read()};
  exact.bias = {host, call.weights, call.bias.read()};
  call.check_forward(tolerance);
  call.backward();
  exact.forward();
  exact.backward();
  check_near(call.dy.read(), exact.dy.read(), tolerance);
  check_near(call.grad_weight.read(), exact.grad_weight.read(), 1e-3);
  check_near(call.grad_bias.read(), exact.grad_bias.read(), 1e-3);
}

}  // namespace

TEST_ON_BOTH("each norm matches a plain loop, and has the gradients that finite differences give") {
  generator random(22);
  for (int round = 0; round < 9; ++round) {
    for (const kind which : all_kinds) {
      const dims shape{pick(random, 1, 3), 2 * pick(random, 1, 3), 2, pick(random, 2, 4)};
      const placement place =
          round % 3 == 0 ? random_placement(random, shape) : (round % 3 == 1 ? row_major(shape) : channels_last(shape));
      INFO("kind ", static_cast<int>(which), shown(shape), shown(place.strides));
      const norm_call<double, double, On> call{on, which, place, random};
      const norm_model model = call.model();
      const values dy = call.dy.read();
      call.check_forward(1e-12);
      call.backward();
      check_near(call.dy.read(), model.gradient(&norm_model::x, dy), 1e-6);
      check_near(call.grad_weight.read(), model.gradient(&norm_model::weight, dy), 1e-6);
      if (which != kind::rms) check_near(call.grad_bias.read(), model.gradient(&norm_model::bias, dy), 1e-6);
    }
  }
}

TEST_ON_BOTH("each norm is right in every dtype and layout") {
  generator random(23);
  for (const kind which : all_kinds) {
    for (const placement& place : {row_major({2, 4, 48, 72}), row_major({33, 6, 4, 8}), row_major({3, 16, 7, 7}),
                                   channels_last({3, 32, 20, 9})}) {
      INFO("kind ", static_cast<int>(which), shown(place.shape), shown(place.strides));
      check_dtype<float>(on, random, which, place, 1e-4);
      check_dtype<__half>(on, random, which, place, 2e-3);
      check_dtype<__nv_bfloat16>(on, random, which, place, 1e-2);
    }
  }
}

TEST_ON_BOTH("a norm needs neither weights nor statistics, and an empty batch gives zero gradients") {
  const tensor<float> x(on, {1, 2}, {1, 3});
  weft::layer_norm(on, {.input = x.view(), .output = x.view(), .eps = 0});
  check_equal(x.read(), {-1, 1});

  const weft::view<float> none{nullptr, {0, 2}};
  const weft::view<float> no_rows{nullptr, {0}};
  const tensor<float> grad_weight(on, dims{2});
  weft::rms_norm_backward(on, {.grad_output = none,
                               .input = none,
                               .save_invstd = no_rows,
                               .grad_input = none,
                               .grad_weight = grad_weight.view()});
  check_equal(grad_weight.read(), {0, 0});
}

GPU_TEST("a norm's backward works in the scratch memory that it asks for, and with too little writes nothing") {
  generator random(27);
  norm_call<float, float, weft::gpu> call{weft::gpu{}, kind::layer, row_major({40, 50, 3, 3}), random};
  call.forward();
  const values dy = call.dy.read();
  const std::size_t bytes = weft::layer_norm_backward_scratch_bytes(
      call.on, {call.dy.view(), call.x.view(), call.weight.view(), call.mean.view(), call.invstd.view(), call.dy.view(),
                call.grad_weight.view(), call.grad_bias.view(), 2});
  const tensor<std::uint8_t> scratch(call.on, dims{bytes});
  call.on = call.on.with_scratch(scratch.view().data(), 16);  // The size asked for covers the neediest strategy.
  check_error(weft::error_code::scratch_too_small, "layer_norm_backward", [&] { call.backward(); });
  check_equal(call.grad_weight.read(), filled(9, 77));

  call.on = call.on.with_scratch(scratch.view().data(), bytes);
  call.backward();
  values sums(9);
  for (std::size_t i = 0; i < dy.size(); ++i) sums[i % 9] += dy[i];
  check_near(call.grad_bias.read(), sums, 1e-4);
  CHECK(scratch.read().size() == bytes);  // This checks the guard bytes.
}

TEST_ON_BOTH("the norms refuse bad arguments by name, and write nothing") {
  using weft::error_code;
  const tensor<float> x(on, dims{2, 6, 1});
  const tensor<float> y(on, dims{2, 6, 1});
  const tensor<float> six(on, dims{6});
  const tensor<float> saved(on, dims{2, 2});
  const weft::any_view in = x.view();
  const weft::any_view out = y.view();
  check_error(error_code::invalid_argument, "6 channels do not make 4 equal groups",
              [&] { weft::group_norm(on, {.input = in, .output = out, .groups = 4}); });
  check_error(error_code::invalid_argument, "channel_axis is 0",
              [&] { weft::group_norm(on, {.input = in, .output = out, .channel_axis = 0}); });
  check_error(error_code::bad_shape, "one value in each group",
              [&] { weft::instance_norm(on, {.input = in, .output = out}); });
  check_error(error_code::invalid_argument, "normalized_axes is 4",
              [&] { weft::rms_norm(on, {.input = in, .output = out, .normalized_axes = 4}); });
  check_error(error_code::bad_shape, "weight has shape (6), not (1)",
              [&] { weft::layer_norm(on, {.input = in, .output = out, .weight = six.view()}); });
  check_error(error_code::missing_argument, "save_mean is absent",
              [&] { weft::layer_norm_backward(on, {.grad_output = in, .input = in, .grad_input = out}); });
  check_error(error_code::overlap, "grad_weight", [&] {
    weft::group_norm_backward(on, {in, in, six.view(), saved.view(), saved.view(), out, six.view(), {}, 2});
  });
  check_equal(y.read(), filled(12, 77));
  check_equal(six.read(), filled(6, 77));
}
