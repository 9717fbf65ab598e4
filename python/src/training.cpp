#include "training.hpp"

#include <weft/batch_norm.hpp>

#include "../../detail/support/dtypes.hpp"
#include "../../detail/support/message.hpp"
#include "call.hpp"

namespace weft::python {
namespace {

any_view row_of(const char* op, const any_view& saved, std::int64_t row) {
  if (!saved) return {};
  if (saved.rank() != 2 || saved.extent(0) != 2)
    detail::fail(error_code::bad_shape, op, "saved has shape ", saved.shape(), ", not (2, channels)");
  const std::int64_t bytes = saved.size() == 0 ? 0 : row * saved.stride(0) * detail::size_of(saved.dtype());
  return {static_cast<char*>(saved.data()) + bytes, saved.dtype(), {saved.extent(1)}, {saved.stride(1)}};
}

activation relu_if(bool wanted) { return wanted ? activation::relu : activation::none; }

void train(nb::handle input, nb::handle output, nb::handle weight, nb::handle bias, nb::handle residual,
           nb::handle saved, nb::handle running_mean, nb::handle running_var, double momentum, double eps, bool relu) {
  const char* const op = "batch_norm_train";
  call within(op, nb::none());
  batch_norm_train_args args{.input = within.view_of("input", input, false),
                             .output = within.view_of("output", output, true),
                             .weight = within.view_of("weight", weight, false),
                             .bias = within.view_of("bias", bias, false),
                             .running_mean = within.view_of("running_mean", running_mean, true),
                             .running_var = within.view_of("running_var", running_var, true),
                             .momentum = momentum,
                             .eps = eps,
                             .residual = within.view_of("residual", residual, false),
                             .activation = relu_if(relu)};
  const any_view both = within.view_of("saved", saved, true);
  args.save_mean = row_of(op, both, 0);
  args.save_invstd = row_of(op, both, 1);
  within.run([&](const auto& on) { batch_norm_train(on, args); });
}

void backward(nb::handle grad_output, nb::handle input, nb::handle weight, nb::handle bias, nb::handle output,
              nb::handle saved, nb::handle grad_input, nb::handle grad_weight, nb::handle grad_bias,
              nb::handle grad_residual, bool relu) {
  const char* const op = "batch_norm_backward";
  call within(op, nb::none());
  batch_norm_backward_args args{.grad_output = within.view_of("grad_output", grad_output, false),
                                .input = within.view_of("input", input, false),
                                .weight = within.view_of("weight", weight, false),
                                .grad_input = within.view_of("grad_input", grad_input, true),
                                .grad_weight = within.view_of("grad_weight", grad_weight, true),
                                .grad_bias = within.view_of("grad_bias", grad_bias, true),
                                .bias = within.view_of("bias", bias, false),
                                .output = within.view_of("output", output, false),
                                .grad_residual = within.view_of("grad_residual", grad_residual, true),
                                .activation = relu_if(relu)};
  const any_view both = within.view_of("saved", saved, false);
  args.save_mean = row_of(op, both, 0);
  args.save_invstd = row_of(op, both, 1);
  within.run([&](const auto& on) { batch_norm_backward(on, args); });
}

template <class... Parameters>
void define_positional(nb::module_& module, const char* name, void (*function)(Parameters...)) {
  module.def(name, function, ((void)sizeof(Parameters), nb::arg().none())...);
}

}  // namespace

void define_training(nb::module_& module) {
  define_positional(module, "_train", train);
  define_positional(module, "_train_backward", backward);
}

}  // namespace weft::python
