// The gradients of layer, RMS, group and instance norm in their common form.
#include <algorithm>
#include <weft/normalize.cuh>

#include "../../cuda/runtime.hpp"
#include "checked.hpp"
#include "functors.hpp"

namespace weft::detail {

/// Only the activation needs some inputs, and without it they are not read.
template <bool Silu, class Input>
auto with_silu([[maybe_unused]] const Input& input) {
  if constexpr (Silu) {
    return input;
  } else {
    return 0.0F;
  }
}

/// The weights' gradients are sums across the groups, so they take a pass of their own. It comes first, since
/// `grad_input` may replace an input.
template <class T, bool Silu, class On>
std::size_t both_passes(const On& on, const request& wanted, const sample_backward& args) {
  using real = widened<T>;
  const view<const T> dy = args.grad_output.as<T>();
  const view<const T> x = args.input.as<T>();
  const auto mean = read_as<real>(args.save_mean);
  const auto invstd = read_as<real>(args.save_invstd);
  const auto weight = read_as<real>(args.weight, 1);
  const auto bias = read_as<real>(args.bias);
  std::size_t bytes = 0;
  if (args.grad_weight || args.grad_bias) {
    bytes = call_summary(
        on, wanted,
        summarize(sample_sums<real, Silu, false>{}, args.unweighted, dy, x, mean, invstd,
                  with_silu<Silu>(per_group(weight)), with_silu<Silu>(per_group(bias))),
        per_group(outs(write_as<real>(args.grad_weight), write_as<real>(args.grad_bias)), weight_gradients<real>{}));
  }
  if (!args.grad_input) return bytes;
  return std::max(bytes, call_normalize(on, wanted, outs(args.grad_input.as<T>()),
                                        summarize(sample_sums<real, Silu, true>{}, args.reduced, dy, x, per_group(mean),
                                                  per_group(invstd), weight, with_silu<Silu>(bias)),
                                        per_group(finish_gradient<real>{args.centered}, mean, invstd),
                                        per_element(sample_gradient<real, Silu>{})));
}

template <class On>
std::size_t run_sample_norm(const On& on, const request& wanted, const sample_backward& args) {
  const auto run = [&](const On& where, const request& now) {
    return for_dtype(args.input.dtype(), [&]<class T>() {
      return args.silu ? both_passes<T, true>(where, now, args) : both_passes<T, false>(where, now, args);
    });
  };
  if constexpr (std::is_same_v<On, gpu>) {
    if (wanted.runs() && args.grad_input && (args.grad_weight || args.grad_bias)) {
      // Whatever could stop the second pass must stop the first: they share one allocation, and measuring loads both.
      const std::size_t bytes = run(on, {wanted.op, purpose::measure});
      const scratch memory(on, wanted.op, bytes);
      return run(on.with_scratch(memory.data(), scratch_to_provide(bytes)), wanted);
    }
  }
  return run(on, wanted);
}

template std::size_t run_sample_norm(const gpu&, const request&, const sample_backward&);
template std::size_t run_sample_norm(const host&, const request&, const sample_backward&);

}  // namespace weft::detail
