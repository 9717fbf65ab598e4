// The bit mask that carries ReLU's signs from batch norm's training to its backward.
#include <weft/sync_batch_norm.hpp>

#include "../support/tensor.hpp"

using namespace testing;
using weft::activation;
using weft::dims;
using weft::error_code;

namespace {

/// Where each tensor lies. Backward gets the input in the layout of its gradient.
struct layouts {
  placement forward, backward;
  std::int64_t channel_axis = 1;
};

enum class route : std::uint8_t { whole, staged, without_residual };

/// Backward must give the same by the mask as by the output.
template <class T, class On>
void check_mask(const On& on, generator& random, const layouts& where, route way = route::whole) {
  using real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  const dims& shape = where.forward.shape;
  INFO(sizeof(T), " bytes, ", shown(shape), shown(where.forward.strides), shown(where.backward.strides),
       static_cast<int>(way));
  const std::int64_t size = size_of(shape);
  const dims each{shape[where.channel_axis]};
  const tensor<T> x(on, where.forward, random_normal(random, size));
  const tensor<T> residual(on, where.forward, random_normal(random, size)), y(on, where.forward);
  const tensor<real> mean(on, each), invstd(on, each);
  const tensor<double> message(on, dims{3, each[0]});
  const auto bytes = static_cast<std::int64_t>(weft::batch_norm_mask_bytes(y.view()));
  CHECK(bytes <= size / 8 + 32);
  const std::int64_t skew = pick(random, 0, 3);
  const tensor<std::uint8_t> mask(on, placement{{bytes}, {1}, skew, bytes + skew},
                                  random_integers(random, bytes, 0, 255));

  const weft::batch_norm_train_args forward{
      .input = x.view(),
      .output = y.view(),
      .save_mean = mean.view(),
      .save_invstd = invstd.view(),
      .channel_axis = where.channel_axis,
      .residual = way == route::without_residual ? weft::any_view{} : residual.view(),
      .activation = activation::relu,
      .mask = mask.view()};
  if (way == route::staged) {
    weft::batch_norm_local_statistics(on, forward, message.view());
    weft::batch_norm_merge_statistics(on, forward, message.view().unsqueeze(0));
    weft::batch_norm_apply(on, forward);
  } else {
    weft::batch_norm_train(on, forward);
  }
  CHECK(std::ssize(mask.read()) == bytes);  // This checks the guard bytes.

  const tensor<T> moved_x(on, where.backward, x.read()), dy(on, where.backward, random_integers(random, size, 1, 9));
  values passed = dy.read();
  const values output = y.read();
  for (std::size_t i = 0; i < passed.size(); ++i) passed[i] *= output[i] > 0 ? 1 : 0;
  const auto gradient_by = [&](bool masked) {
    const tensor<T> dx(on, where.backward), grad_residual(on, where.backward);
    weft::batch_norm_backward_args args{.grad_output = dy.view(),
                                        .input = moved_x.view(),
                                        .save_mean = mean.view(),
                                        .save_invstd = invstd.view(),
                                        .grad_input = dx.view(),
                                        .channel_axis = where.channel_axis,
                                        .grad_residual = grad_residual.view(),
                                        .activation = activation::relu};
    (masked ? args.mask : args.output) = masked ? weft::any_view{mask.view()} : y.view();
    if (way == route::staged) {
      weft::batch_norm_local_gradient_sums(on, args, message.view());
      weft::batch_norm_apply_gradient(on, args, message.view());
    } else {
      weft::batch_norm_backward(on, args);
    }
    check_equal(grad_residual.read(), passed);
    return dx.read();
  };
  check_near(gradient_by(true), gradient_by(false), sizeof(T) == 2 ? 1e-2 : 1e-3);
}

template <class On>
void check_dtypes(const On& on, generator& random, const layouts& where, route way = route::whole) {
  check_mask<__half>(on, random, where, way);
  check_mask<float>(on, random, where, way);
  check_mask<double>(on, random, where, way);
}

}  // namespace

