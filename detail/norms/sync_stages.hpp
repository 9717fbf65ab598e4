// The parts of synchronized batch norm that have kernels, on checked arguments. As `run_typed`, each returns the
// scratch bytes that it needs if its purpose is to measure.
#pragma once

#include "batch_gradients.hpp"
#include "typed.hpp"

namespace weft::detail {

/// Of what a rank sends, forward and backward. The first is the count.
inline constexpr std::int64_t message_rows = 3;

// These pass over the tensors, and are compiled for each element type.

template <class T, class On>
std::size_t summarize_part(const On& on, purpose aim, const batch_norm_train_args& args,
                           const channel_geometry& geometry, const view<double>& local);
template <class T, class On>
std::size_t apply_saved(const On& on, purpose aim, const batch_norm_train_args& args, const channel_geometry& geometry);
template <class T, class On>
std::size_t apply_totals(const On& on, purpose aim, const batch_norm_backward_args& args,
                         const channel_geometry& geometry, const view<const double>& totals);

// These see only per-channel values, and are compiled for float and double.

template <class Real, class On>
std::size_t merge_ranks(const On& on, purpose aim, const batch_norm_train_args& args, const channel_geometry& geometry,
                        const view<const double>& gathered);
/// Stores this rank's gradients of the bias and the weight, the two rows of `sums`, in `local` and where `args` says.
template <class Real, class On>
std::size_t publish_sums(const On& on, purpose aim, const batch_norm_backward_args& args,
                         const channel_geometry& geometry, const view<const Real>& sums, const view<double>& local);
/// What the elements need of each channel, forward and backward.
template <class Real, class On>
std::size_t find_terms(const On& on, purpose aim, const batch_norm_train_args& args, const channel_geometry& geometry,
                       const view<affine_terms<Real>>& terms);
template <class Real, class On>
std::size_t find_terms(const On& on, purpose aim, const batch_norm_backward_args& args,
                       const channel_geometry& geometry, const view<const double>& totals,
                       const view<gradient_terms<Real>>& terms);

}  // namespace weft::detail
