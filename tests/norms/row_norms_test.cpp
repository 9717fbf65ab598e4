// What layer and RMS norm have of their own: a residual, an offset of the weight, and sums over very many rows.
#include <cmath>
#include <limits>
#include <weft/norms.hpp>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

TEST_ON_BOTH("with a residual a norm is that of the rounded sum, which it may store over either input") {
  generator random(84);
  for (const placement& place : {row_major({37, 256}), row_major({3, 20'000}), row_major({37, 50})}) {
    const dims& shape = place.shape;
    const tensor<__nv_bfloat16> x(on, place, random_normal(random, size_of(shape)));
    const tensor<__nv_bfloat16> z(on, place, random_normal(random, size_of(shape), 3, 2));
    values added = x.read();
    const values residual = z.read();
    for (std::size_t i = 0; i < added.size(); ++i) added[i] += residual[i];
    const tensor<__nv_bfloat16> sum(on, place, added);
    values scale = random_integers(random, shape[1], -3, 3);
    const tensor<float> weight(on, {shape[1]}, scale);
    for (double& one : scale) one += 0.5;
    const tensor<float> whole_weight(on, {shape[1]}, scale);
    const tensor<__nv_bfloat16> y(on, place), expected(on, place);

    weft::layer_norm(on, {.input = sum.view(), .output = expected.view(), .weight = whole_weight.view()});
    weft::layer_norm(
        on,
        {.input = x.view(), .output = y.view(), .weight = weight.view(), .residual = z.view(), .weight_offset = 0.5});
    check_near(y.read(), expected.read(), 8e-3);

    weft::rms_norm(on, {.input = sum.view(), .output = expected.view(), .weight = whole_weight.view()});
    weft::rms_norm(on, {.input = x.view(),
                        .output = x.view(),
                        .weight = weight.view(),
                        .residual = z.view(),
                        .sum = z.view(),
                        .weight_offset = 0.5});
    check_equal(z.read(), sum.read());
    check_near(x.read(), expected.read(), 8e-3);
  }
}

TEST_ON_BOTH("a sum without a residual, or an offset that is not finite, is refused") {
  const tensor<float> x(on, dims{2, 4}), y(on, dims{2, 4}), sum(on, dims{2, 4});
  check_error(weft::error_code::missing_argument, "residual is absent",
              [&] { weft::rms_norm(on, {.input = x.view(), .output = y.view(), .sum = sum.view()}); });
  check_error(weft::error_code::overlap, "sum", [&] {
    weft::rms_norm(on, {.input = x.view(), .output = y.view(), .residual = x.view(), .sum = y.view()});
  });
  check_error(weft::error_code::invalid_argument, "weight_offset is inf", [&] {
    weft::layer_norm(on,
                     {.input = x.view(), .output = y.view(), .weight_offset = std::numeric_limits<double>::infinity()});
  });
  check_equal(y.read(), filled(8, 77));
}

TEST_ON_BOTH("any number of empty rows takes no time and no memory") {
  const weft::view<float> none{nullptr, {std::int64_t{1} << 40, 0}};
  const weft::layer_norm_args args{.input = none, .output = none};
  CHECK(weft::layer_norm_scratch_bytes(on, args) == 0);
  CHECK_NOTHROW(weft::layer_norm(on, args));
}

GPU_TEST("the weights' gradients over 300,000 rows keep six digits, and have the same bits on each run") {
  constexpr std::int64_t rows = 300'000;
  constexpr std::int64_t period = 997;
  const weft::gpu on;
  generator random(85);
  for (const std::int64_t length : {128, 768, 8192}) {
    // The rows are windows that slide along a short array, so the test needs little memory beside the output.
    const std::int64_t reach = rows * 8 + length;
    const values pattern = random_normal(random, period * 8, 1, 1);
    values sliding;
    for (std::int64_t i = 0; i < reach; ++i) sliding.push_back(pattern[i % (period * 8)]);
    const tensor<__half> data(on, {reach}, sliding);
    const values held = data.read();
    const weft::view<__half> x{data.view().data(), {rows, length}, {8, 1}};
    values expected_weight(length), expected_bias(length);
    for (std::int64_t row = 0; row < period; ++row) {
      const std::int64_t repeats = (rows - row + period - 1) / period;
      for (std::int64_t i = 0; i < length; ++i) {
        const double value = held[row * 8 + i];
        expected_weight[i] += static_cast<double>(repeats) * value * (value - 0.25) * 0.75;
        expected_bias[i] += static_cast<double>(repeats) * value;
      }
    }
    void* memory = nullptr;
    REQUIRE_CUDA(cudaMalloc(&memory, rows * length * sizeof(__half)));
    const tensor<float> mean(on, {rows}, filled(rows, 0.25)), invstd(on, {rows}, filled(rows, 0.75));
    const tensor<float> grad_weight(on, dims{length}), grad_bias(on, dims{length});
    const weft::layer_norm_backward_args args{x,
                                              x,
                                              {},
                                              mean.view(),
                                              invstd.view(),
                                              {memory, weft::dtype::float16, {rows, length}},
                                              grad_weight.view(),
                                              grad_bias.view()};
    CHECK(weft::layer_norm_backward_scratch_bytes(on, args) < 64'000'000);
    weft::layer_norm_backward(on, args);
    const values first = grad_weight.read();
    check_near(first, expected_weight, 2e-6);
    check_near(grad_bias.read(), expected_bias, 2e-6);
    weft::layer_norm_backward(on, args);
    check_equal(grad_weight.read(), first);
    REQUIRE_CUDA(cudaFree(memory));
  }
}
