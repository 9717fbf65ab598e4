// The extension module: which members of each op's arguments Python has, and what becomes of an error.
#include <nanobind/stl/vector.h>

#include <numeric>
#include <vector>
#include <weft/batch_norm.hpp>
#include <weft/norms.hpp>
#include <weft/sync_batch_norm.hpp>

#include "../../detail/ops/ops.hpp"
#include "built_op.hpp"
#include "define.hpp"
#include "kernel_table.hpp"
#include "library_scratch.hpp"

/// A member of the `args` that is in scope, under its own name.
#define MEMBER(name) \
  member { #name, &args::name }
#define CALLING(function) [](const auto& on, const args& given) { function(on, given); }

namespace weft::python {
namespace {

using detail::arithmetic;
using detail::purpose;
using std::tuple;

constexpr auto performing = [](const auto& on, const auto& given) { detail::perform(on, given, purpose::run); };

void define_arithmetic(nb::module_& module, const char* name, const char* summary, arithmetic kind) {
  using args = detail::arithmetic_args;
  define<args>(
      module, name, summary, tuple{MEMBER(a), MEMBER(b), MEMBER(output)}, tuple{},
      [kind](const auto& on, const args& given) { performing(on, args{kind, given.a, given.b, given.output}); });
}

template <class args>
void define_unary(nb::module_& module, const char* name, const char* summary) {
  define<args>(module, name, summary, tuple{MEMBER(input), MEMBER(output)}, tuple{}, performing);
}

void define_total(nb::module_& module, const char* name, const char* summary, bool is_mean) {
  struct args {
    any_const_view input;
    any_view output;
    std::optional<std::vector<std::int64_t>> axes;
  };
  define<args>(module, name, summary, tuple{MEMBER(input), MEMBER(output)}, tuple{MEMBER(axes)},
               [is_mean](const auto& on, const args& given) {
                 std::vector<std::int64_t> all(static_cast<std::size_t>(given.input.rank()));
                 std::iota(all.begin(), all.end(), 0);
                 performing(on, detail::total_args{is_mean, given.input, given.axes.value_or(all), given.output});
               });
}

/// A stage of synchronized batch norm takes the arguments of its step, and what the ranks exchange.
template <class Args, class View>
struct stage_args : Args {
  View exchanged{};
};

template <class Args, class View, class Run>
void define_stage(nb::module_& module, const char* name, const char* summary, const char* exchanged,
                  const auto& required, const auto& optional, Run run) {
  using args = stage_args<Args, View>;
  define<args>(module, name, summary, std::tuple_cat(required, tuple{member{exchanged, &args::exchanged}}), optional,
               [=](const auto& on, const args& given) {
                 if (!given.exchanged || given.exchanged.dtype() != dtype::float64)
                   detail::fail(error_code::bad_dtype, name, exchanged, " must be an array of float64");
                 run(on, static_cast<const Args&>(given), given.exchanged.template as<double>());
               });
}

void define_batch_norm_train(nb::module_& module) {
  using args = batch_norm_train_args;
  const tuple required{MEMBER(input), MEMBER(output)};
  const tuple optional{MEMBER(weight),       MEMBER(bias),        MEMBER(running_mean), MEMBER(running_var),
                       MEMBER(save_mean),    MEMBER(save_invstd), MEMBER(momentum),     MEMBER(eps),
                       MEMBER(channel_axis), MEMBER(residual),    MEMBER(activation),   MEMBER(negative_slope),
                       MEMBER(mask)};
  define<args>(module, "batch_norm_train", "Normalizes each channel by its own mean and variance.", required, optional,
               CALLING(batch_norm_train));
  define_stage<args, any_view>(module, "batch_norm_local_statistics",
                               "Writes this rank's count, mean and M2 to `local`.", "local", required, optional,
                               [](const auto&... all) { batch_norm_local_statistics(all...); });
  define_stage<args, any_const_view>(
      module, "batch_norm_merge_statistics", "Merges every rank's statistics into the saved and the running ones.",
      "gathered", required, optional, [](const auto&... all) { batch_norm_merge_statistics(all...); });
  define<args>(module, "batch_norm_apply", "Writes `output` by the saved statistics.", required, optional,
               CALLING(batch_norm_apply));
}

void define_batch_norm_eval(nb::module_& module) {
  using args = batch_norm_eval_args;
  define<args>(module, "batch_norm_eval", "Normalizes each channel by its running statistics.",
               tuple{MEMBER(input), MEMBER(output)},
               tuple{MEMBER(weight), MEMBER(bias), MEMBER(running_mean), MEMBER(running_var), MEMBER(eps),
                     MEMBER(channel_axis), MEMBER(residual), MEMBER(activation), MEMBER(negative_slope)},
               CALLING(batch_norm_eval));
}

void define_batch_norm_backward(nb::module_& module) {
  using args = batch_norm_backward_args;
  const tuple required{MEMBER(grad_output), MEMBER(input)};
  const tuple optional{MEMBER(weight),      MEMBER(running_mean),  MEMBER(running_var),  MEMBER(save_mean),
                       MEMBER(save_invstd), MEMBER(grad_input),    MEMBER(grad_weight),  MEMBER(grad_bias),
                       MEMBER(training),    MEMBER(eps),           MEMBER(channel_axis), MEMBER(bias),
                       MEMBER(output),      MEMBER(grad_residual), MEMBER(activation),   MEMBER(negative_slope),
                       MEMBER(mask)};
  define<args>(module, "batch_norm_backward", "The gradients of batch norm, in training or in eval.", required,
               optional, CALLING(batch_norm_backward));
  define_stage<args, any_view>(module, "batch_norm_local_gradient_sums",
                               "Writes this rank's `grad_weight` and `grad_bias`, and its sums to `local`.", "local",
                               required, optional, [](const auto&... all) { batch_norm_local_gradient_sums(all...); });
  define_stage<args, any_const_view>(module, "batch_norm_apply_gradient",
                                     "Writes `grad_input` and `grad_residual`, given the sum of every rank's `local`.",
                                     "totals", required, optional,
                                     [](const auto&... all) { batch_norm_apply_gradient(all...); });
}

/// Layer, group and instance norm differ only in their last members.
template <class args>
void define_forward(nb::module_& module, const char* name, const char* summary, const auto& run, const auto&... more) {
  define<args>(module, name, summary, tuple{MEMBER(input), MEMBER(output)},
               tuple{MEMBER(weight), MEMBER(bias), MEMBER(save_mean), MEMBER(save_invstd), MEMBER(eps), more...}, run);
}

template <class args>
void define_backward(nb::module_& module, const char* name, const char* summary, const auto& run, const auto&... more) {
  define<args>(module, name, summary, tuple{MEMBER(grad_output), MEMBER(input)},
               tuple{MEMBER(weight), MEMBER(save_mean), MEMBER(save_invstd), MEMBER(grad_input), MEMBER(grad_weight),
                     MEMBER(grad_bias), more...},
               run);
}

void define_sample_norms(nb::module_& module) {
  {
    using args = layer_norm_args;
    define_forward<args>(module, "layer_norm", "Normalizes over the last axes.", CALLING(layer_norm),
                         MEMBER(normalized_axes), MEMBER(residual), MEMBER(sum), MEMBER(weight_offset));
  }
  {
    using args = layer_norm_backward_args;
    define_backward<args>(module, "layer_norm_backward", "The gradients of layer norm.", CALLING(layer_norm_backward),
                          MEMBER(normalized_axes), MEMBER(grad_sum), MEMBER(weight_offset));
  }
  {
    using args = group_norm_args;
    define_forward<args>(module, "group_norm", "Normalizes each group of channels of each sample.", CALLING(group_norm),
                         MEMBER(groups), MEMBER(channel_axis), MEMBER(activation), MEMBER(negative_slope));
  }
  {
    using args = group_norm_backward_args;
    define_backward<args>(module, "group_norm_backward", "The gradients of group norm.", CALLING(group_norm_backward),
                          MEMBER(groups), MEMBER(channel_axis), MEMBER(bias), MEMBER(activation),
                          MEMBER(negative_slope));
  }
  {
    using args = instance_norm_args;
    define_forward<args>(module, "instance_norm", "Normalizes each channel of each sample.", CALLING(instance_norm),
                         MEMBER(channel_axis), MEMBER(activation), MEMBER(negative_slope));
  }
  {
    using args = instance_norm_backward_args;
    define_backward<args>(module, "instance_norm_backward", "The gradients of instance norm.",
                          CALLING(instance_norm_backward), MEMBER(channel_axis), MEMBER(bias), MEMBER(activation),
                          MEMBER(negative_slope));
  }
  {
    using args = rms_norm_args;
    define<args>(module, "rms_norm", "Divides by the root mean square over the last axes.",
                 tuple{MEMBER(input), MEMBER(output)},
                 tuple{MEMBER(weight), MEMBER(save_invstd), MEMBER(eps), MEMBER(normalized_axes), MEMBER(residual),
                       MEMBER(sum), MEMBER(weight_offset)},
                 CALLING(rms_norm));
  }
  {
    using args = rms_norm_backward_args;
    define<args>(module, "rms_norm_backward", "The gradients of RMS norm.", tuple{MEMBER(grad_output), MEMBER(input)},
                 tuple{MEMBER(weight), MEMBER(save_invstd), MEMBER(grad_input), MEMBER(grad_weight),
                       MEMBER(normalized_axes), MEMBER(grad_sum), MEMBER(weight_offset)},
                 CALLING(rms_norm_backward));
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& failure) {
    const bool is_of_type = failure.code() == error_code::bad_dtype || failure.code() == error_code::missing_argument;
    PyObject* const kind = is_of_type ? PyExc_TypeError : PyExc_ValueError;
    PyErr_SetString(failure.code() == error_code::cuda_failure ? PyExc_RuntimeError : kind, failure.what());
  } catch (const out_of_memory& failure) {
    PyErr_SetString(out_of_memory_type().ptr(), failure.what());
  }
}

void define_all(nb::module_& module) {
  nb::register_exception_translator(translate);
  module.attr("__version__") = WEFT_PYTHON_VERSION;
  define_arithmetic(module, "add", "output = a + b, with NumPy's broadcasting.", arithmetic::add);
  define_arithmetic(module, "subtract", "output = a - b, with NumPy's broadcasting.", arithmetic::subtract);
  define_arithmetic(module, "multiply", "output = a * b, with NumPy's broadcasting.", arithmetic::multiply);
  define_arithmetic(module, "divide", "output = a / b, with NumPy's broadcasting. Integers truncate.",
                    arithmetic::divide);
  define_unary<detail::relu_args>(module, "relu", "output = max(input, 0). NaN passes.");
  define_unary<detail::copy_args>(module, "copy", "Copies any layout and dtype to any other.");
  define_total(module, "sum", "The sum over `axes`, or over all.", false);
  define_total(module, "mean", "The mean over `axes`, or over all.", true);
  define_batch_norm_train(module);
  define_batch_norm_eval(module);
  define_batch_norm_backward(module);
  define_sample_norms(module);
  define_kernel_table(module);
  define_built_op(module);
  module.def(
      "batch_norm_mask_bytes",
      [](nb::handle output) {
        return batch_norm_mask_bytes(call("batch_norm_mask_bytes", nb::none()).view_of("output", output, false));
      },
      nb::arg("output").none(), "The length of a `mask` for this output.");
  module.def("gpu_available", gpu_available, "Whether this process can use a GPU.");
}

}  // namespace
}  // namespace weft::python

NB_MODULE(_native, module) { weft::python::define_all(module); }  // NOLINT(performance-unnecessary-value-param)
