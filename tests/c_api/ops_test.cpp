// Each op of the C API gives the right values.
#include <cmath>
#include <limits>

#include "../support/norm_model.hpp"
#include "../support/split_batch.hpp"
#include "calls.hpp"

using namespace testing;
using weft::dims;

namespace {

template <class F>
void for_each_type(const F& f) {
  f.template operator()<__half>();
  f.template operator()<__nv_bfloat16>();
  f.template operator()<float>();
  f.template operator()<double>();
  f.template operator()<std::int32_t>();
  f.template operator()<std::int64_t>();
  f.template operator()<std::uint8_t>();
}

template <class T, class On>
void check_training_step(const On& on, const split_batch& batch, placement (*place)(const dims&)) {
  const auto d = describer(on);
  const rank_tensors<T> t(on, batch, 0, place);
  const auto activation = static_cast<weft_activation>(batch.activation);
  const described residual(on, t.residual);
  const described y(on, t.y);
  const described d_residual(on, t.d_residual);
  const auto if_residual = [&](const weft_tensor* one) { return batch.has_residual ? one : nullptr; };
  run_both(on, BOTH_CALLS(batch_norm_train), d(t.x), if_residual(residual), d(t.weight), d(t.bias), d(t.running_mean),
           d(t.running_var), split_batch::momentum, 1e-5, activation, y, d(t.mean), d(t.invstd));
  if (activation == WEFT_ACTIVATION_NONE && !batch.has_residual) {
    run_both(on, BOTH_CALLS(batch_norm_backward), d(t.dy), d(t.x), d(t.weight), nullptr, nullptr, d(t.mean),
             d(t.invstd), true, 1e-5, all_gradients, d(t.dx), d(t.d_weight), d(t.d_bias));
  } else {
    run_both(on, BOTH_CALLS(fused_batch_norm_backward), d(t.dy), d(t.x), if_residual(y), d(t.weight), d(t.bias),
             nullptr, nullptr, d(t.mean), d(t.invstd), true, 1e-5, activation, all_gradients, d(t.dx), d(t.d_weight),
             d(t.d_bias), if_residual(d_residual));
  }
  t.check();
}

/// fp64 tensors of shape (3, 4, 5) for a norm whose groups and weights broadcast from the given shapes.
template <class On>
struct sample_call {
  sample_call(const On& where, const dims& split, const dims& groups, const dims& weights, const dims& statistics)
      : on(where),
        model{.group = positions_in(split, groups),
              .channel = positions_in(split, weights),
              .groups = size_of(groups),
              .x = random_normal(random, 60),
              .weight = random_normal(random, size_of(weights)),
              .bias = random_normal(random, size_of(weights))},
        mean(on, statistics),
        invstd(on, statistics) {}

  void check() const {
    const norm_model::result expected = model.forward();
    check_near(y.read(), expected.y, 1e-10);
    check_near(invstd.read(), expected.invstd, 1e-10);
    check_near(dx.read(), model.gradient(&norm_model::x, dy.read()), 1e-6);
    check_near(d_weight.read(), model.gradient(&norm_model::weight, dy.read()), 1e-6);
    if (!model.centered) return;
    check_near(mean.read(), expected.mean, 1e-10);
    check_near(d_bias.read(), model.gradient(&norm_model::bias, dy.read()), 1e-6);
  }

  On on;
  generator random{61};
  norm_model model;
  tensor<double> mean, invstd;
  tensor<double> x{on, channels_last({3, 4, 5}), model.x};
  tensor<double> dy{on, {3, 4, 5}, random_normal(random, 60)};
  tensor<double> y{on, {3, 4, 5}};
  tensor<double> dx{on, {3, 4, 5}};
  tensor<double> weight{on, {model.weight.size()}, model.weight};
  tensor<double> bias{on, {model.weight.size()}, model.bias};
  tensor<double> d_weight{on, {model.weight.size()}};
  tensor<double> d_bias{on, {model.weight.size()}};
};

}  // namespace

TEST_ON_BOTH("the C calls make a batch norm step in every fused form, dtype and layout") {
  for (int form = 0; form < 4; ++form) {
    INFO("form ", form);
    const split_batch batch({6}, 8, 49, form);
    check_training_step<__half>(on, batch, channels_last);
    check_training_step<__nv_bfloat16>(on, batch, row_major);
    check_training_step<float>(on, batch, row_major);
    check_training_step<double>(on, batch, channels_last);
  }
}

