// Every norm past 2^31 and 2^32 elements, in both layouts, on data whose results are known exactly.
#include <weft/normalize.cuh>
#include <weft/norms.hpp>
#include <weft/sync_batch_norm.hpp>

#include "../support/huge.cuh"

using namespace testing;
using weft::dims;

namespace {

enum class kind : std::uint8_t { batch, instance, group, layer, rms };
enum class part : std::uint8_t { x, y, dy, dx, fused_y, passed };

constexpr std::int64_t channels = 24;
constexpr std::int64_t groups = 3;

/// Of any eight adjacent weights, the mean is 1.5.
struct weight_at {
  __device__ float operator()(std::int64_t k) const { return static_cast<float>(1 + k / 4 % 2); }
};

/// A tensor of shape (samples, channels, length). The normalized input and the part of dy that passes are ±1, and both
/// have no mean and no correlation in any four adjacent rows or places. A hash picks their sign.
struct field {
  kind norm;
  std::int64_t length;
  bool channels_last;
  part which = part::x;

  [[nodiscard]] field of(part other) const { return {norm, length, channels_last, other}; }

  __device__ float operator()(std::int64_t i) const {
    const std::int64_t channel = (channels_last ? i : i / length) % channels;
    const std::int64_t place = (channels_last ? i / channels : i) % length;
    const std::int64_t row = i / (channels * length) * channels + channel;
    const auto hash = static_cast<std::int64_t>(
        static_cast<std::uint64_t>(row / 4 * length + place / 4) * 0x9e37'79b9'7f4a'7c15 >> 63);
    const float unit = (hash + row + place) % 2 == 0 ? 1 : -1;
    const float other = (hash + row / 2 + place / 2) % 2 == 0 ? 1 : -1;
    const std::int64_t group = norm == kind::batch ? channel : (norm == kind::group ? row / (channels / groups) : row);
    const float mean = norm == kind::rms ? 0 : static_cast<float>(group % 7);
    const float weight = weight_at{}(norm >= kind::layer ? place : channel);
    const float mean_weight = norm >= kind::group ? 1.5F : weight;
    const float dy = 2 * other + unit + 0.5F;
    switch (which) {
      case part::x:
        return mean + 2 * unit;
      case part::y:
        return unit * weight;
      case part::dy:
        return dy;
      case part::dx:
        return (weight * dy - mean_weight * (unit + (norm == kind::rms ? 0 : 0.5F))) / 2;
      case part::fused_y:
        return fmaxf(unit * weight + dy, 0);
      default:
        return unit * weight + dy > 0 ? dy : 0;
    }
  }
};

struct tensors {
  field form;
  std::int64_t samples;
  dims statistics;
  std::int64_t weights = form.norm >= kind::layer ? form.length : channels;
  dims stored = form.channels_last ? dims{samples, form.length, channels} : dims{samples, channels, form.length};
  huge<__half> input{stored, form}, gradient{stored, form.of(part::dy)}, result{stored, constant{9}};
  huge<float> weight{{weights}, weight_at{}}, mean{statistics, constant{9}}, invstd{statistics, constant{9}};
  huge<float> dw{{weights}, constant{9}}, db{{weights}, constant{9}};
  weft::view<__half> x = in_order(input), dy = in_order(gradient), out = in_order(result);

  [[nodiscard]] weft::view<__half> in_order(const huge<__half>& of) const {
    return form.channels_last ? of.view.transpose(1, 2) : of.view;
  }

  void check(part expected) const {
    result.check(form.of(expected), 0.005F);
    result.set(constant{9});
  }

  void check_gradients() const {
    check(part::dx);
    const auto count = static_cast<float>(x.size() / weights);  // NOLINT(bugprone-integer-division): it is exact
    dw.check(constant{count}, count * 1e-5F);
    if (form.norm != kind::rms) db.check(constant{count / 2}, count * 1e-5F);
  }

  template <class Args>
  [[nodiscard]] Args forward() const {
    Args args{.input = x, .output = out, .weight = weight.view, .save_invstd = invstd.view, .eps = 0};
    if constexpr (requires { args.save_mean; }) args.save_mean = mean.view;
    if constexpr (requires { args.groups; }) args.groups = groups;
    return args;
  }

