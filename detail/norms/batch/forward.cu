// Batch norm in training and in eval.
#include "../../support/tuning.hpp"
#include "../activations.hpp"
#include "../dtypes.hpp"
#include "by_terms.cuh"
#include "mask.hpp"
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

/// `apply` with the terms worked out for each element.
template <class Real, class Apply>
struct apply_statistics {
  terms_from_statistics<Real> terms;
  Apply apply;

  template <class... Rest>
  WEFT_HOST_DEVICE Real operator()(Real mean, Real own_spread, Real weight, Real bias, const Rest&... rest) const {
    return apply(terms(mean, own_spread, weight, bias), rest...);
  }
};

template <class Real, class Activation>
struct apply_affine {
  Activation last;

  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& terms, Real x) const { return last.of(terms.of(x)); }
};

template <class Real>
struct add_and_mark {
  Real floor;  ///< 0 with ReLU, and minus infinity without
  Real faint;  ///< the most that is stored as 0
  bool adds;

  template <class Bit>
  WEFT_HOST_DEVICE Real operator()(const affine_terms<Real>& terms, Real x, Real residual, const Bit& passes) const {
    const Real z = adds ? terms.of(x) + residual : terms.of(x);
    passes.put(!(z <= faint));
    return at_least(z, floor);
  }
};

/// Returns `run(element functor, its inputs after x...)`. Where there is a mask and no residual, x stands in for that.
template <class T, class Args, class Run>
std::size_t with_last_step(const Args& args, const any_view& mask, const channel_geometry& geometry, const Run& run) {
  using real = widened<T>;
  if (!args.residual && !mask) {
    return run(choose_activation<real>(args.activation, args.negative_slope,
                                       []<class A>(const A& last) { return apply_affine<real, A>{last}; }));
  }
  const real faint = std::is_same_v<T, __half> ? 0x1p-25F : (std::is_same_v<T, __nv_bfloat16> ? 0x1p-134F : 0);
  return run(add_and_mark<real>{floored<real>(args.activation).floor, faint, args.residual.has_value()},
             (args.residual ? args.residual : args.input).template as<T>(),
             mask_as<bits_written>(mask, args.input.shape(), geometry.axis));
}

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
    return with_last_step<T>(args, args.mask, geometry, [&](const auto&... last) {
      return call_normalize<kernels_for<T>>(on, wanted, outs(args.output.as<T>()), summary, finish,
                                            per_element(last...));
    });
  });
}

template <class On>
std::size_t run_batch_norm(const On& on, const request& wanted, const batch_norm_eval_args& args,
                           const channel_geometry& geometry, spread given, const any_view& mask) {
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    const terms_from_statistics<real> to_terms{static_cast<real>(args.eps), given};
    const auto mean = read_as<real>(args.running_mean);
    const auto own_spread = read_as<real>(args.running_var);
    const auto weight = read_as<real>(args.weight, 1);
    const auto bias = read_as<real>(args.bias);
    const auto step_into = [&](const view<affine_terms<real>>& terms) {
      return per_group(outs(terms), to_terms, mean, own_spread, weight, bias);
    };
    return with_last_step<T>(args, mask, geometry, [&]<class Apply>(const Apply& f, const auto&... more) {
      if constexpr (std::is_same_v<On, gpu>) {
        if (args.input.size() <= tuning::max_one_launch_elements && !mask) {
          const std::int64_t axis = geometry.axis;
          return call_small_map(on, wanted, outs(args.output.as<T>()), apply_statistics<real, Apply>{to_terms, f},
                                along(axis, mean), along(axis, own_spread), along(axis, weight), along(axis, bias),
                                args.input.as<T>(), more...);
        }
      }
      return map_by_terms<T, affine_terms<real>>(on, wanted, geometry, step_into, args.output.as<T>(), f,
                                                 args.input.as<T>(), more...);
    });
  });
}

#define WEFT_DETAIL_INSTANTIATE_FORWARD(On)                                                                            \
  template std::size_t run_batch_norm(const On&, const request&, const batch_norm_train_args&,                         \
                                      const channel_geometry&, const any_const_view&);                                 \
  template std::size_t run_batch_norm(const On&, const request&, const batch_norm_eval_args&, const channel_geometry&, \
                                      spread, const any_view&)

WEFT_DETAIL_INSTANTIATE_FORWARD(gpu);
WEFT_DETAIL_INSTANTIATE_FORWARD(host);

}  // namespace weft::detail