GPU_TEST("so they do at sizes that take teams of blocks, or two passes") {
  for (const split_batch& batch :
       {split_batch({16}, 4, 32'768, 0), split_batch({32}, 64, 784, 3), split_batch({8}, 3, 50'001, 1)}) {
    check_training_step<__half>(weft::gpu{}, batch, channels_last);
    check_training_step<float>(weft::gpu{}, batch, row_major);
  }
}

TEST_ON_BOTH("eval and its backward use the running statistics") {
  const auto d = describer(on);
  const tensor<float> x(on, {4, 1}, {1, 2, 3, 4});
  const tensor<float> residual(on, {4, 1}, {-9, 0, 10, 0});
  const tensor<float> ones(on, {4, 1}, filled(4, 1));
  const tensor<float> vectors(on, {6, 1}, {2, 0.5, 1, 4, 77, 77});
  const auto row = [&](std::int64_t place) { return d(vectors.view().select(0, place)); };
  const tensor<float> out(on, {4, 1});
  run_both(on, BOTH_CALLS(batch_norm_eval), d(x), nullptr, row(0), row(1), row(2), row(3), 0.0, WEFT_ACTIVATION_NONE,
           d(out));
  check_equal(out.read(), {0.5, 1.5, 2.5, 3.5});
  run_both(on, BOTH_CALLS(batch_norm_eval), d(x), d(residual), row(0), row(1), row(2), row(3), 0.0,
           WEFT_ACTIVATION_RELU, d(out));
  check_equal(out.read(), {0, 1.5, 12.5, 3.5});
  run_both(on, BOTH_CALLS(batch_norm_backward), d(ones), d(x), row(0), row(2), row(3), nullptr, nullptr, false, 0.0,
           all_gradients, d(out), row(4), row(5));
  check_equal(out.read(), filled(4, 1));
  check_equal(vectors.read(), {2, 0.5, 1, 4, 3, 4});
}

TEST_ON_BOTH("a masked gradient is never written, and may be null") {
  const auto d = describer(on);
  const split_batch batch({3}, 4, 6, 0);
  for (int bits = 0; bits < 16; ++bits) {
    INFO("bits ", bits);
    const bool mask[] = {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0};
    const rank_tensors<float> t(on, batch, 0, row_major);
    weft::batch_norm_train(on, t.forward());
    const auto given = [&](int place, const weft_tensor* one) { return mask[place] || bits < 8 ? one : nullptr; };
    run_both(on, BOTH_CALLS(batch_norm_backward), d(t.dy), d(t.x), d(t.weight), nullptr, nullptr, d(t.mean),
             d(t.invstd), true, 1e-5, mask, given(0, d(t.dx)), given(1, d(t.d_weight)), given(2, d(t.d_bias)));
    check_near(t.dx.read(), mask[0] ? batch.dx : filled(72, 77), 1e-5);
    check_near(t.d_weight.read(), mask[1] ? batch.sums(batch.passed_times_normalized, 0) : filled(4, 77), 1e-5);
    check_near(t.d_bias.read(), mask[2] ? batch.sums(batch.passed, 0) : filled(4, 77), 1e-5);
  }
}

TEST_ON_BOTH("layer and RMS norm agree with finite differences") {
  const auto d = describer(on);
  const sample_call<On> l(on, {3, 4, 5}, {3, 4, 1}, {5}, {3, 4});
  run_both(on, BOTH_CALLS(layer_norm), d(l.x), d(l.weight), d(l.bias), 1, 1e-5, d(l.y), d(l.mean), d(l.invstd));
  run_both(on, BOTH_CALLS(layer_norm_backward), d(l.dy), d(l.x), d(l.weight), d(l.mean), d(l.invstd), 1, all_gradients,
           d(l.dx), d(l.d_weight), d(l.d_bias));
  l.check();

  sample_call<On> r(on, {3, 4, 5}, {3, 1, 1}, {4, 5}, {3});
  r.model.centered = false;
  r.model.bias = filled(20, 0);
  const auto plane = [&](const tensor<double>& flat) { return d(flat.view().reshape({4, 5})); };
  run_both(on, BOTH_CALLS(rms_norm), d(r.x), plane(r.weight), 2, 1e-5, d(r.y), d(r.invstd));
  run_both(on, BOTH_CALLS(rms_norm_backward), d(r.dy), d(r.x), plane(r.weight), d(r.invstd), 2, all_gradients, d(r.dx),
           plane(r.d_weight));
  r.check();
}

