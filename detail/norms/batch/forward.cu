// Batch norm in training and in eval.
#include "../dtypes.hpp"
#include "by_terms.cuh"
#include "terms.hpp"

namespace weft::detail {

template <class Real>
struct finish_training {
  Real eps;
  Real unbias;  ///< count / (count - 1)

  struct result {
    affine_terms<Real> terms;
    Real running_mean, running_var, save_mean, save_invstd;
  };

  WEFT_HOST_DEVICE result operator()(const typename moments_of<Real>::result& found, Real weight, Real bias, Real mean,
                                     Real variance, Real momentum) const {
    const Real invstd = inverse_deviation(found.variance, eps);
    return {{found.mean, weight * invstd, bias},
            (1 - momentum) * mean + momentum * found.mean,
            (1 - momentum) * variance + momentum * found.variance * unbias,
            found.mean,
            invstd};
  }
};

template <class Real>
struct terms_from_statistics {
  Real eps;
  spread given;

  WEFT_HOST_DEVICE affine_terms<Real> operator()(Real mean, Real own_spread, Real weight, Real bias) const {
    return {mean, weight * (given == spread::variance ? inverse_deviation(own_spread, eps) : own_spread), bias};
  }
};

template <class Real>
struct apply_affine {
  Real floor;  ///< 0 with ReLU, and minus infinity without. NaN passes either

  explicit apply_affine(activation last) : floor(last == activation::relu ? 0 : lowest<Real>) {}

  template <class... Residual>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& terms, Real x, Residual... residual) const {
    return extreme<Real, true>{}.merge((terms.of(x) + ... + residual), floor);
  }
};

template <class On>
std::size_t run_batch_norm(const On& on, const request& wanted, const batch_norm_train_args& args,
                           const channel_geometry& geometry, const any_const_view& momentum) {
  if (args.input.size() == 0) return 0;
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    const auto count = static_cast<double>(geometry.count);
    const auto summary = summarize(moments{}, geometry.other_axes, args.input.as<T>());
    const auto finish =
        per_group(outs(write_as<real>(args.running_mean), write_as<real>(args.running_var),
                       write_as<real>(args.save_mean), write_as<real>(args.save_invstd)),
                  finish_training<real>{static_cast<real>(args.eps), static_cast<real>(count / (count - 1))},
                  read_as<real>(args.weight, 1), read_as<real>(args.bias), read_as<real>(args.running_mean),
                  read_as<real>(args.running_var), read_as<real>(momentum, static_cast<real>(args.momentum)));
    const auto run = [&](const auto&... residual) {
      return call_normalize(on, wanted, outs(args.output.as<T>()), summary, finish,
                            per_element(apply_affine<real>(args.activation), residual...));
    };
    return args.residual ? run(args.residual.as<T>()) : run();
  });
}

template <class On>
std::size_t run_batch_norm(const On& on, const request& wanted, const batch_norm_eval_args& args,
                           const channel_geometry& geometry, spread given) {
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    const auto step_into = [&](const view<affine_terms<real>>& terms) {
      return per_group(outs(terms), terms_from_statistics<real>{static_cast<real>(args.eps), given},
                       read_as<real>(args.running_mean), read_as<real>(args.running_var), read_as<real>(args.weight, 1),
                       read_as<real>(args.bias));
    };
    const auto run = [&](const auto&... residual) {
      return map_by_terms<affine_terms<real>>(on, wanted, geometry, step_into, args.output.as<T>(),
                                              apply_affine<real>(args.activation), args.input.as<T>(), residual...);
    };
    return args.residual ? run(args.residual.as<T>()) : run();
  });
}

#define WEFT_DETAIL_INSTANTIATE_FORWARD(On)                                                                            \
  template std::size_t run_batch_norm(const On&, const request&, const batch_norm_train_args&,                         \
                                      const channel_geometry&, const any_const_view&);                                 \
  template std::size_t run_batch_norm(const On&, const request&, const batch_norm_eval_args&, const channel_geometry&, \
                                      spread)

WEFT_DETAIL_INSTANTIATE_FORWARD(gpu);
WEFT_DETAIL_INSTANTIATE_FORWARD(host);

}  // namespace weft::detail
