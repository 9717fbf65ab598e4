// Random norms. Statistics that are given are short binary fractions, so that the side of a kink is beyond doubt.
#include <numeric>
#include <tuple>
#include <weft/sync_batch_norm.hpp>

#include "../../detail/norms/entries.hpp"
#include "norm_formulas.hpp"

namespace testing {
namespace {

using weft::activation;
using weft::any_view;

constexpr double given_eps = 0.25;

dims only_axis(const dims& shape, std::int64_t kept) {
  dims result = shape;
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) result[axis] = axis == kept ? shape[axis] : 1;
  return result;
}

/// What all norms' cases have in common.
struct norm_case {
  trial& t;
  dims shape;
  dtype type = t.one_of({dtype::float16, dtype::bfloat16, dtype::float32, dtype::float64});
  dtype full = type == dtype::float64 ? dtype::float64 : dtype::float32;
  double eps = t.one_of({1e-3, 0.1});
  known_tensor x = t.input("x", type, shape);
  norm_formulas f{.x = x.data};
  dims weight_shape{}, statistics_shape{};
  any_view weight{}, bias{};
  bool staged = false;

  [[nodiscard]] bool may_add() const { return f.activation <= activation::relu; }
  void choose_activation() { f.activation = all_activations[t.number(0, t.one_in(2) ? 1 : 6)]; }
  [[nodiscard]] dtype vector_type() const { return t.one_in(3) ? type : full; }
  [[nodiscard]] dtype saved_type() const { return staged ? full : vector_type(); }

  void make_weights(bool has_bias) {
    t.is_double = type == dtype::float64;
    f.groups = size_of(statistics_shape);
    const auto make = [&](const char* name, bool present, double otherwise, values& data) {
      const known_tensor made = present ? t.input(name, vector_type(), weight_shape, {-8, 8, 0.25})
                                        : known_tensor{{}, filled(size_of(weight_shape), otherwise)};
      data = made.data;
      return made.view;
    };
    weight = make("weight", !t.one_in(4), 1, f.weight);
    bias = make("bias", has_bias && !t.one_in(4), 0, f.bias);
  }

  /// The mean, and the inverse deviation or else the variance.
  std::pair<any_view, any_view> given_statistics(bool as_variance) {
    known_tensor mean{{}, values(f.groups)};
    if (f.centered) mean = t.input("mean", saved_type(), statistics_shape, {-8, 8, 0.125});
    f.mean.results = mean.data;
    values spread;
    for (std::size_t group = 0; group < f.groups; ++group) {
      const double invstd = f.invstd.results.emplace_back(t.one_of({0.5, 1.0, 2.0}));
      spread.push_back(as_variance ? 1 / (invstd * invstd) - given_eps : invstd);
    }
    return {mean.view, t.holding("spread", saved_type(), statistics_shape, spread).view};
  }

  template <class Args>
  void save(Args& args) const {
    if (!staged && t.one_in(4)) return;
    if constexpr (requires { args.save_mean; })
      args.save_mean = t.output("save_mean", saved_type(), statistics_shape, f.mean);
    args.save_invstd = t.output("save_invstd", saved_type(), statistics_shape, f.invstd);
  }

  template <class Args>
  void want(Args& args, const known_tensor& dy, const norm_formulas::gradients& found) const {
    if (!t.one_in(6)) args.grad_input = t.output("grad_input", type, shape, found.input, t.one_in(2) ? dy : x);
    if (!t.one_in(3)) args.grad_weight = t.output("grad_weight", vector_type(), weight_shape, found.weight);
    if constexpr (requires { args.grad_bias; }) {
      if (!t.one_in(3)) args.grad_bias = t.output("grad_bias", vector_type(), weight_shape, found.bias);
    }
  }

  template <class Args>
  void performs(const Args& args) const {
    t.calls([args](const auto& on, purpose aim) { return weft::detail::perform(on, args, aim); });
  }

