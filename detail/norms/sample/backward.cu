// The gradients of layer, RMS, group and instance norm in their common form.
#include <algorithm>
#include <optional>
#include <weft/normalize.cuh>

#include "checked.hpp"
#include "functors.hpp"

namespace weft::detail {

template <class T, bool Activates>
class sample_gradient_call {
  using real = widened<T>;

 public:
  explicit sample_gradient_call(const sample_backward& args) : args_(args) {}

  template <class On>
  [[nodiscard]] std::size_t run(const On& on, const request& wanted) const {
    if (!args_.grad_input && !args_.grad_weight && !args_.grad_bias) return 0;
    const auto perform = [&](auto&& call) {
      if (!args_.grad_input) call.want_totals_alone();
      return call.template perform<(Activates ? kernels_for<T> : kernel_set::all)>(on, wanted);
    };
    if constexpr (Activates) {
      return with_call(perform);
    } else {
      // A view is faster than `read_as`, and no input faster than an absent one. Only aligned rows get those kernels.
      std::optional<std::size_t> on_rows;
      if constexpr (tries_rows<On, T>) {
        if (args_.grad_input)
          on_rows = args_.grad_sum ? try_rows(on, wanted, args_.grad_sum.as<T>()) : try_rows(on, wanted);
        if (on_rows && wanted.runs()) return 0;
      }
      return std::max(on_rows.value_or(0), with_call(perform, read_as<real>(args_.grad_sum)));
    }
  }

 private:
  /// Where it is not wanted, the input gives its layout.
  [[nodiscard]] view<T> grad_input() const {
    if (args_.grad_input) return args_.grad_input.as<T>();
    const view<const T> x = args_.input.as<T>();
    return {const_cast<T*>(x.data()), x.shape(), x.strides()};
  }
  [[nodiscard]] auto mean() const { return read_as<real>(args_.save_mean); }
  [[nodiscard]] auto invstd() const { return read_as<real>(args_.save_invstd); }
  [[nodiscard]] auto weight() const { return read_as<real>(args_.weight, 1); }
  [[nodiscard]] auto bias_or_offset() const {
    if constexpr (Activates) {
      return read_as<real>(args_.bias);
    } else {
      return static_cast<real>(args_.weight_offset);
    }
  }

  /// `make(activation)`, or a choice among those.
  template <class Make>
  [[nodiscard]] auto activated(const Make& make) const {
    if constexpr (Activates) {
      return choose_activation<real>(args_.activation, args_.negative_slope, make);
    } else {
      return make(no_activation{});
    }
  }
  [[nodiscard]] auto sums() const {
    return mapped(activated([]<class A>(const A& last) { return sample_part<real, A>{last}; }), pair_sum<real>{});
  }

  [[nodiscard]] real share() const {
    std::int64_t count = 1;
    for (const std::int64_t axis : args_.reduced) count *= args_.input.extent(axis);
    return 1 / static_cast<real>(count);
  }

  template <class... GradSum>
  [[nodiscard]] std::optional<std::size_t> try_rows(const gpu& on, const request& wanted,
                                                    const GradSum&... grad_sum) const {
    if (args_.centered) return with_call([&](const auto& call) { return call.try_rows(on, wanted); }, grad_sum...);
    return typed_normalize(outs(args_.grad_input.as<T>(), reduce_into(write_as<real>(args_.grad_weight))),
                           summarize(rms_sum<real>{}, args_.reduced, args_.grad_output.as<T>(), args_.input.as<T>(),
                                     per_group(invstd()), weight(), bias_or_offset()),
                           per_group(finish_rms_gradient<real>{share()}, invstd()),
                           per_element(rms_gradients<real>{}, grad_sum...))
        .try_rows(on, wanted);
  }

  template <class Run, class... GradSum>
  [[nodiscard]] auto with_call(const Run& run, const GradSum&... grad_sum) const {
    const auto weights = outs(write_as<real>(args_.grad_weight), write_as<real>(args_.grad_bias));
    return run(typed_normalize(
        outs(grad_input(), reduce_into(weights, pair_sum<real>{})),
        summarize(sums(), args_.reduced, args_.grad_output.as<T>(), args_.input.as<T>(), per_group(mean()),
                  per_group(invstd()), weight(), bias_or_offset()),
        per_group(finish_gradient<real>{share(), args_.centered}, mean(), invstd()),
        per_element(activated([]<class A>(const A& last) { return sample_gradients<real, A>{last}; }), grad_sum...)));
  }

  const sample_backward& args_;
};

template <class On>
std::size_t run_sample_norm(const On& on, const request& wanted, const sample_backward& args) {
  return for_dtype(args.input.dtype(), [&]<class T>() {
    return args.activation != activation::none ? sample_gradient_call<T, true>(args).run(on, wanted)
                                               : sample_gradient_call<T, false>(args).run(on, wanted);
  });
}

template std::size_t run_sample_norm(const gpu&, const request&, const sample_backward&);
template std::size_t run_sample_norm(const host&, const request&, const sample_backward&);

}  // namespace weft::detail
