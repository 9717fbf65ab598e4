// Batch norm with an activation and a residual.
#include <weft/batch_norm.hpp>

#include "../support/norm_model.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::activation;
using weft::dims;

namespace {

/// Values that every dtype holds exactly.
values eighths(generator& random, std::int64_t count, std::int64_t low = -24) {
  values result = random_integers(random, count, low, 24);
  for (double& value : result) value /= 8;
  return result;
}

/// Bits 0, 1 and 2 of `form` ask for an activation, a residual, and eval. The rest say which activation, if there is
/// no residual.
norm_model model_of(generator& random, const dims& shape, int form) {
  const std::int64_t channels = shape[1];
  norm_model model{.group = positions_in(shape, {channels, 1, 1}), .groups = channels};
  model.channel = model.group;
  model.activation = (form & 1) != 0 ? all_activations[(form & 2) != 0 ? 1 : 1 + form / 8] : activation::none;
  model.x = eighths(random, size_of(shape));
  model.weight = eighths(random, channels, 1);
  model.bias = eighths(random, channels);
  for (double& bias : model.bias) bias += 1.0 / 64;  // So that no result is just at ReLU's corner.
  if ((form & 2) != 0) model.residual = eighths(random, size_of(shape));
  if ((form & 4) != 0) model.given_mean = eighths(random, channels);
  if ((form & 4) != 0) model.given_variance = eighths(random, channels, 1);
  return model;
}

template <class T, class Real, class On>
struct fused_call {
  On on;
  const norm_model& model;
  placement place;
  bool training = model.given_mean.empty();
  bool has_residual = !model.residual.empty();
  tensor<T> x{on, place, model.x};
  tensor<T> residual{on, place, has_residual ? model.residual : model.x};
  tensor<T> y{on, place};
  tensor<Real> weight{on, {model.groups}, model.weight};
  tensor<Real> bias{on, {model.groups}, model.bias};
  tensor<Real> mean{on, {model.groups}, training ? model.bias : model.given_mean};
  tensor<Real> spread{on, {model.groups}, training ? model.bias : model.given_variance};

  void forward() const {
    const weft::any_const_view added = has_residual ? residual.view() : weft::any_const_view{};
    if (training) {
      weft::batch_norm_train(on, {.input = x.view(),
                                  .output = y.view(),
                                  .weight = weight.view(),
                                  .bias = bias.view(),
                                  .save_mean = mean.view(),
                                  .save_invstd = spread.view(),
                                  .residual = added,
                                  .activation = model.activation,
                                  .negative_slope = negative_slope});
    } else {
      weft::batch_norm_eval(on, {.input = x.view(),
                                 .output = y.view(),
                                 .weight = weight.view(),
                                 .bias = bias.view(),
                                 .running_mean = mean.view(),
                                 .running_var = spread.view(),
                                 .residual = added,
                                 .activation = model.activation,
                                 .negative_slope = negative_slope});
    }
  }

  [[nodiscard]] weft::batch_norm_backward_args backward(const weft::any_const_view& dy) const {
    weft::batch_norm_backward_args args{.grad_output = dy,
                                        .input = x.view(),
                                        .weight = weight.view(),
                                        .training = training,
                                        .bias = bias.view(),
                                        .activation = model.activation,
                                        .negative_slope = negative_slope};
    (training ? args.save_mean : args.running_mean) = mean.view();
    (training ? args.save_invstd : args.running_var) = spread.view();
    if (has_residual) args.output = y.view();
    return args;
  }
};

/// Backward in a narrow dtype, against the host's in fp64, which the finite differences check.
template <class T, class On>
void check_dtype(const On& on, generator& random, const placement& place, int form, double tolerance) {
  const norm_model model = model_of(random, place.shape, form);
  const values gradient = eighths(random, size_of(place.shape));
  const auto run = [&]<class U, class Real, class Where>(const Where& where) {
    const fused_call<U, Real, Where> call{where, model, place};
    call.forward();
    check_near(call.y.read(), model.forward().y, tolerance);
    const tensor<U> dy(where, place, gradient);
    const tensor<U> grad_residual(where, place);
    weft::batch_norm_backward_args args = call.backward(dy.view());
    args.grad_input = dy.view();
    if (call.has_residual) args.grad_residual = grad_residual.view();
    weft::batch_norm_backward(where, args);
    return std::pair{dy.read(), grad_residual.read()};
  };
  const auto [dx, grad_residual] = run.template operator()<T, float>(on);
  const auto [exact_dx, exact_residual] = run.template operator()<double, double>(weft::host{});
  check_near(dx, exact_dx, tolerance);
  check_equal(grad_residual, exact_residual);
}

}  // namespace