TEST_ON_BOTH("a mask gives backward the signs of the output, whatever the layouts of the two calls") {
  generator random(80);
  for (int round = 0; round < 60; ++round) {
    const dims shape = random_shape(random, 2, 3000);
    const std::int64_t axis = pick(random, 0, shape.size() - 1);
    if (size_of(shape) <= shape[axis]) continue;
    check_dtypes(on, random, {random_placement(random, shape), random_placement(random, shape), axis},
                 static_cast<route>(round % 3));
  }
  for (const dims& shape : {dims{3, 64, 5, 8}, dims{2, 192, 7, 7}, dims{5, 24, 14, 14}, dims{4, 3, 16, 16}}) {
    for (const auto forward : {row_major, channels_last}) {
      for (const auto backward : {row_major, channels_last})
        check_dtypes(on, random, {forward(shape), backward(shape)}, shape[0] % 2 == 0 ? route::whole : route::staged);
    }
  }
}

GPU_TEST("so it does at sizes that take teams, tiles, or more than shared memory holds") {
  generator random(81);
  const weft::gpu on;
  for (const dims& shape : {dims{16, 128, 14, 14}, dims{8, 20, 63, 63}, dims{32, 3, 64, 64}}) {
    for (const auto layout : {row_major, channels_last}) {
      check_dtypes(on, random, {layout(shape), layout(shape)});
      check_dtypes(on.with_limits({2, 1, 1}), random, {layout(shape), layout(shape)});
      check_mask<__nv_bfloat16>(on, random, {layout(shape), row_major(shape)}, route::staged);
    }
  }
}

TEST_ON_BOTH("a result that is stored as 0 passes no gradient, and NaN does") {
  const tensor<__half> x(on, {2, 2}, {-1, NAN, 1, 0}), dy(on, {2, 2}, filled(4, 1)), y(on, dims{2, 2});
  const tensor<float> weight(on, {2}, {0x1p-26, 1}), mean(on, dims{2}), invstd(on, dims{2});
  const tensor<std::uint8_t> mask(on, dims{weft::batch_norm_mask_bytes(y.view())});
  weft::batch_norm_train(on, {.input = x.view(),
                              .output = y.view(),
                              .weight = weight.view(),
                              .save_mean = mean.view(),
                              .save_invstd = invstd.view(),
                              .activation = activation::relu,
                              .mask = mask.view()});
  check_equal(y.read(), {0, NAN, 0, NAN});
  weft::batch_norm_backward(on, {.grad_output = dy.view(),
                                 .input = x.view(),
                                 .save_mean = mean.view(),
                                 .save_invstd = invstd.view(),
                                 .grad_residual = y.view(),
                                 .activation = activation::relu,
                                 .mask = mask.view()});
  check_equal(y.read(), {0, 1, 0, 1});
}

TEST_ON_BOTH("a bad mask is refused, and nothing is written") {
  const tensor<float> x(on, dims{40, 8}), y(on, dims{40, 8}), each(on, dims{8});
  const auto bytes = static_cast<std::int64_t>(weft::batch_norm_mask_bytes(y.view()));
  const tensor<std::uint8_t> room(on, dims{2 * bytes});
  const weft::view<std::uint8_t> right = room.view().slice(0, 0, bytes);
  const auto refused = [&](error_code code, const char* words, const weft::any_view& mask,
                           activation last = activation::relu) {
    check_error(code, words, [&] {
      weft::batch_norm_train(on, {.input = x.view(), .output = y.view(), .activation = last, .mask = mask});
    });
    check_error(code, words, [&] {
      weft::batch_norm_backward(on, {.grad_output = x.view(),
                                     .input = x.view(),
                                     .save_mean = each.view(),
                                     .save_invstd = each.view(),
                                     .grad_input = y.view(),
                                     .activation = last,
                                     .mask = mask});
    });
  };
  refused(error_code::bad_shape, "batch_norm_mask_bytes", right.slice(0, 1, bytes));
  refused(error_code::bad_shape, "batch_norm_mask_bytes", room.view());
  refused(error_code::bad_shape, "adjacent bytes", right.flip(0));
  refused(error_code::bad_dtype, "not uint8", {right.data(), weft::dtype::int8, {bytes}});
  refused(error_code::invalid_argument, "the activation is not relu", right, activation::relu6);
  refused(error_code::overlap, "mask", {y.view().data(), weft::dtype::uint8, {bytes}});
  check_equal(y.read(), filled(320, 77));
  check_equal(room.read(), filled(2 * bytes, 77));
  CHECK(weft::batch_norm_mask_bytes(weft::view<float>{nullptr, {0, 8}}) == 0);
  CHECK(weft::batch_norm_mask_bytes(weft::view<float>{nullptr, {0, 8}, {INT64_MIN, -1}}) == 0);
}
