// The autograd of the forward operators.
#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include "decomposition.hpp"
#include "passes.hpp"

namespace weft::python {

/// Whether `torch.func` or `torch.jit.trace` is at work on this thread. They know only ATen's operators.
inline bool is_transforming() {
  constexpr c10::DispatchKeySet keys({c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                                      c10::DispatchKey::FuncTorchDynamicLayerBackMode, c10::DispatchKey::VmapMode,
                                      c10::DispatchKey::Tracer});
  return c10::impl::tls_local_dispatch_key_set().included_.has_any(keys);
}

/// Whether it is batched, or a dual number of forward-mode AD.
inline bool is_transformed(const Tensor& tensor) {
  constexpr c10::DispatchKeySet keys(
      {c10::DispatchKey::Batched, c10::DispatchKey::FuncTorchBatched, c10::DispatchKey::FuncTorchGradWrapper});
  return tensor.key_set().has_any(keys) || tensor._fw_grad(0).defined();
}

/// Whether something else runs its operators: a subclass, or the stand-ins with which `torch.compile` traces.
inline bool is_wrapper(const Tensor& tensor) {
  return tensor.key_set().has_any(c10::DispatchKeySet({c10::DispatchKey::Python, c10::DispatchKey::Functionalize}));
}

struct norm_gradient : torch::autograd::Function<norm_gradient> {
  using context = torch::autograd::AutogradContext;

  /// The first four are `call`'s, again: autograd finds the tensors among the arguments.
  static Tensor forward(context* kept, const Tensor& input, const maybe& weight, const maybe& bias,
                        const maybe& residual, const norm* call, at::MemoryFormat layout, Tensor* saved) {
    const at::AutoDispatchBelowADInplaceOrView below;
    Tensor output;
    std::tie(output, *saved) = dispatch_forward(*call, layout, true);
    const auto keep = [](bool is_needed, const maybe& one) { return is_needed && one ? *one : Tensor(); };
    const bool is_frozen = call->kind == norm_kind::frozen_batch;
    // Without a residual, the activation's input is found again from the norm's.
    const bool keeps_output = residual && call->activation != activation::none;
    kept->save_for_backward({input, keep(true, weight), keep(true, bias), keep(is_frozen, call->running_mean),
                             keep(is_frozen, call->running_var), keeps_output ? output : Tensor(), *saved});
    kept->saved_data["how"] = c10::ivalue::Tuple::create(
        {static_cast<std::int64_t>(call->kind), static_cast<std::int64_t>(call->activation), call->size, call->eps,
         call->group.empty() ? c10::IValue() : c10::IValue(std::string(call->group)), residual.has_value()});
    return output;
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): autograd's signature
  static torch::autograd::variable_list backward(context* kept, torch::autograd::variable_list gradients) {
    const torch::autograd::variable_list tensors = kept->get_saved_variables();
    const auto& how = kept->saved_data["how"].toTupleRef().elements();
    const norm call{.kind = static_cast<norm_kind>(how[0].toInt()),
                    .input = tensors[0],
                    .weight = if_defined(tensors[1]),
                    .bias = if_defined(tensors[2]),
                    .running_mean = if_defined(tensors[3]),
                    .running_var = if_defined(tensors[4]),
                    .activation = static_cast<activation>(how[1].toInt()),
                    .size = how[2].toInt(),
                    .eps = how[3].toDouble(),
                    .group = how[4].isNone() ? std::string_view() : how[4].toStringView()};
    const Tensor &grad_output = gradients[0], &output = tensors[5];

    // Only the tensors that were given have an edge.
    per_gradient<bool> wanted{true, call.weight.has_value(), call.bias.has_value(), how[5].toBool()};
    std::size_t edge = 0;
    for (bool& one : wanted) one = one && kept->needs_input_grad(edge++);

    const bool keeps_graph = at::GradMode::is_enabled();
    TORCH_CHECK(!keeps_graph || call.group.empty(),
                "weft.torch.SyncBatchNorm has no double backward, which create_graph=True asks for");
    const bool is_foreign = is_wrapper(grad_output) && !is_wrapper(call.input) && call.group.empty();
    per_gradient<Tensor> found;
    if (keeps_graph || is_foreign || is_transformed(grad_output)) {
      found = gradients_in_aten(call, output, grad_output, wanted);
    } else {
      const at::AutoDispatchBelowADInplaceOrView below;
      std::tie(found[0], found[1], found[2], found[3]) =
          dispatch_backward(call, grad_output, if_defined(output), if_defined(tensors[6]), wanted);
      if (wanted[3] && !output.defined()) found[3] = grad_output;
    }
    return {std::move(found[0]), std::move(found[1]), std::move(found[2]), std::move(found[3]), {}, {}, {}};
  }
};

inline forward_results forward_in_aten(const norm& call, at::MemoryFormat /*layout*/, bool /*saves*/) {
  return {decomposed(call), Tensor()};
}

inline forward_results record_forward(const norm& call, at::MemoryFormat layout, bool saves) {
  if (is_transforming() || call.has_tensor(is_transformed)) return forward_in_aten(call, layout, saves);
  if (!at::GradMode::is_enabled() || !call.has_tensor([](const Tensor& one) { return one.requires_grad(); })) {
    const at::AutoDispatchBelowADInplaceOrView below;
    return dispatch_forward(call, layout, saves);
  }
  forward_results results;
  auto& [output, saved] = results;
  output = norm_gradient::apply(call.input, call.weight, call.bias, call.residual, &call, layout, &saved);
  return results;
}

}  // namespace weft::python