// Rows of 20 are whole vectors and take one kernel. Rows of 5 are added first.
TEST_ON_BOTH("a residual, a weight's offset and the sum's gradient reach layer and RMS norm") {
  const auto d = describer(on);
  const auto plus = [](values all, double more) {
    for (double& one : all) one += more;
    return all;
  };
  for (const std::int64_t length : {20, 5}) {
    for (const bool centered : {true, false}) {
      INFO(length, centered);
      const dims rows{60 / length, length};
      sample_call<On> c(on, rows, {rows[0], 1}, {length}, {rows[0]});
      c.model.centered = centered;
      if (!centered) c.model.bias = filled(length, 0);
      const tensor<double> x(on, rows, plus(c.x.read(), -2)), twos(on, rows, filled(60, 2));
      const tensor<double> weight(on, {length}, plus(c.weight.read(), -1)), sum(on, rows), dx(on, rows);
      const auto flat = [&](const tensor<double>& one) { return d(one.view().reshape(rows)); };
      const auto backward = [&](const weft_tensor* grad_sum, const weft_tensor* grad_input) {
        if (centered) {
          run_both(on, BOTH_CALLS(add_layer_norm_backward), flat(c.dy), grad_sum, d(sum), d(weight), d(c.mean),
                   d(c.invstd), 1, 1.0, all_gradients, grad_input, d(c.d_weight), d(c.d_bias));
        } else {
          run_both(on, BOTH_CALLS(add_rms_norm_backward), flat(c.dy), grad_sum, d(sum), d(weight), d(c.invstd), 1, 1.0,
                   all_gradients, grad_input, d(c.d_weight));
        }
      };
      if (centered) {
        run_both(on, BOTH_CALLS(add_layer_norm), d(x), d(twos), d(weight), d(c.bias), 1, 1e-5, 1.0, flat(c.y), d(sum),
                 d(c.mean), d(c.invstd));
      } else {
        run_both(on, BOTH_CALLS(add_rms_norm), d(x), d(twos), d(weight), 1, 1e-5, 1.0, flat(c.y), d(sum), d(c.invstd));
      }
      backward(nullptr, flat(c.dx));
      backward(d(twos), d(dx));
      c.check();
      check_near(sum.read(), c.x.read(), 1e-12);
      check_near(dx.read(), plus(c.dx.read(), 2), 1e-12);
    }
  }
}

TEST_ON_BOTH("group and instance norm agree with finite differences") {
  const auto d = describer(on);
  sample_call<On> g(on, {3, 2, 2, 5}, {3, 2, 1, 1}, {2, 2, 1}, {3, 2});
  g.model.activation = weft::activation::silu;
  run_both(on, BOTH_CALLS(group_norm), d(g.x), d(g.weight), d(g.bias), 2, 1e-5, WEFT_ACTIVATION_SILU, d(g.y), d(g.mean),
           d(g.invstd));
  run_both(on, BOTH_CALLS(group_norm_backward), d(g.dy), d(g.x), d(g.weight), d(g.bias), d(g.mean), d(g.invstd), 2,
           WEFT_ACTIVATION_SILU, all_gradients, d(g.dx), d(g.d_weight), d(g.d_bias));
  g.check();

  const sample_call<On> i(on, {3, 4, 5}, {3, 4, 1}, {4, 1}, {3, 4});
  run_both(on, BOTH_CALLS(instance_norm), d(i.x), d(i.weight), d(i.bias), 1e-5, d(i.y), d(i.mean), d(i.invstd));
  run_both(on, BOTH_CALLS(instance_norm_backward), d(i.dy), d(i.x), d(i.weight), d(i.mean), d(i.invstd), all_gradients,
           d(i.dx), d(i.d_weight), d(i.d_bias));
  i.check();
}

