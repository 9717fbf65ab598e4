// The parts of synchronized batch norm that plain batch norm does not have, on checked arguments. Each function's
// purpose is to measure, or to run with the memory checked.
#pragma once

#include "../batch/checked.hpp"

namespace weft::detail {

/// Of what a rank sends, forward and backward. The first is the count.
inline constexpr std::int64_t message_rows = 3;

template <class On>
std::size_t summarize_part(const On& on, const request& wanted, const batch_norm_train_args& args,
                           const channel_geometry& geometry, const view<double>& local);

/// `momentum` is as for `run_batch_norm`.
template <class On>
std::size_t merge_ranks(const On& on, const request& wanted, const batch_norm_train_args& args,
                        const view<const double>& gathered, const any_const_view& momentum);

/// Stores this rank's sums of the gradient in `local`, and as the gradients of the bias and the weight.
template <class On>
std::size_t sum_part(const On& on, const request& wanted, const batch_norm_backward_args& args,
                     const channel_geometry& geometry, const view<double>& local);

}  // namespace weft::detail
