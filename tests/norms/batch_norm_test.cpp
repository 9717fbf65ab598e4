// Batch norm on worked examples, and its errors.
#include <cmath>
#include <weft/batch_norm.hpp>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;
using weft::error_code;

namespace {

const double k = 1 / std::sqrt(1 + 1e-5);

values alternating(std::int64_t count, std::int64_t run, double size) {
  values result(count);
  for (std::int64_t i = 0; i < count; ++i) result[i] = i / run % 2 == 0 ? -size : size;
  return result;
}

template <class T = float, class On>
values trained(const On& on, const dims& shape, const values& x) {
  const tensor<T> in(on, shape, x);
  const tensor<T> out(on, shape);
  weft::batch_norm_train(on, {.input = in.view(), .output = out.view()});
  return out.read();
}

template <class On>
values evaluated(const On& on, const dims& shape, const values& x) {
  const tensor<float> data(on, shape, x);
  const tensor<float> mean(on, {shape[1]}, filled(shape[1], 0));
  const tensor<float> var(on, {shape[1]}, filled(shape[1], 1));
  weft::batch_norm_eval(
      on, {.input = data.view(), .output = data.view(), .running_mean = mean.view(), .running_var = var.view()});
  return data.read();
}

/// Forward and then backward, with eps 0. Returns dx followed by grad_weight.
template <class On>
values gradients(const On& on, const tensor<float>& x, const tensor<float>& dy) {
  const dims channels{x.view().extent(1)};
  const tensor<float> y(on, x.view().shape());
  const tensor<float> mean(on, channels);
  const tensor<float> invstd(on, channels);
  const tensor<float> dw(on, channels);
  weft::batch_norm_train(
      on, {.input = x.view(), .output = y.view(), .save_mean = mean.view(), .save_invstd = invstd.view(), .eps = 0});
  weft::batch_norm_backward(on, {.grad_output = dy.view(),
                                 .input = x.view(),
                                 .save_mean = mean.view(),
                                 .save_invstd = invstd.view(),
                                 .grad_input = y.view(),
                                 .grad_weight = dw.view(),
                                 .eps = 0});
  values result = y.read();
  for (const double value : dw.read()) result.push_back(value);
  return result;
}

}  // namespace

