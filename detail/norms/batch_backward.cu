// The gradients of batch norm, alone or with ReLU and a residual.
#include <weft/normalize.cuh>

#include "batch_gradients.hpp"
#include "typed.hpp"

namespace weft::detail {

template <class T, class On>
std::size_t run_typed(const On& on, purpose aim, const batch_norm_backward_args& args,
                      const channel_geometry& geometry) {
  using real = widened<T>;
  const bool has_tensor_output = args.grad_input || args.grad_residual;
  if (!has_tensor_output && !args.grad_weight && !args.grad_bias) return 0;
  const bool relu = args.activation == activation::relu;
  if (!args.training && !relu && !args.grad_weight && !args.grad_bias && !args.grad_residual) {
    // Nothing is summed: it is the forward call on dy, with no mean and no bias.
    const batch_norm_eval_args scaling{.input = args.grad_output,
                                       .output = args.grad_input,
                                       .weight = args.weight,
                                       .running_var = args.running_var,
                                       .eps = args.eps};
    return run_typed<T>(on, aim, scaling, geometry);
  }
  const auto eps = static_cast<real>(args.eps);
  const any_const_view& mean = args.training ? args.save_mean : args.running_mean;
  const any_const_view& spread = args.training ? args.save_invstd : args.running_var;
  const fixed_terms<real> terms{{mean, 0}, {spread, 1},    {args.weight, 1}, {args.bias, 0},
                                eps,       !args.training, geometry.axis};
  const goal wanted = aim == purpose::measure ? goal::measure : (has_tensor_output ? goal::all : goal::groups_only);
  const auto run = [&]<class Gate>(const auto& out, const Gate& gate, const auto& gradients, const auto&... tensors) {
    return normalize_for(
        on, geometry.op, checks::shapes_only, wanted, out,
        summarize(gradient_sums<real, Gate>{gate}, geometry.other_axes, terms, tensors...),
        per_group(outs(write_as<real>(args.grad_weight), write_as<real>(args.grad_bias)),
                  finish_backward<real>{eps, static_cast<real>(geometry.count), args.training}, read_as<real>(mean),
                  read_as<real>(spread), read_as<real>(args.weight, 1), read_as<real>(args.bias)),
        per_element(gradients));
  };
  return with_gradient_form<T>(args, run);
}

WEFT_DETAIL_INSTANTIATE(const batch_norm_backward_args&, const channel_geometry&);

}  // namespace weft::detail
