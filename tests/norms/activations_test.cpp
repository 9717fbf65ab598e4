// The activations' own arithmetic, and the calls that refuse one. The other tests of the norms run each in each norm.
#include "../support/activations.hpp"

#include <weft/batch_norm.hpp>
#include <weft/norms.hpp>

#include "../support/tensor.hpp"

using namespace testing;
using weft::activation;
using weft::error_code;

namespace {

/// By a batch norm in eval that changes nothing: the activation at each value, and its slope.
template <class T, class On>
std::pair<values, values> curve_of(const On& on, activation kind, const values& at, double slope = negative_slope) {
  const weft::dims shape{at.size(), 1};
  const tensor<T> x(on, shape, at), y(on, shape), dx(on, shape, filled(shape[0], 1));
  const tensor<T> zero(on, {1}, {0}), one(on, {1}, {1});
  weft::batch_norm_eval(on, {.input = x.view(),
                             .output = y.view(),
                             .running_mean = zero.view(),
                             .running_var = one.view(),
                             .eps = 0,
                             .activation = kind,
                             .negative_slope = slope});
  weft::batch_norm_backward(on, {.grad_output = dx.view(),
                                 .input = x.view(),
                                 .running_mean = zero.view(),
                                 .running_var = one.view(),
                                 .grad_input = dx.view(),
                                 .training = false,
                                 .eps = 0,
                                 .activation = kind,
                                 .negative_slope = slope});
  return {y.read(), dx.read()};
}

}  // namespace

TEST_ON_BOTH("each activation and its slope are right to a few roundings, at the kinks and far out too") {
  values at{-0x1p60, -300, -100, 100, 300, 0x1p60};
  for (int i = -10 * 256; i <= 10 * 256; ++i) at.push_back(i / 256.0);
  for (const activation kind : all_activations) {
    INFO("activation ", static_cast<int>(kind));
    values expected, slopes;
    for (const double z : at) {
      expected.push_back(activated(kind, z));
      slopes.push_back(slope_of(kind, z));
    }
    const auto [single, single_slopes] = curve_of<float>(on, kind, at);
    check_near(single, expected, 4e-7);
    check_near(single_slopes, slopes, 1e-6);
    const auto [full, full_slopes] = curve_of<double>(on, kind, at);
    check_near(full, expected, 1e-14);
    check_near(full_slopes, slopes, 1e-14);
  }
}

TEST_ON_BOTH("no activation hides NaN, and each but ReLU6 keeps infinity") {
  for (const activation kind : all_activations) {
    INFO("activation ", static_cast<int>(kind));
    check_equal(curve_of<float>(on, kind, {NAN, INFINITY}).first, {NAN, kind == activation::relu6 ? 6 : INFINITY});
  }
}

TEST_ON_BOTH("leaky ReLU takes any finite slope, and by default 0.01") {
  check_equal(curve_of<float>(on, activation::leaky_relu, {-1, 2}, -3).first, {3, 2});
  check_equal(curve_of<float>(on, activation::leaky_relu, {-1, 2}, 2).second, {2, 1});
  const tensor<double> x(on, {1, 1, 2}, {-3, 3});
  weft::instance_norm(on, {.input = x.view(), .output = x.view(), .eps = 0, .activation = activation::leaky_relu});
  check_near(x.read(), {-0.01, 1}, 1e-12);
}

TEST_ON_BOTH("a bad activation or slope is refused, and so is all but ReLU after a residual") {
  const tensor<float> x(on, weft::dims{3, 1}), y(on, weft::dims{3, 1}), one(on, {1}, {1});
  const weft::any_view in = x.view(), out = y.view();
  check_error(error_code::invalid_argument, "activation is 7",
              [&] { weft::group_norm(on, {.input = in, .output = out, .activation = activation{7}}); });
  check_error(error_code::invalid_argument, "negative_slope is nan", [&] {
    weft::batch_norm_train(on,
                           {.input = in, .output = out, .activation = activation::leaky_relu, .negative_slope = NAN});
  });
  check_error(error_code::invalid_argument, "residual is given, so the activation must be none or relu", [&] {
    weft::batch_norm_train(on, {.input = in, .output = out, .residual = in, .activation = activation::silu});
  });
  check_error(error_code::invalid_argument, "grad_residual is given", [&] {
    weft::batch_norm_backward(on, {.grad_output = in,
                                   .input = in,
                                   .save_mean = one.view(),
                                   .save_invstd = one.view(),
                                   .output = in,
                                   .grad_residual = out,
                                   .activation = activation::gelu});
  });
  check_equal(y.read(), filled(3, 77));
}
