// Batch norm, forward and backward. It is precompiled, so plain g++ builds this file.
#include <weft/batch_norm.hpp>

#include "harness.hpp"

namespace {

template <class On>
void worked_backward(const On& on) {
  const example::tensor x(on, {2, 3, 2}, [](std::int64_t i) { return i; });
  const example::tensor zeros(on, {3}, 0.0F);
  const example::tensor ones(on, {3}, 1.0F);
  example::tensor dx(on, {2, 3, 2});
  example::tensor dw(on, {3});
  example::tensor db(on, {3});

  weft::batch_norm_backward(on, {.grad_output = x.view(),
                                 .input = x.view(),
                                 .weight = ones.view(),
                                 .save_mean = zeros.view(),
                                 .save_invstd = ones.view(),
                                 .grad_input = dx.view(),
                                 .grad_weight = dw.view(),
                                 .grad_bias = db.view()});

  const auto listed = [](const std::vector<double>& values) {
    return [values](std::int64_t i) { return values[static_cast<std::size_t>(i)]; };
  };
  dx.expect("dx", 1e-4, listed({-3.5, -24, -82.5, -121, -265.5, -330, -126.5, -147, -313.5, -352, -652.5, -717}));
  dw.expect("dw", 1e-4, listed({86, 158, 262}));
  db.expect("db", 1e-4, listed({14, 22, 30}));
}

template <class On>
void training_step(const On& on) {
  const weft::dims shape{32, 256, 56, 56};
  const auto channel = [](std::int64_t i) { return i / (std::int64_t{56} * 56) % 256; };
  const auto sign = [](std::int64_t i) { return i % 2 == 0 ? -1 : 1; };
  const auto other_sign = [&](std::int64_t i) { return sign(i / 2); };
  // Channel c has mean c and deviation 2. Of dy, only the last term is not explained by the mean and by x.
  const example::tensor x(on, shape, [&](std::int64_t i) { return channel(i) + 2 * sign(i); });
  const example::tensor dy(on, shape, [&](std::int64_t i) { return 5 + 3 * sign(i) + other_sign(i); });
  example::tensor y(on, shape);
  example::tensor dx(on, shape);
  example::tensor mean(on, {256});
  const example::tensor invstd(on, {256});

  const auto forward = [&] {
    weft::batch_norm_train(
        on, {.input = x.view(), .output = y.view(), .save_mean = mean.view(), .save_invstd = invstd.view()});
  };
  const auto backward = [&] {
    weft::batch_norm_backward(on, {.grad_output = dy.view(),
                                   .input = x.view(),
                                   .save_mean = mean.view(),
                                   .save_invstd = invstd.view(),
                                   .grad_input = dx.view()});
  };

  forward();
  backward();
  mean.expect("mean", 1e-4, [](std::int64_t c) { return c; });
  y.expect("y", 1e-4, sign);
  dx.expect("dx", 1e-4, [&](std::int64_t i) { return other_sign(i) / 2.0; });
  example::measure(on, "forward, 32 x 256 x 56 x 56", 2 * x.bytes(), forward);
  example::measure(on, "backward", 3 * x.bytes(), backward);
}

}  // namespace

int main(int argc, char** argv) {
  return example::run("batch_norm", argc, argv, [](auto on) {
    worked_backward(on);
    training_step(on);
  });
}