  [[nodiscard]] weft::view<double> message() const {
    t.is_one_call = false;
    return t.workspace(dtype::float64, {3, weight_shape[0]}).as<double>();
  }
};

void train(norm_case& c, std::int64_t axis) {
  trial& t = c.t;
  const known_tensor residual = c.may_add() && t.one_in(3) ? t.input("residual", c.type, c.shape) : known_tensor{};
  c.f.find_statistics(c.eps);
  weft::batch_norm_train_args args{.input = c.x.view,
                                   .output = t.output("y", c.type, c.shape, c.f.forward(residual.data), c.x),
                                   .weight = c.weight,
                                   .bias = c.bias,
                                   .momentum = 0.25,
                                   .eps = c.eps,
                                   .channel_axis = axis,
                                   .residual = residual.view,
                                   .activation = c.f.activation,
                                   .negative_slope = negative_slope};
  c.save(args);
  const auto running = [&](const char* name, const values& batch, double factor) {
    const known_tensor old =
        t.holding(name, c.vector_type(), c.weight_shape, random_integers(t.random, std::ssize(batch), 0, 4));
    expectation blended{old.data, values(batch.size(), 8)};
    for (std::size_t i = 0; i < batch.size(); ++i)
      blended.results[i] += (batch[i] * factor - old.data[i]) * args.momentum;
    t.expect(old, blended);
    return old.view;
  };
  if (!t.one_in(4)) {
    args.running_mean = running("running_mean", c.f.mean.results, 1);
    args.running_var = running("running_var", c.f.variance.results, c.f.count() / (c.f.count() - 1));
  }
  if (!c.staged) return c.performs(args);
  t.calls([args, local = c.message()]<class On>(const On& on, purpose aim) {
    if constexpr (std::is_same_v<On, weft::gpu>) {
      if (aim == purpose::measure) return weft::sync_batch_norm_train_scratch_bytes(on, args, 1);
    }
    weft::batch_norm_local_statistics(on, args, local);
    weft::batch_norm_merge_statistics(on, args, local.unsqueeze(0));
    weft::batch_norm_apply(on, args);
    return std::size_t{0};
  });
}

void evaluate(norm_case& c, std::int64_t axis) {
  const known_tensor residual = c.may_add() && c.t.one_in(3) ? c.t.input("residual", c.type, c.shape) : known_tensor{};
  const auto [mean, variance] = c.given_statistics(true);
  expectation y = c.f.forward(residual.data);
  if (c.may_add()) y.scales = {};  // Then every step is exact.
  c.performs(weft::batch_norm_eval_args{.input = c.x.view,
                                        .output = c.t.output("y", c.type, c.shape, y, c.x),
                                        .weight = c.weight,
                                        .bias = c.bias,
                                        .running_mean = mean,
                                        .running_var = variance,
                                        .eps = given_eps,
                                        .channel_axis = axis,
                                        .residual = residual.view,
                                        .activation = c.f.activation,
                                        .negative_slope = negative_slope});
}

void differentiate(norm_case& c, std::int64_t axis) {
  trial& t = c.t;
  const bool training = c.staged || !t.one_in(4);
  const known_tensor dy = t.input("dy", c.type, c.shape);
  const known_tensor y = t.one_in(3) ? t.input("y", c.type, c.shape) : known_tensor{};
  weft::batch_norm_backward_args args{.grad_output = dy.view,
                                      .input = c.x.view,
                                      .weight = c.weight,
                                      .training = training,
                                      .eps = given_eps,
                                      .channel_axis = axis,
                                      .bias = c.bias,
                                      .output = y.view,
                                      .activation = c.f.activation,
                                      .negative_slope = negative_slope};
  std::tie(training ? args.save_mean : args.running_mean, training ? args.save_invstd : args.running_var) =
      c.given_statistics(!training);
  const norm_formulas::gradients found = c.f.backward(dy.data, y.data, training);
  c.want(args, dy, found);
  if (y.view && c.may_add() && !t.one_in(4))
    args.grad_residual = t.output("grad_residual", c.type, c.shape, found.residual, y);
  if (!c.staged) return c.performs(args);
  t.calls([args, local = c.message()]<class On>(const On& on, purpose aim) {
    if constexpr (std::is_same_v<On, weft::gpu>) {
      if (aim == purpose::measure) return weft::sync_batch_norm_backward_scratch_bytes(on, args);
    }
    weft::batch_norm_local_gradient_sums(on, args, local);
    weft::batch_norm_apply_gradient(on, args, local);
    return std::size_t{0};
  });
}

/// `adjust(args)` sets what only this norm has.
template <class Forward, class Backward, class Adjust>
void either_way(norm_case& c, const Adjust& adjust) {
  constexpr bool by_rows = requires(Forward args) { args.residual; };
  const double offset = by_rows && c.t.one_in(3) ? 1 : 0;
  const auto finish = [&](auto& args) {
    args.input = c.x.view;
    args.weight = c.weight;
    if constexpr (requires { args.bias; }) args.bias = c.bias;
    if constexpr (requires { args.weight_offset; }) args.weight_offset = offset;
    adjust(args);
    c.performs(args);
  };
  c.make_weights(c.f.centered);
  for (double& scale : c.f.weight) scale += offset;
  // A residual, or the gradient of the sum. Sums of eighths are exact.
  const known_tensor more = by_rows && c.t.one_in(3) ? c.t.input("more", c.type, c.shape) : known_tensor{};
  if (c.t.one_in(2)) {
    for (std::size_t i = 0; i < more.data.size(); ++i) c.f.x[i] += more.data[i];
    c.f.find_statistics(c.eps);
    Forward args{.output = c.t.output("y", c.type, c.shape, c.f.forward({}), c.x), .eps = c.eps};
    if constexpr (by_rows) {
      args.residual = more.view;
      if (more.view && !c.t.one_in(3)) args.sum = c.t.output("sum", c.type, c.shape, {c.f.x}, more);
    }
    c.save(args);
    return finish(args);
  }
  const known_tensor dy = c.t.input("dy", c.type, c.shape);
  const auto [mean, invstd] = c.given_statistics(false);
  Backward args{.grad_output = dy.view, .save_invstd = invstd};
  if constexpr (requires { args.save_mean; }) args.save_mean = mean;
  norm_formulas::gradients found = c.f.backward(dy.data, {}, true);
  if constexpr (by_rows) args.grad_sum = more.view;
  for (std::size_t i = 0; i < more.data.size(); ++i) {
    found.input.results[i] += more.data[i];
    found.input.scales[i] += std::abs(more.data[i]);
  }
  c.want(args, dy, found);
  finish(args);
}

void over_last_axes(trial& t) {
  norm_case c{t, t.choose_shape(1)};
  const std::int64_t count = t.one_in(2) ? 1 : t.number(1, c.shape.size());
  for (std::int64_t axis = 0; axis < c.shape.size(); ++axis)
    (axis < c.shape.size() - count ? c.statistics_shape : c.weight_shape).push_back(c.shape[axis]);
  c.f.channel = positions_in(c.shape, c.weight_shape);
  for (std::int64_t i = 0; i < size_of(c.shape); ++i) c.f.group.push_back(i / size_of(c.weight_shape));
  c.f.centered = t.one_in(2);
  t.description += (c.f.centered ? ", layer norm over " : ", RMS norm over ") + std::to_string(count);
  const auto adjust = [&](auto& args) { args.normalized_axes = count; };
  if (c.f.centered) return either_way<weft::layer_norm_args, weft::layer_norm_backward_args>(c, adjust);
  either_way<weft::rms_norm_args, weft::rms_norm_backward_args>(c, adjust);
}

void over_channels(trial& t) {
  norm_case c{t, t.choose_shape(2, weft::max_rank - 1)};
  const std::int64_t axis = t.one_in(2) ? 1 : t.number(1, c.shape.size() - 1);
  const std::int64_t channels = c.shape[axis];
  const bool by_instance = t.one_in(3) && size_of(c.shape) != c.shape[0] * channels;
  const std::int64_t groups = by_instance ? channels : std::gcd(channels, t.number(1, 48));
  c.weight_shape = {channels};
  c.statistics_shape = {c.shape[0], groups};
  c.f.channel = positions_in(c.shape, only_axis(c.shape, axis));
  c.f.group = positions_in(c.shape, only_axis(c.shape, 0));
  for (std::size_t i = 0; i < c.f.group.size(); ++i)
    c.f.group[i] = c.f.group[i] * groups + c.f.channel[i] / (channels / groups);
  t.description += (by_instance ? ", instance norm on axis " : ", group norm on axis ") + std::to_string(axis);
  c.choose_activation();
  const auto adjust = [&](auto& args) {
    if constexpr (requires { args.groups; }) args.groups = groups;
    args.channel_axis = axis;
    args.activation = c.f.activation;
    args.negative_slope = negative_slope;
  };
  if (by_instance) return either_way<weft::instance_norm_args, weft::instance_norm_backward_args>(c, adjust);
  either_way<weft::group_norm_args, weft::group_norm_backward_args>(c, adjust);
}

}  // namespace

void any_batch_norm(trial& t) {
  norm_case c{t, t.choose_shape(2, weft::max_rank, false)};
  const std::int64_t axis = t.one_in(3) ? t.number(0, c.shape.size() - 1) : 1;
  c.weight_shape = c.statistics_shape = {c.shape[axis]};
  c.f.group = c.f.channel = positions_in(c.shape, only_axis(c.shape, axis));
  c.choose_activation();
  c.make_weights(true);
  const auto step = c.f.count() == 1 ? evaluate : t.one_of({train, train, evaluate, differentiate, differentiate});
  c.staged = step != evaluate && t.one_in(4);
  t.description += (c.staged ? ", staged batch norm on axis " : ", batch norm on axis ") + std::to_string(axis);
  step(c, t.one_in(2) ? axis : axis - c.shape.size());
}

void any_sample_norm(trial& t) { t.one_of({over_last_axes, over_channels})(t); }

}  // namespace testing
