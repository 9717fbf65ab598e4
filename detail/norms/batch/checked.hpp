// Batch norm on checked arguments. Each function's purpose is to measure, or to run with the memory checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/batch_norm.hpp>
#include <weft/engine/core/operand.hpp>

namespace weft::detail {

struct channel_geometry {
  std::int64_t axis;
  std::int64_t channels;
  std::int64_t count;  ///< values in each channel
  dims other_axes;
};

/// If `momentum` is present, it is the value in memory that takes the place of the one in `args`.
template <class On>
std::size_t run_batch_norm(const On& on, const request& wanted, const batch_norm_train_args& args,
                           const channel_geometry& geometry, const any_const_view& momentum = {});

/// What `running_var` holds.
enum class spread : bool { variance, inverse_deviation };

template <class On>
std::size_t run_batch_norm(const On& on, const request& wanted, const batch_norm_eval_args& args,
                           const channel_geometry& geometry, spread given = spread::variance,
                           const any_view& mask = {});

template <class On>
std::size_t run_batch_norm(const On& on, const request& wanted, const batch_norm_backward_args& args,
                           const channel_geometry& geometry);

/// The gradients of the input and the residual, given the count and the two sums of each channel as rows of `totals`.
template <class On>
std::size_t apply_totals(const On& on, const request& wanted, const batch_norm_backward_args& args,
                         const channel_geometry& geometry, const view<const double>& totals);

}  // namespace weft::detail