  template <class Args>
  [[nodiscard]] Args backward() const {
    Args args{.grad_output = dy,
              .input = x,
              .weight = weight.view,
              .save_invstd = invstd.view,
              .grad_input = out,
              .grad_weight = dw.view};
    if constexpr (requires { args.save_mean; }) {
      args.save_mean = mean.view;
      args.grad_bias = db.view;
    }
    if constexpr (requires { args.groups; }) args.groups = groups;
    return args;
  }
};

/// Many short rows and few long ones, at both sizes.
template <class Check>
void for_each_layout(kind norm, const Check& check) {
  for (const auto& [samples, length] : {std::pair{90'000, 1000}, {90, 1'000'000}, {179'000, 1000}, {179, 1'000'000}}) {
    for (const bool channels_last : {false, true}) {
      INFO(samples, " samples of ", length, channels_last ? ", channels-last" : "");
      const dims statistics =
          norm == kind::batch ? dims{channels} : dims{samples, norm == kind::group ? groups : channels};
      check(tensors{{norm, length, channels_last}, samples, statistics});
    }
  }
}

template <class Forward, class Backward>
void check_both(const tensors& t, void (*forward)(const weft::gpu&, const Forward&),
                void (*backward)(const weft::gpu&, const Backward&)) {
  forward({}, t.forward<Forward>());
  t.check(part::y);
  backward({}, t.backward<Backward>());
  t.check_gradients();
}

struct standardize {
  WEFT_HOST_DEVICE float operator()(float mean, float x, float weight) const { return (x - mean) / 2 * weight; }
};

}  // namespace

LARGE_TEST("batch norm passes 2^31 and 2^32 elements: in training, in eval, fused and in stages") {
  for_each_layout(kind::batch, [](const tensors& t) {
    const weft::gpu on;
    check_both(t, weft::batch_norm_train, weft::batch_norm_backward);
    const huge<float> variance({channels}, constant{4});
    weft::batch_norm_eval(on, {.input = t.x,
                               .output = t.out,
                               .weight = t.weight.view,
                               .running_mean = t.mean.view,
                               .running_var = variance.view,
                               .eps = 0});
    t.check(part::y);

    auto forward = t.forward<weft::batch_norm_train_args>();
    auto backward = t.backward<weft::batch_norm_backward_args>();
    const huge<double> message({3, channels}, constant{0});
    t.mean.set(constant{9});
    t.dw.set(constant{9});
    weft::batch_norm_local_statistics(on, forward, message.view);
    weft::batch_norm_merge_statistics(on, forward, message.view.unsqueeze(0));
    weft::batch_norm_apply(on, forward);
    t.check(part::y);
    weft::batch_norm_local_gradient_sums(on, backward, message.view);
    weft::batch_norm_apply_gradient(on, backward, message.view);
    t.check_gradients();

    forward.residual = t.dy;
    forward.activation = backward.activation = weft::activation::relu;
    weft::batch_norm_train(on, forward);
    t.result.check(t.form.of(part::fused_y), 0.005F);
    backward.output = backward.grad_residual = t.out;
    backward.grad_input = {};
    weft::batch_norm_backward(on, backward);
    t.check(part::passed);
  });
}

LARGE_TEST("instance norm and a user's normalize pass 2^31 and 2^32 elements") {
  for_each_layout(kind::instance, [](const tensors& t) {
    check_both(t, weft::instance_norm, weft::instance_norm_backward);
    weft::normalize(weft::gpu{}, t.out, weft::summarize(weft::mean{}, {2}, t.x),
                    weft::per_element(standardize{}, weft::along(1, t.weight.view)));
    t.check(part::y);
  });
}

LARGE_TEST("group, layer and RMS norm pass 2^31 and 2^32 elements") {
  for_each_layout(kind::group, [](const tensors& t) { check_both(t, weft::group_norm, weft::group_norm_backward); });
  for_each_layout(kind::layer, [](const tensors& t) { check_both(t, weft::layer_norm, weft::layer_norm_backward); });
  for_each_layout(kind::rms, [](const tensors& t) { check_both(t, weft::rms_norm, weft::rms_norm_backward); });
}
