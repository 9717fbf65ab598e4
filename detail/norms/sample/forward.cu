// Layer, RMS, group and instance norm in their common form.
#include <algorithm>
#include <weft/normalize.cuh>

#include "../../cuda/runtime.hpp"
#include "checked.hpp"
#include "functors.hpp"

namespace weft::detail {

/// Returns `run(reducer, per-group step, the weight and the bias if there can be one)`.
template <class Real, class Run>
auto with_statistics(const sample_forward& args, const Run& run) {
  const finish_sample<Real> finish{static_cast<Real>(args.eps)};
  const auto invstd = write_as<Real>(args.save_invstd);
  const auto weight = read_as<Real>(args.weight, 1);
  if (!args.centered) return run(mean_square<Real>{}, per_group(invstd, finish), weight);
  return run(moments{}, per_group(outs(write_as<Real>(args.save_mean), invstd), finish), weight,
             read_as<Real>(args.bias));
}

template <class T, class On>
std::size_t normalize_samples(const On& on, const request& wanted, const sample_forward& args, const view<const T>& x) {
  using real = widened<T>;
  return with_statistics<real>(args, [&](const auto& reducer, const auto& finish, const auto&... vectors) {
    const auto run = [&](const auto& apply) {
      return call_normalize<kernels_for<T>>(on, wanted, outs(args.output.as<T>()), summarize(reducer, args.reduced, x),
                                            finish, per_element(apply, vectors...));
    };
    if constexpr (sizeof...(vectors) == 2) {
      if (args.activation != activation::none) {
        return run(choose_activation<real>(args.activation, args.negative_slope,
                                           []<class A>(const A& last) { return apply_and_activate<real, A>{last}; }));
      }
    }
    return run(apply_sample<real>{static_cast<real>(args.weight_offset)});
  });
}

/// Aligned rows take one kernel. Any other layout is added first, and then normalized as usual. A sum that is not
/// wanted goes to the output, which then replaces it.
template <class T, class On>
std::size_t normalize_sum(const On& on, const request& wanted, const sample_forward& args) {
  using real = widened<T>;
  const view<const T> x = args.input.as<T>();
  const view<const T> residual = args.residual.as<T>();
  const view<T> sum = (args.sum ? args.sum : args.output).as<T>();
  const auto in_turn = [&](const On& where, const request& now) {
    call_map<kernels_for<T>>(where, now, outs(sum), plus{}, x, residual);
    return normalize_samples<T>(where, now, args, sum);
  };
  if constexpr (std::is_same_v<On, gpu>) {
    if constexpr (tries_rows<On, T>) {
      const auto fused =
          with_statistics<real>(args, [&](const auto& reducer, const auto& finish, const auto&... vectors) {
            return typed_normalize(outs(sum, args.output.as<T>()),
                                   summarize(mapped(rounded_sum<T>{}, reducer), args.reduced, x, residual), finish,
                                   per_element(apply_to_sum<T>{{static_cast<real>(args.weight_offset)}}, vectors...))
                .try_rows(on, wanted);
          });
      if (fused && wanted.runs()) return 0;
    }
    // Whatever could stop the norm must stop the add: the memory comes first, and measuring loads the kernels.
    const std::size_t bytes = in_turn(on, {wanted.op, purpose::measure});
    if (!wanted.runs()) return bytes;
    const scratch memory(on, wanted.op, bytes);
    return in_turn(on.with_scratch(memory.data(), scratch_to_provide(bytes)), wanted);
  } else {
    return in_turn(on, wanted);
  }
}

template <class On>
std::size_t run_sample_norm(const On& on, const request& wanted, const sample_forward& args) {
  return for_dtype(args.input.dtype(), [&]<class T>() {
    return args.residual ? normalize_sum<T>(on, wanted, args)
                         : normalize_samples<T>(on, wanted, args, args.input.as<T>());
  });
}

template std::size_t run_sample_norm(const gpu&, const request&, const sample_forward&);
template std::size_t run_sample_norm(const host&, const request&, const sample_forward&);

}  // namespace weft::detail
