// Layer, RMS, group and instance norm in their common form, forward and backward.
#include <algorithm>
#include <weft/normalize.cuh>

#include "channel_terms.hpp"
#include "typed.hpp"

namespace weft::detail {

template <class Real>
WEFT_HOST_DEVICE Real sigmoid(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) return __fdividef(1.0F, 1 + __expf(-x));  // Good to a few ulps.
#endif
  return 1 / (1 + std::exp(-x));
}

template <class Real>
struct standardizer {
  Real mean, invstd;

  [[nodiscard]] WEFT_HOST_DEVICE Real of(Real x) const { return (x - mean) * invstd; }
};

template <class Real>
struct finish_sample {
  Real eps;
  bool centered;

  struct result {
    standardizer<Real> terms;
    Real save_mean, save_invstd;
  };

  WEFT_HOST_DEVICE result operator()(const typename moments_of<Real>::result& found) const {
    const Real mean = centered ? found.mean : 0;
    const Real invstd = inverse_deviation(centered ? found.variance : found.variance + found.mean * found.mean, eps);
    return {{mean, invstd}, mean, invstd};
  }
};

template <class Real, bool Silu>
struct apply_sample {
  WEFT_HOST_DEVICE Real operator()(const standardizer<Real>& terms, Real x, Real weight, Real bias) const {
    const Real y = terms.of(x) * weight + bias;
    return Silu ? y * sigmoid(y) : y;
  }
};

template <class Real, bool Silu>
struct element_gradient {
  Real normalized;
  Real of_affine;  ///< the gradient before the activation

  WEFT_HOST_DEVICE element_gradient(Real dy, Real x, Real mean, Real invstd, Real weight, Real bias)
      : normalized((x - mean) * invstd), of_affine(dy) {
    if (!Silu) return;
    const Real y = normalized * weight + bias;
    const Real gate = sigmoid(y);
    of_affine *= gate * (1 + y * (1 - gate));
  }
};

template <class Real>
struct sample_totals {
  Real plain, times_normalized;
};

/// Sums the gradient of the normalized values if `Weighted`, and else that of the affine result.
template <class Real, bool Silu, bool Weighted>
struct sample_sums {
  using state = sample_totals<Real>;

  [[nodiscard]] WEFT_HOST_DEVICE state identity() const { return {}; }
  [[nodiscard]] WEFT_HOST_DEVICE state step(state s, Real dy, Real x, Real mean, Real invstd, Real weight,
                                            Real bias) const {
    const element_gradient<Real, Silu> own(dy, x, mean, invstd, weight, bias);
    const Real gradient = Weighted ? own.of_affine * weight : own.of_affine;
    return {s.plain + gradient, s.times_normalized + gradient * own.normalized};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state merge(state a, state b) const {
    return {a.plain + b.plain, a.times_normalized + b.times_normalized};
  }
  [[nodiscard]] WEFT_HOST_DEVICE state finish(state s, std::int64_t count) const {
    const Real share = Weighted ? 1 / static_cast<Real>(count) : 1;
    return {s.plain * share, s.times_normalized * share};
  }
};

template <class Real, bool Silu>
struct sample_gradient {
  bool centered;

  WEFT_HOST_DEVICE Real operator()(const sample_totals<Real>& means, Real dy, Real x, Real mean, Real invstd,
                                   Real weight, Real bias) const {
    const element_gradient<Real, Silu> own(dy, x, mean, invstd, weight, bias);
    return (own.of_affine * weight - (centered ? means.plain : 0) - own.normalized * means.times_normalized) * invstd;
  }
};

/// A saved statistic, which a kernel need not be ready to read again within a group.
template <class Real>
struct statistic {
  converted_operand<Real> operand;
};

template <class Real>
struct input_traits<statistic<Real>> {
  using plain = input_traits<converted_operand<Real>>;
  using element = Real;
  struct steady : converted<Real> {
    using same_throughout_a_group = void;
  };

