// The arithmetic of what the ranks exchange.
#include <weft/engine/normalize/lone_step.cuh>
#include <weft/normalize.cuh>

#include "../dtypes.hpp"
#include "../scratch_array.hpp"
#include "stages.hpp"

namespace weft::detail {

/// It finishes in double: a mean rounded to float would be too coarse to tell the ranks' means apart.
template <class Real>
struct partial_moments : moments_of<Real> {
  struct message {
    double count, mean, squares;
  };

  [[nodiscard]] WEFT_HOST_DEVICE message finish(typename moments_of<Real>::state s, std::int64_t count) const {
    if (count == 0) return {};
    const auto n = static_cast<double>(count);
    const double offset = s.deviations / n;
    return {n, s.pivot + offset, relu{}(s.squares - offset * s.deviations)};
  }
};

/// Plain loops in rank order, so that no plan decides the rounding, and all ranks get the same bits.
template <class Real>
struct merge_channel {
  view<const double> gathered;
  double fixed_momentum, eps;
  bool reads_momentum;

  struct result {
    Real running_mean, running_var, save_mean, save_invstd;
  };

  WEFT_HOST_DEVICE result operator()(std::int64_t channel, Real old_mean, Real old_variance, Real read_momentum) const {
    const std::int64_t ranks = gathered.extent(0);
    double count = 0;
    double mean = 0;
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      count += gathered(rank, 0, channel);
      mean += gathered(rank, 0, channel) * gathered(rank, 1, channel);
    }
    const double divisor = count > 0 ? count : 1;
    mean /= divisor;
    double squares = 0;
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      const double apart = gathered(rank, 1, channel) - mean;
      squares += gathered(rank, 2, channel) + gathered(rank, 0, channel) * apart * apart;
    }
    const double momentum = reads_momentum ? read_momentum : fixed_momentum;
    return {count > 0 ? blend(old_mean, mean, momentum) : old_mean,
            count > 1 ? blend(old_variance, squares / (count - 1), momentum) : old_variance, static_cast<Real>(mean),
            static_cast<Real>(inverse_deviation(squares / divisor, eps))};
  }

 private:
  WEFT_HOST_DEVICE static Real blend(Real old, double found, double momentum) {
    return static_cast<Real>((1 - momentum) * old + momentum * found);
  }
};

template <class Real>
struct publish_sums {
  double count;

  struct result {
    double count, dy, dy_normalized_x;
    Real grad_bias, grad_weight;
  };

  WEFT_HOST_DEVICE result operator()(Real dy, Real dy_normalized_x) const {
    return {count, dy, dy_normalized_x, dy, dy_normalized_x};
  }
};

template <class On>
std::size_t summarize_part(const On& on, const request& wanted, const batch_norm_train_args& args,
                           const channel_geometry& geometry, const view<double>& local) {
  if (geometry.channels == 0) return 0;
  return for_dtype(args.input.dtype(), [&]<class T>() {
    return call_reduce(on, wanted, outs(local.select(0, 0), local.select(0, 1), local.select(0, 2)),
                       partial_moments<widened<T>>{}, geometry.other_axes, args.input.as<T>());
  });
}

template <class On>
std::size_t merge_ranks(const On& on, const request& wanted, const batch_norm_train_args& args,
                        const view<const double>& gathered, const any_const_view& momentum) {
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    return call_per_group(
        on, wanted, {gathered.extent(2)},
        per_group(outs(write_as<real>(args.running_mean), write_as<real>(args.running_var),
                       write_as<real>(args.save_mean), write_as<real>(args.save_invstd)),
                  merge_channel<real>{gathered, args.momentum, args.eps, momentum.has_value()}, index(0),
                  read_as<real>(args.running_mean), read_as<real>(args.running_var), read_as<real>(momentum)));
  });
}

/// The sums are the gradients of the bias and the weight, so the ordinary backward finds them, in full precision.
template <class On>
std::size_t sum_part(const On& on, const request& wanted, const batch_norm_backward_args& args,
                     const channel_geometry& geometry, const view<double>& local) {
  if (geometry.channels == 0) return 0;
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    const auto ops = [&](const On& where, purpose aim, const view<real>& sums) {
      batch_norm_backward_args only_sums = args;
      only_sums.grad_input = only_sums.grad_residual = {};
      only_sums.grad_bias = sums.select(0, 0);
      only_sums.grad_weight = sums.select(0, 1);
      const std::size_t bytes = run_batch_norm(where, {wanted.op, aim}, only_sums, geometry);
      call_per_group(
          where, {wanted.op, aim}, {geometry.channels},
          per_group(outs(local.select(0, 0), local.select(0, 1), local.select(0, 2), write_as<real>(args.grad_bias),
                         write_as<real>(args.grad_weight)),
                    publish_sums<real>{static_cast<double>(geometry.count)}, sums.select(0, 0), sums.select(0, 1)));
      return bytes;
    };
    return with_scratch_array<real>(on, wanted, {2, geometry.channels}, ops);
  });
}

#define WEFT_DETAIL_INSTANTIATE_STAGES(On)                                                                             \
  template std::size_t summarize_part(const On&, const request&, const batch_norm_train_args&,                         \
                                      const channel_geometry&, const view<double>&);                                   \
  template std::size_t merge_ranks(const On&, const request&, const batch_norm_train_args&, const view<const double>&, \
                                   const any_const_view&);                                                             \
  template std::size_t sum_part(const On&, const request&, const batch_norm_backward_args&, const channel_geometry&,   \
                                const view<double>&)

WEFT_DETAIL_INSTANTIATE_STAGES(gpu);
WEFT_DETAIL_INSTANTIATE_STAGES(host);

}  // namespace weft::detail
