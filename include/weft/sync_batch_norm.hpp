// Batch norm over a batch that is spread across ranks, in stages between which any transport carries a few numbers.
// It is precompiled: this header needs no nvcc.
//
// All the stages of a step take the same arguments, those of `batch_norm_train` or `batch_norm_backward` for this
// rank's part of the batch, and each checks all of them. A part may be empty, or hold one value per channel.
// `save_mean` and `save_invstd` are required, in fp32 (fp64 for fp64 data), and no per-channel output may replace an
// input. What is exchanged is fp64 and row-major. If a check fails, a call throws `weft::error` and writes nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/batch_norm.hpp>

namespace weft {

/// Writes only `local`, of shape (3, channels): the count, the mean, and the sum of squared deviations from it.
void batch_norm_local_statistics(const gpu& on, const batch_norm_train_args& args, const view<double>& local);
void batch_norm_local_statistics(const host& on, const batch_norm_train_args& args, const view<double>& local);

/// Merges every rank's statistics, of shape (ranks, 3, channels), in rank order. It writes the saved statistics and
/// updates the running ones. With one value per channel in all, `running_var` stays; with none, both stay.
void batch_norm_merge_statistics(const gpu& on, const batch_norm_train_args& args, const view<const double>& gathered);
void batch_norm_merge_statistics(const host& on, const batch_norm_train_args& args, const view<const double>& gathered);

/// Writes `output`, by the saved statistics.
void batch_norm_apply(const gpu& on, const batch_norm_train_args& args);
void batch_norm_apply(const host& on, const batch_norm_train_args& args);

/// Writes this rank's `grad_weight` and `grad_bias`, and `local`, of shape (3, channels): the count, the sum of the
/// gradient, and its sum times the normalized input. `training` must be true.
void batch_norm_local_gradient_sums(const gpu& on, const batch_norm_backward_args& args, const view<double>& local);
void batch_norm_local_gradient_sums(const host& on, const batch_norm_backward_args& args, const view<double>& local);

/// Writes `grad_input` and `grad_residual`. `totals` is the sum of every rank's `local`.
void batch_norm_apply_gradient(const gpu& on, const batch_norm_backward_args& args, const view<const double>& totals);
void batch_norm_apply_gradient(const host& on, const batch_norm_backward_args& args, const view<const double>& totals);

/// The bytes that `gpu::with_scratch` must provide for each stage of the step, or for its one call in `weft/nccl.hpp`.
/// Addresses do not matter, and may be null here.
std::size_t sync_batch_norm_train_scratch_bytes(const gpu& on, const batch_norm_train_args& args, std::int64_t ranks);
std::size_t sync_batch_norm_backward_scratch_bytes(const gpu& on, const batch_norm_backward_args& args);

}  // namespace weft