TEST_ON_BOTH("every fused form of batch norm has the gradients that finite differences give") {
  generator random(20);
  for (int round = 0; round < 96; ++round) {
    const dims shape{pick(random, 2, 4), 2 * pick(random, 1, 2), 2, pick(random, 1, 4)};
    const placement place = round / 8 % 3 == 0 ? random_placement(random, shape)
                                               : (round / 8 % 3 == 1 ? row_major(shape) : channels_last(shape));
    const norm_model model = model_of(random, shape, round % 48);
    const fused_call<double, double, On> call{on, model, place};
    INFO("form ", round % 48, shown(shape), shown(place.strides));
    call.forward();
    check_near(call.y.read(), model.forward().y, 1e-12);

    const values gradient = random_normal(random, size_of(shape));
    const tensor<double> dy(on, place, gradient);
    const tensor<double> dx(on, place);
    const tensor<double> grad_residual(on, place);
    const tensor<double> grad_weight(on, dims{shape[1]});
    const tensor<double> grad_bias(on, dims{shape[1]});
    // The gradients come from one call, or from one call each.
    const bool apart = round >= 48;
    weft::batch_norm_backward_args args = call.backward(dy.view());
    const auto ask = [&](weft::any_view& member, const tensor<double>& target) {
      member = target.view();
      if (apart) weft::batch_norm_backward(on, args), member = {};
    };
    ask(args.grad_input, dx);
    ask(args.grad_weight, grad_weight);
    ask(args.grad_bias, grad_bias);
    if (call.has_residual) ask(args.grad_residual, grad_residual);
    weft::batch_norm_backward(on, args);
    check_near(dx.read(), model.gradient(&norm_model::x, gradient), 1e-6);
    check_near(grad_weight.read(), model.gradient(&norm_model::weight, gradient), 1e-6);
    check_near(grad_bias.read(), model.gradient(&norm_model::bias, gradient), 1e-6);
    if (call.has_residual) check_near(grad_residual.read(), model.gradient(&norm_model::residual, gradient), 1e-6);
  }
}

TEST_ON_BOTH("the fused forms are right in every dtype and layout") {
  generator random(21);
  for (const int form : {1, 3, 5, 7, 9, 21, 25, 33, 45}) {
    for (const placement& place : {row_major({9, 8, 16, 24}), row_major({17, 16, 7, 7}), channels_last({5, 40, 9, 9}),
                                   channels_last({4, 3, 16, 31})}) {
      INFO("form ", form, shown(place.shape), shown(place.strides));
      check_dtype<float>(on, random, place, form, 1e-4);
      check_dtype<__half>(on, random, place, form, 2e-3);
      check_dtype<__nv_bfloat16>(on, random, place, form, 1e-2);
    }
  }
}

TEST_ON_BOTH("batch norm refuses a residual's gradient behind ReLU without the output") {
  const tensor<float> x(on, dims{3, 1});
  const tensor<float> y(on, dims{3, 1});
  const tensor<float> one(on, {1}, {1});
  check_error(weft::error_code::missing_argument, "output is absent", [&] {
    weft::batch_norm_backward(on, {.grad_output = x.view(),
                                   .input = x.view(),
                                   .save_mean = one.view(),
                                   .save_invstd = one.view(),
                                   .grad_residual = y.view(),
                                   .activation = activation::relu});
  });
  check_equal(y.read(), filled(3, 77));
}