TEST_ON_BOTH("the activated calls take a slope, in every norm") {
  const auto d = describer(on);
  const weft_activation leaky = WEFT_ACTIVATION_LEAKY_RELU;
  sample_call<On> b(on, {3, 4, 5}, {4, 1}, {4, 1}, {4});
  sample_call<On> g(on, {3, 2, 2, 5}, {3, 2, 1, 1}, {2, 2, 1}, {3, 2});
  sample_call<On> i(on, {3, 4, 5}, {3, 4, 1}, {4, 1}, {3, 4});
  b.model.activation = g.model.activation = i.model.activation = weft::activation::leaky_relu;
  run_both(on, BOTH_CALLS(activated_batch_norm_train), d(b.x), nullptr, d(b.weight), d(b.bias), nullptr, nullptr, 0.1,
           1e-5, leaky, negative_slope, d(b.y), nullptr, d(b.mean), d(b.invstd));
  run_both(on, BOTH_CALLS(activated_batch_norm_backward), d(b.dy), d(b.x), nullptr, nullptr, d(b.weight), d(b.bias),
           nullptr, nullptr, d(b.mean), d(b.invstd), true, 1e-5, leaky, negative_slope, all_gradients, d(b.dx),
           d(b.d_weight), d(b.d_bias), nullptr);
  b.check();
  run_both(on, BOTH_CALLS(activated_group_norm), d(g.x), d(g.weight), d(g.bias), 2, 1e-5, leaky, negative_slope, d(g.y),
           d(g.mean), d(g.invstd));
  run_both(on, BOTH_CALLS(activated_group_norm_backward), d(g.dy), d(g.x), d(g.weight), d(g.bias), d(g.mean),
           d(g.invstd), 2, leaky, negative_slope, all_gradients, d(g.dx), d(g.d_weight), d(g.d_bias));
  g.check();
  run_both(on, BOTH_CALLS(activated_instance_norm), d(i.x), d(i.weight), d(i.bias), 1e-5, leaky, negative_slope, d(i.y),
           d(i.mean), d(i.invstd));
  run_both(on, BOTH_CALLS(activated_instance_norm_backward), d(i.dy), d(i.x), d(i.weight), d(i.bias), d(i.mean),
           d(i.invstd), leaky, negative_slope, all_gradients, d(i.dx), d(i.d_weight), d(i.d_bias));
  i.check();

  const tensor<float> x(on, {2, 1}, {-7, 5}), mean(on, {1}, {1}), variance(on, {1}, {4});
  run_both(on, BOTH_CALLS(activated_batch_norm_eval), d(x), nullptr, nullptr, nullptr, d(mean), d(variance), 0.0, leaky,
           negative_slope, d(x));
  check_equal(x.read(), {-1, 2});
}

TEST_ON_BOTH("a mask carries the signs from one C call to the next") {
  const auto d = describer(on);
  const split_batch batch({6}, 64, 49, 3);
  const rank_tensors<__half> t(on, batch, 0, channels_last);
  std::size_t bytes = 0;
  require_success(weft_batch_norm_mask_bytes(d(t.y), &bytes));
  const tensor<std::uint8_t> mask(on, dims{bytes});
  run_both(on, BOTH_CALLS(activated_batch_norm_train), d(t.x), d(t.residual), d(t.weight), d(t.bias), d(t.running_mean),
           d(t.running_var), split_batch::momentum, 1e-5, WEFT_ACTIVATION_RELU, 0.0, d(t.y), d(mask), d(t.mean),
           d(t.invstd));
  run_both(on, BOTH_CALLS(activated_batch_norm_backward), d(t.dy), d(t.x), nullptr, d(mask), d(t.weight), nullptr,
           nullptr, nullptr, d(t.mean), d(t.invstd), true, 1e-5, WEFT_ACTIVATION_RELU, 0.0, all_gradients, d(t.dx),
           d(t.d_weight), d(t.d_bias), d(t.d_residual));
  t.check();
  check_status(weft_batch_norm_mask_bytes(nullptr, &bytes), WEFT_NULL_ARGUMENT, "output is absent");
}

TEST_ON_BOTH("arithmetic broadcasts, in each dtype and any layout") {
  const auto d = describer(on);
  generator random(62);
  for_each_type([&]<class T>() {
    for (const dims& shape : {dims{5, 3}, dims{96, 200}}) {
      const std::int64_t size = size_of(shape);
      values first = random_integers(random, size, 4, 30);
      values second = random_integers(random, shape[1], 0, 2);
      for (double& value : second) value = std::exp2(value);
      const tensor<T> a(on, random_placement(random, shape), first);
      const tensor<T> b(on, {shape[1]}, second);
      const tensor<T> out(on, shape);
      const auto check = [&](auto plan, second_call run, auto f) {
        run_both(on, plan, run, d(a), d(b), d(out));
        values expected(size);
        for (std::int64_t i = 0; i < size; ++i) expected[i] = f(first[i], second[i % shape[1]]);
        check_equal(out.read(), expected);
      };
      check(BOTH_CALLS(add), std::plus{});
      check(BOTH_CALLS(subtract), std::minus{});
      check(BOTH_CALLS(multiply), std::multiplies{});
      check(BOTH_CALLS(divide), [](double x, double y) { return std::is_integral_v<T> ? std::trunc(x / y) : x / y; });
    }
  });
}

