// Batch norm as a reduction, whose last step leaves coefficients for each channel, and then a map.
#pragma once

#include <array>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "arithmetic.hpp"
#include "typed.hpp"

namespace weft::detail {

/// One call's scratch memory: the coefficients, a converted mean, and then a reduction's partial states.
template <class Real>
class workspace {
 public:
  static std::size_t bytes(const channel_geometry& geometry, std::size_t partial_bytes) {
    return arrays * array_bytes(geometry) + partial_bytes;
  }

  template <class On>
  workspace(const On& on, const channel_geometry& geometry, std::size_t partial_bytes)
      : geometry_(geometry), memory_(on, geometry.op, bytes(geometry, partial_bytes)) {}

  [[nodiscard]] coefficients<Real> terms() const { return {array(0), array(1), array(2), array(3)}; }
  [[nodiscard]] Real* converted_mean() const { return array(4); }
  [[nodiscard]] std::byte* partials() const { return memory_.data() + bytes(geometry_, 0); }

  [[nodiscard]] view<Real> vector(Real* data) const { return {data, {geometry_.channels}}; }
  [[nodiscard]] along_operand<Real> per_channel(Real* data) const { return along(geometry_.axis, vector(data)); }

 private:
  static constexpr std::size_t arrays = 5;

  static std::size_t array_bytes(const channel_geometry& geometry) {
    return aligned_scratch(static_cast<std::size_t>(geometry.channels) * sizeof(Real));
  }
  [[nodiscard]] Real* array(std::size_t place) const {
    return reinterpret_cast<Real*>(memory_.data() + place * array_bytes(geometry_));
  }