TEST_ON_BOTH("channels and batches past 65535 are normalized") {
  check_near(trained(on, {2, 65536}, alternating(131'072, 65536, 1)), alternating(131'072, 65536, k), 1e-6);
  check_near(trained(on, {140'000, 1}, alternating(140'000, 1, 1)), alternating(140'000, 1, k), 1e-6);
  check_near(trained(on, {100'000, 32}, alternating(3'200'000, 32, 1)), alternating(3'200'000, 32, k), 1e-6);
  check_near(evaluated(on, {65536, 1, 1, 1}, filled(65536, 1)), filled(65536, k), 1e-6);
}

TEST_ON_BOTH("a large mean loses nothing, and fp16 statistics do not overflow") {
  check_near(trained(on, {2, 1}, {9999, 10001}), {-k, k}, 1e-6);
  const tensor<__half> x(on, {2, 1}, {-300, 300});
  const tensor<float> mean(on, dims{1});
  const tensor<float> invstd(on, dims{1});
  weft::batch_norm_train(
      on, {.input = x.view(), .output = x.view(), .save_mean = mean.view(), .save_invstd = invstd.view()});
  check_equal(x.read(), {-1, 1});
  check_near({std::pow(invstd.read()[0], -2)}, {90'000}, 1e-6);
}

TEST_ON_BOTH("the running variance is unbiased") {
  const tensor<float> x(on, {4, 1}, {1, 2, 3, 4});
  const tensor<float> mean(on, {1}, {0});
  const tensor<float> var(on, {1}, {1});
  weft::batch_norm_train(
      on, {.input = x.view(), .output = x.view(), .running_mean = mean.view(), .running_var = var.view()});
  check_near(mean.read(), {0.25}, 1e-6);
  check_near(var.read(), {1.066667}, 1e-6);
}

TEST_ON_BOTH("the gradient may have another layout than the input") {
  const tensor<float> x(on, {1, 2, 2, 2}, iota(8, 1));
  const tensor<float> dy(on, channels_last({1, 2, 2, 2}), {0, 1, 0, 0, 0, 0, 0, 0});
  check_near(gradients(on, x, dy), {-0.357771, 0.626099, -0.178885, -0.089443, 0, 0, 0, 0, -0.447214, 0}, 1e-6);
}

TEST_ON_BOTH("the strides of extent-1 axes do not matter") {
  const dims shape{2, 3, 1, 1};
  const values x = {1, 2, 3, 3, 8, -1};
  const values dy = {1, 0, 2, 5, 1, 0};
  const values expected = {0, 0, 0, 0, 0, 0, 4, 1, 2};
  check_near(gradients(on, {on, shape, x}, {on, shape, dy}), expected, 1e-6);
  check_near(
      gradients(on, {on, placement{shape, {3, 1, 6, 1}, 0, 6}, x}, {on, placement{shape, {3, 1, 3, 3}, 0, 6}, dy}),
      expected, 1e-6);
}

TEST_ON_BOTH("backward in eval uses the running statistics") {
  const tensor<float> x(on, {4, 1}, {1, 2, 3, 4});
  const tensor<float> dy(on, {4, 1}, filled(4, 1));
  const tensor<float> given(on, {3, 1}, {2, 0, 4});
  const tensor<float> sums(on, dims{2, 1});
  weft::batch_norm_backward(on, {.grad_output = dy.view(),
                                 .input = x.view(),
                                 .weight = given.view().select(0, 0),
                                 .running_mean = given.view().select(0, 1),
                                 .running_var = given.view().select(0, 2),
                                 .grad_input = x.view(),
                                 .grad_weight = sums.view().select(0, 0),
                                 .grad_bias = sums.view().select(0, 1),
                                 .training = false,
                                 .eps = 0});
  check_equal(x.read(), filled(4, 1));
  check_equal(sums.read(), {5, 4});
}

TEST_ON_BOTH("one value per channel is an error in training, and works in eval") {
  check_error(error_code::bad_shape, "one value per channel", [&] { trained(on, {1, 3, 1, 1}, {1, 2, 3}); });
  check_near(evaluated(on, {1, 3, 1, 1}, {1, 2, NAN}), {k, 2 * k, NAN}, 1e-6);
}

TEST_ON_BOTH("an empty batch keeps the running statistics, and has zero gradients") {
  const weft::view<float> empty{nullptr, {0, 5, 9}};
  const tensor<float> running(on, {2, 5}, iota(10));
  const tensor<float> saved(on, {5}, filled(5, NAN));
  const tensor<float> sums(on, dims{2, 5});
  weft::batch_norm_train(on, {.input = empty,
                              .output = empty,
                              .running_mean = running.view().select(0, 0),
                              .running_var = running.view().select(0, 1)});
  weft::batch_norm_backward(on, {.grad_output = empty,
                                 .input = empty,
                                 .save_mean = saved.view(),
                                 .save_invstd = saved.view(),
                                 .grad_input = empty,
                                 .grad_weight = sums.view().select(0, 0),
                                 .grad_bias = sums.view().select(0, 1)});
  check_equal(running.read(), iota(10));
  check_equal(sums.read(), filled(10, 0));
  check_equal(trained(on, {4, 0, 3}, {}), {});
}

TEST_ON_BOTH("a bad batch norm argument is named, and nothing is written") {
  const tensor<float> input(on, {3, 3}, iota(9));
  const tensor<float> outputs(on, dims{5, 3});
  const tensor<double> doubles(on, dims{3, 3});
  const tensor<int> integers(on, dims{3, 3});
  const weft::view<float> x = input.view();
  const weft::view<float> mean = outputs.view().select(0, 3);
  const weft::batch_norm_train_args good{.input = x,
                                         .output = outputs.view().slice(0, 0, 3),
                                         .running_mean = mean,
                                         .running_var = outputs.view().select(0, 4)};
  const auto refused = [&](error_code code, const std::string& words,
                           const std::function<void(weft::batch_norm_train_args&)>& spoil) {
    weft::batch_norm_train_args args = good;
    spoil(args);
    check_error(code, words, [&] { weft::batch_norm_train(on, args); });
  };
  refused(error_code::bad_shape, "running_mean has shape (1), not (3)",
          [&](auto& a) { a.running_mean = mean.slice(0, 0, 1); });
  refused(error_code::bad_shape, "output has shape (2, 3)", [&](auto& a) { a.output = outputs.view().slice(0, 0, 2); });
  refused(error_code::bad_shape, "needs 2 to 8 axes", [&](auto& a) { a.input = x.select(0, 0); });
  refused(error_code::missing_argument, "weft::batch_norm_train: input is absent", [](auto& a) { a.input = {}; });
  refused(error_code::missing_argument, "output is absent", [](auto& a) { a.output = {}; });
  refused(error_code::missing_argument, "running_var is absent", [](auto& a) { a.running_var = {}; });
  refused(error_code::missing_argument, "bias with shape (3) has a null pointer",
          [](auto& a) { a.bias = weft::view<float>{nullptr, {3}}; });
  refused(error_code::bad_dtype, "input has dtype int32", [&](auto& a) { a.input = integers.view(); });
  refused(error_code::bad_dtype, "output has dtype float64", [&](auto& a) { a.output = doubles.view(); });
  refused(error_code::bad_dtype, "weight has dtype float64", [&](auto& a) { a.weight = doubles.view().select(0, 0); });
  refused(error_code::invalid_argument, "channel_axis 2", [](auto& a) { a.channel_axis = 2; });
  refused(error_code::invalid_argument, "eps is -1", [](auto& a) { a.eps = -1; });
  refused(error_code::invalid_argument, "momentum is nan", [](auto& a) { a.momentum = NAN; });
  refused(error_code::overlap, "overlaps input", [&](auto& a) { a.output = x.transpose(0, 1); });
  refused(error_code::overlap, "overlaps running_var", [&](auto& a) { a.running_var = mean; });
  check_error(error_code::missing_argument, "running_mean is absent",
              [&] { weft::batch_norm_eval(on, {.input = x, .output = x}); });
  check_error(error_code::missing_argument, "save_mean is absent",
              [&] { weft::batch_norm_backward(on, {.grad_output = x, .input = x, .grad_bias = mean}); });
  check_equal(input.read(), iota(9));
  check_equal(outputs.read(), filled(15, 77));
}