TEST_ON_BOTH("integer division never traps, and ReLU keeps NaN") {
  const auto d = describer(on);
  constexpr double lowest = std::numeric_limits<std::int32_t>::min();
  const tensor<std::int32_t> a(on, {3}, {7, lowest, -7});
  const tensor<std::int32_t> b(on, {3}, {0, -1, 2});
  run_both(on, BOTH_CALLS(divide), d(a), d(b), d(a));
  check_equal(a.read(), {0, lowest, -3});

  const tensor<__half> x(on, {3}, {NAN, -1, 2});
  run_both(on, BOTH_CALLS(relu), d(x), d(x));
  check_equal(x.read(), {NAN, 0, 2});
  for_each_type([&]<class T>() {
    const tensor<T> y(on, {2}, {std::is_unsigned_v<T> ? 0 : -3, 5});
    const tensor<T> out(on, {2});
    run_both(on, BOTH_CALLS(relu), d(y), d(out));
    check_equal(out.read(), {0, 5});
  });
}

TEST_ON_BOTH("copy converts between any two of its dtypes, and transposes") {
  const auto d = describer(on);
  generator random(63);
  const dims shape{2, 70, 90};
  const values elements = random_integers(random, size_of(shape), 0, 255);
  for_each_type([&]<class From>() {
    const tensor<From> input(on, shape, elements);
    for_each_type([&]<class To>() {
      for (const placement& place : {row_major(shape), channels_last(shape)}) {
        const tensor<To> output(on, place);
        run_both(on, BOTH_CALLS(copy), d(input), d(output));
        check_equal(output.read(), elements);
      }
    });
  });

  const tensor<float> wild(on, {4}, {-1.5, 2.9, 300, NAN});
  const tensor<std::uint8_t> bytes(on, {2, 4});
  run_both(on, BOTH_CALLS(copy), d(wild.view().flip(0)), d(bytes));
  check_equal(bytes.read(), {0, 255, 2, 0, 0, 255, 2, 0});
}

TEST_ON_BOTH("a copy within one dtype keeps every bit") {
  const values signalling_nans = {0x7c01, 0xfc01, 0x7d55};
  const tensor<std::uint16_t> input(on, {3}, signalling_nans);
  for (const weft_dtype type : {WEFT_FLOAT16, WEFT_INT16}) {
    const tensor<std::uint16_t> output(on, {3});
    described from(on, input);
    described to(on, output);
    from.fields.dtype = to.fields.dtype = type;
    run_both(on, BOTH_CALLS(copy), from, to);
    check_equal(output.read(), signalling_nans);
  }
}

TEST_ON_BOTH("sum and mean reduce any axes, with or without keeping them") {
  const auto d = describer(on);
  generator random(64);
  for_each_type([&]<class T>() {
    using total = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;
    const dims shape{6, 3, 3000};
    const values elements = random_integers(random, size_of(shape), 0, 3);
    const tensor<T> input(on, random_placement(random, shape), elements);
    for (const dims& axes : {dims{0, 2}, dims{1}, dims{0, 1, 2}, dims{}}) {
      const dims kept = reduced_shape(shape, axes);
      const std::vector<std::int64_t> group = positions_in(shape, kept);
      values expected(size_of(kept));
      for (std::size_t i = 0; i < elements.size(); ++i) expected[group[i]] += elements[i];
      if (sizeof(total) == 2 && axes.size() == 3) continue;  // That sum is past fp16's range.
      const double tolerance = sizeof(total) == 2 ? 4e-3 : 1e-6;
      const tensor<total> output(on, kept);
      run_both(on, BOTH_CALLS(sum), d(input), axes.begin(), axes.size(), d(output));
      check_near(output.read(), expected, tolerance);
      if (std::is_integral_v<T>) continue;
      for (double& value : expected)
        value *= static_cast<double>(expected.size()) / static_cast<double>(elements.size());
      run_both(on, BOTH_CALLS(mean), d(input), axes.begin(), axes.size(), d(output));
      check_near(output.read(), expected, tolerance);
    }
  });

  const tensor<std::int32_t> x(on, {2, 2}, {-1, -2, 2e9, 2e9});
  const tensor<std::int64_t> rows(on, {2});
  const std::int64_t last = -1;
  run_both(on, BOTH_CALLS(sum), d(x), &last, 1, d(rows));
  check_equal(rows.read(), {-3, 4e9});
}