  const channel_geometry& geometry_;
  scratch memory_;
};

/// Plans a reduction over all but the channels, whose sink gets the channel's index. Returns
/// `action(partial_bytes, run)`, where `run(partials, sink)` carries it out.
template <class Sink, class On, class Action, class Reducer, class... Inputs>
std::size_t with_channel_reduce(const On& on, const channel_geometry& geometry, const Action& action,
                                const Reducer& reducer, const Inputs&... inputs) {
  std::array operands{input_traits<index_operand>::erase(index(geometry.axis)), input_traits<Inputs>::erase(inputs)...};
  const problem work = bind_reduce(geometry.op, operands, 1, geometry.other_axes, false);
  const auto plan = [&](const auto&... slots) {
    const auto planned = prepare_reduce<1, Sink>(on, work, reducer, slots...);
    const auto run = [&](std::byte* partials, const auto& sink) {
      run_reduce(on, planned, partials, sink, reducer, slots...);
    };
    return action(planned.plan.totals.scratch_bytes, run);
  };
  return with_slots(plan, inputs...);
}

/// Fills the scale and shift of the workspace, and `center`.
template <class On, class Real>
void store_fixed_terms(const On& on, const char* op, const workspace<Real>& work, Real* center,
                       const fixed_terms<Real>& terms) {
  const auto to = outs(work.vector(center), work.vector(work.terms().scale), work.vector(work.terms().shift));
  map_for(on, op, checks::shapes_only, to, terms, index(0));
}

template <class T, class On, class Real>
void apply_terms(const On& on, const char* op, const workspace<Real>& work, const any_view& to,
                 const any_const_view& from) {
  const coefficients<Real> terms = work.terms();
  map_for(on, op, checks::shapes_only, to.as<T>(), apply_affine{}, from.as<T>(), work.per_channel(terms.center),
          work.per_channel(terms.scale), work.per_channel(terms.shift));
}

template <class T, class On>
std::size_t normalize_by(const On& on, const channel_geometry& geometry, purpose goal,
                         const fixed_terms<widened<T>>& terms, const any_view& to, const any_const_view& from) {
  if (from.size() == 0) return 0;
  if (goal == purpose::run) {
    const workspace<widened<T>> work(on, geometry, 0);
    store_fixed_terms(on, geometry.op, work, work.terms().center, terms);
    apply_terms<T>(on, geometry.op, work, to, from);
  }
  return workspace<widened<T>>::bytes(geometry, 0);
}

template <class T, class On>
std::size_t typed_batch_norm<T, On>::call(const On& on, const batch_norm_train_args& args,
                                          const channel_geometry& geometry, purpose goal) {
  using real = widened<T>;
  if (args.input.size() == 0) return 0;
  const auto stages = [&](std::size_t partial_bytes, const auto& reduce) {
    if (goal == purpose::run) {
      const workspace<real> work(on, geometry, partial_bytes);
      const auto count = static_cast<double>(geometry.count);
      reduce(work.partials(),
             finish_training<real>{args.weight, args.bias, args.running_mean, args.running_var, args.save_mean,
                                   args.save_invstd, work.terms(), static_cast<real>(args.momentum),
                                   static_cast<real>(args.eps), static_cast<real>(count / (count - 1))});
      apply_terms<T>(on, geometry.op, work, args.output, args.input);
    }
    return workspace<real>::bytes(geometry, partial_bytes);
  };
  return with_channel_reduce<finish_training<real>>(on, geometry, stages, moments_of<real>{},
                                                    args.input.template as<T>());
}

template <class T, class On>
std::size_t typed_batch_norm<T, On>::call(const On& on, const batch_norm_eval_args& args,
                                          const channel_geometry& geometry, purpose goal) {
  const auto eps = static_cast<widened<T>>(args.eps);
  return normalize_by<T>(on, geometry, goal, {args.running_mean, args.running_var, args.weight, args.bias, eps},
                         args.output, args.input);
}

template <class T, class On>
std::size_t typed_batch_norm<T, On>::call(const On& on, const batch_norm_backward_args& args,
                                          const channel_geometry& geometry, purpose goal) {
  using real = widened<T>;
  const auto eps = static_cast<real>(args.eps);
  const bool needs_x = args.grad_weight || (args.training && args.grad_input);
  if (!needs_x && !args.grad_bias) {
    if (!args.grad_input) return 0;
    return normalize_by<T>(on, geometry, goal, {{}, args.running_var, args.weight, {}, eps}, args.grad_input,
                           args.grad_output);
  }

  const view<const T> dy = args.grad_output.template as<T>();
  // Where only the sum of dy is wanted, dy stands in for x: that reads no more memory, and needs no other kernel.
  const view<const T> x = needs_x ? args.input.template as<T>() : dy;
  const any_const_view& mean = args.training ? args.save_mean : args.running_mean;
  const bool converts_mean = mean.dtype() != dtype_of<real>;
  const auto with_sums = [&](const real* converted_mean, const auto& action) {
    const auto centers = converts_mean ? view<const real>{converted_mean, {geometry.channels}} : mean.as<real>();
    return with_channel_reduce<finish_backward<real>>(on, geometry, action, gradient_sums<real>{}, dy, x,
                                                      along(geometry.axis, centers));
  };

  // The converted mean lies in scratch memory, whose size the plan decides: so plan once without its address.
  const std::size_t partial_bytes = with_sums(nullptr, [](std::size_t bytes, const auto& /*reduce*/) { return bytes; });
  if (goal == purpose::run) {
    const workspace<real> work(on, geometry, partial_bytes);
    const coefficients<real> terms = work.terms();
    if (converts_mean) store_fixed_terms(on, geometry.op, work, work.converted_mean(), {mean, {}, {}, {}, eps});
    with_sums(work.converted_mean(), [&](std::size_t bytes, const auto& reduce) {
      reduce(work.partials(),
             finish_backward<real>{args.weight, mean, args.training ? args.save_invstd : args.running_var,
                                   args.grad_weight, args.grad_bias, terms, eps, static_cast<real>(geometry.count),
                                   args.training});
      return bytes;
    });
    if (args.grad_input && args.training) {
      map_for(on, geometry.op, checks::shapes_only, args.grad_input.template as<T>(), apply_input_gradient{}, dy, x,
              work.per_channel(terms.center), work.per_channel(terms.scale), work.per_channel(terms.shift),
              work.per_channel(terms.slope));
    } else if (args.grad_input) {
      apply_terms<T>(on, geometry.op, work, args.grad_input, args.grad_output);
    }
  }
  return workspace<real>::bytes(geometry, partial_bytes);
}

}  // namespace weft::detail