  static operand erase(const statistic<Real>& in) { return plain::erase(in.operand); }
  static steady source(const statistic<Real>& in) { return {plain::source(in.operand)}; }
};

/// An input that the arithmetic ignores is not read.
template <bool Needed, class Real>
auto read_if(const any_const_view& from, Real if_absent) {
  if constexpr (Needed) {
    return read_as<Real>(from, if_absent);
  } else {
    return if_absent;
  }
}

template <class Real>
struct weight_gradients {
  struct result {
    bool no_coefficients;
    Real weight, bias;
  };
  WEFT_HOST_DEVICE result operator()(const sample_totals<Real>& sums) const {
    return {{}, sums.times_normalized, sums.plain};
  }
};

struct never_applied {
  template <class... Values>
  void operator()(const Values&... values) const;
};

template <class T, class On>
std::size_t run_typed(const On& on, purpose aim, const sample_forward& args) {
  using real = widened<T>;
  const auto run = [&](const auto& apply) {
    return normalize_for(on, args.op, checks::shapes_only, aim == purpose::run ? goal::all : goal::measure,
                         args.output.template as<T>(), summarize(moments{}, args.reduced, args.input.template as<T>()),
                         per_group(outs(write_as<real>(args.save_mean), write_as<real>(args.save_invstd)),
                                   finish_sample<real>{static_cast<real>(args.eps), args.centered}),
                         per_element(apply, read_as<real>(args.weight, 1), read_as<real>(args.bias)));
  };
  return args.silu ? run(apply_sample<real, true>{}) : run(apply_sample<real, false>{});
}

/// The weights' gradients are sums across the groups, so they take a pass of their own. It comes first, since
/// `grad_input` may replace an input.
template <class T, bool Silu, class On>
std::size_t run_backward(const On& on, purpose aim, const sample_backward& args) {
  using real = widened<T>;
  const goal wanted = aim == purpose::run ? goal::all : goal::measure;
  const view<const T> dy = args.grad_output.template as<T>();
  const view<const T> x = args.input.template as<T>();
  const auto mean = read_as<real>(args.save_mean);
  const auto invstd = read_as<real>(args.save_invstd);
  const auto bias = read_if<Silu, real>(args.bias, 0);
  const auto gradients = per_element(sample_gradient<real, Silu>{args.centered});
  std::size_t bytes = 0;
  if (args.grad_weight || args.grad_bias) {
    const auto first_pass = [&](const problem& work, const auto& job) {
      return normalize_in_passes<false>(on, work, job, wanted);
    };
    bytes = with_normalize(
        on, args.op, checks::shapes_only, first_pass, outs(view<T>{nullptr, args.input.shape()}),
        summarize(sample_sums<real, Silu, false>{}, args.unweighted, dy, x, mean, invstd,
                  read_if<Silu, real>(args.weight, 1), bias),
        per_group(outs(write_as<real>(args.grad_weight), write_as<real>(args.grad_bias)), weight_gradients<real>{}),
        per_element(never_applied{}));
  }
  if (!args.grad_input) return bytes;
  return std::max(bytes,
                  normalize_for(on, args.op, checks::shapes_only, wanted, args.grad_input.template as<T>(),
                                summarize(sample_sums<real, Silu, true>{}, args.reduced, dy, x, statistic<real>{mean},
                                          statistic<real>{invstd}, read_as<real>(args.weight, 1), bias),
                                gradients));
}

template <class T, class On>
std::size_t run_typed(const On& on, purpose aim, const sample_backward& args) {
  const auto run = args.silu ? run_backward<T, true, On> : run_backward<T, false, On>;
  if constexpr (std::is_same_v<On, gpu>) {
    // Too little scratch memory for the second pass must stop the first.
    if (aim == purpose::run && options_of(on).has_scratch) (void)scratch(on, args.op, run(on, purpose::measure, args));
  }
  return run(on, aim, args);
}

WEFT_DETAIL_INSTANTIATE(const sample_forward&);
WEFT_DETAIL_INSTANTIATE(const sample_backward&);

}  // namespace weft::detail
