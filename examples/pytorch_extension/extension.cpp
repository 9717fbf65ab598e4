// The examples' ops as PyTorch operators with autograd, under torch.ops.weft_example.
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <weft/batch_norm.hpp>
#include <weft/torch.hpp>

#include "../custom_op/square3.hpp"
#include "broadcast_sum.hpp"

namespace {

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::Function;
using torch::autograd::variable_list;
using weft::from_torch;
using weft::with_torch_executor;

struct broadcast_sum_function : Function<broadcast_sum_function> {
  static Tensor forward(AutogradContext* /*context*/, const Tensor& a, const Tensor& b) {
    TORCH_CHECK(a.dim() == 2 && b.dim() == 1, "broadcast_sum takes a matrix and a vector");
    Tensor out = at::empty_like(a);
    with_torch_executor(
        a, [&]<class On>(On on) { broadcast_sum<On>::forward(on, from_torch(out), from_torch(a), from_torch(b)); });
    return out;
  }

  static variable_list backward(AutogradContext* /*context*/, const variable_list& grads) {
    const Tensor& grad = grads[0];
    const Tensor grad_b = grad.new_empty({grad.size(1)});
    with_torch_executor(
        grad, [&]<class On>(On on) { broadcast_sum<On>::backward(on, from_torch(grad_b), from_torch(grad)); });
    return {grad, grad_b};
  }
};

struct square3_function : Function<square3_function> {
  static Tensor forward(AutogradContext* context, const Tensor& x) {
    Tensor y = at::empty_like(x);
    with_torch_executor(x, [&]<class On>(On on) { square3<On>::forward(on, from_torch(y), from_torch(x)); });
    context->save_for_backward({x});
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const Tensor x = context->get_saved_variables()[0];
    const Tensor dx = at::empty_like(x);
    with_torch_executor(
        x, [&]<class On>(On on) { square3<On>::backward(on, from_torch(dx), from_torch(x), from_torch(grads[0])); });
    return {dx};
  }
};

struct batch_norm_function : Function<batch_norm_function> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const Tensor& running_mean, const Tensor& running_var) {
    Tensor y = at::empty_like(x);
    const Tensor mean = at::empty_like(weight);
    const Tensor invstd = at::empty_like(weight);
    with_torch_executor(x, [&](auto on) {
      weft::batch_norm_train(on, {.input = from_torch(x),
                                  .output = from_torch(y),
                                  .weight = from_torch(weight),
                                  .bias = from_torch(bias),
                                  .running_mean = from_torch(running_mean),
                                  .running_var = from_torch(running_var),
                                  .save_mean = from_torch(mean),
                                  .save_invstd = from_torch(invstd)});
    });
    context->save_for_backward({x, weight, mean, invstd});
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    // A gradient that nobody needs stays undefined, which is an absent view, and is not computed.
    const auto wanted = [&](std::size_t input, const Tensor& like) {
      return context->needs_input_grad(input) ? at::empty_like(like) : Tensor{};
    };
    variable_list results = {wanted(0, saved[0]), wanted(1, saved[1]), wanted(2, saved[1]), {}, {}};
    with_torch_executor(saved[0], [&](auto on) {
      weft::batch_norm_backward(on, {.grad_output = from_torch(grads[0]),
                                     .input = from_torch(saved[0]),
                                     .weight = from_torch(saved[1]),
                                     .save_mean = from_torch(saved[2]),
                                     .save_invstd = from_torch(saved[3]),
                                     .grad_input = from_torch(results[0]),
                                     .grad_weight = from_torch(results[1]),
                                     .grad_bias = from_torch(results[2])});
    });
    return results;
  }
};

}  // namespace

TORCH_LIBRARY(weft_example, library) {
  library.def("broadcast_sum", [](const Tensor& a, const Tensor& b) { return broadcast_sum_function::apply(a, b); });
  library.def("square3", [](const Tensor& x) { return square3_function::apply(x); });
  library.def(
      "batch_norm(Tensor x, Tensor weight, Tensor bias, Tensor(a!) running_mean, Tensor(b!) running_var) -> Tensor",
      [](const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean, const Tensor& var) {
        return batch_norm_function::apply(x, weight, bias, mean, var);
      });
}
