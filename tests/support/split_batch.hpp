// A batch that is split among ranks, what batch norm gives on the whole of it, and one rank's tensors.
#pragma once

#include <weft/sync_batch_norm.hpp>

#include "tensor.hpp"

namespace testing {

/// The inputs are values that every dtype holds. The results come from plain fp64 loops.
struct split_batch {
  static constexpr double momentum = 0.25;

  /// Rank r has shape (samples[r], channel_count, length). Bit 0 of `form` asks for ReLU, and bit 1 for a residual.
  split_batch(std::vector<std::int64_t> samples_of_each, std::int64_t channel_count, std::int64_t length, int form);

  [[nodiscard]] std::int64_t ranks() const { return std::ssize(samples); }
  [[nodiscard]] weft::dims shape_of(std::int64_t rank) const { return {samples[rank], channels, inner}; }
  [[nodiscard]] values part(const values& whole, std::int64_t rank) const;
  /// Per channel, over one rank's part.
  [[nodiscard]] values sums(const values& whole, std::int64_t rank) const;

  std::vector<std::int64_t> samples;
  std::int64_t channels, inner;
  weft::activation activation;
  bool has_residual;
  values x, residual, dy, weight, bias;
  values y, mean, invstd, running_mean, running_var;  ///< the last two after one step from 0 and 1
  values dx, passed, passed_times_normalized;         ///< `passed` is dy behind the activation
};

template <class T>
struct rank_tensors {
  using real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  static constexpr double fine = std::is_same_v<T, double> ? 1e-10 : 2e-4;
  static constexpr double coarse = sizeof(T) > 2 ? fine : (std::is_same_v<T, __half> ? 2e-3 : 1e-2);

  /// `place(shape)` is called for each tensor.
  template <class On, class Place>
  rank_tensors(const On& on, const split_batch& whole, std::int64_t own_rank, const Place& place)
      : batch(whole),
        rank(own_rank),
        x(on, place(batch.shape_of(rank)), batch.part(batch.x, rank)),
        residual(on, place(batch.shape_of(rank)), batch.part(batch.residual, rank)),
        dy(on, place(batch.shape_of(rank)), batch.part(batch.dy, rank)),
        y(on, place(batch.shape_of(rank))),
        dx(on, place(batch.shape_of(rank))),
        d_residual(on, place(batch.shape_of(rank))),
        weight(on, {batch.channels}, batch.weight),
        bias(on, {batch.channels}, batch.bias),
        running_mean(on, {batch.channels}, filled(batch.channels, 0)),
        running_var(on, {batch.channels}, filled(batch.channels, 1)),
        mean(on, {batch.channels}),
        invstd(on, {batch.channels}),
        d_weight(on, {batch.channels}),
        d_bias(on, {batch.channels}) {}

  [[nodiscard]] weft::batch_norm_train_args forward() const {
    return {.input = x.view(),
            .output = y.view(),
            .weight = weight.view(),
            .bias = bias.view(),
            .running_mean = running_mean.view(),
            .running_var = running_var.view(),
            .save_mean = mean.view(),
            .save_invstd = invstd.view(),
            .momentum = split_batch::momentum,
            .residual = batch.has_residual ? residual.view() : weft::any_const_view{},
            .activation = batch.activation};
  }

  [[nodiscard]] weft::batch_norm_backward_args backward() const {
    return {.grad_output = dy.view(),
            .input = x.view(),
            .weight = weight.view(),
            .save_mean = mean.view(),
            .save_invstd = invstd.view(),
            .grad_input = dx.view(),
            .grad_weight = d_weight.view(),
            .grad_bias = d_bias.view(),
            .bias = bias.view(),
            .output = batch.has_residual ? y.view() : weft::any_const_view{},
            .grad_residual = batch.has_residual ? d_residual.view() : weft::any_view{},
            .activation = batch.activation};
  }

  /// After one step, forward and backward.
  void check() const {
    INFO("rank ", rank, " with shape ", shown(batch.shape_of(rank)));
    check_near(y.read(), batch.part(batch.y, rank), coarse);
    check_near(mean.read(), batch.mean, fine);
    check_near(invstd.read(), batch.invstd, fine);
    check_near(running_mean.read(), batch.running_mean, fine);
    check_near(running_var.read(), batch.running_var, fine);
    check_near(dx.read(), batch.part(batch.dx, rank), coarse);
    check_near(d_weight.read(), batch.sums(batch.passed_times_normalized, rank), 5 * fine);
    check_near(d_bias.read(), batch.sums(batch.passed, rank), fine);
    if (batch.has_residual) check_equal(d_residual.read(), batch.part(batch.passed, rank));
  }

  const split_batch& batch;
  std::int64_t rank;
  tensor<T> x, residual, dy, y, dx, d_residual;
  tensor<real> weight, bias, running_mean, running_var, mean, invstd, d_weight, d_bias;
};

}  // namespace testing
