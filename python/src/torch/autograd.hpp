// The autograd of the forward operators.
#pragma once

#include <ATen/ops/threshold_backward.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/saved_variable.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>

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

using torch::autograd::variable_list;

/// The tensors that backward needs, the others being undefined. If the call gave a sum, that is the input.
template <class T>
struct kept_tensors : std::array<T, 8> {
  enum : std::size_t { input, weight, bias, running_mean, running_var, output, mask, statistics };
};

/// The rest of what it needs.
struct kept_settings {
  norm_kind kind;
  weft::activation activation;
  std::int64_t size;
  double eps;
  std::string group;
  double weight_offset, negative_slope;
  bool gave_sum;
};

inline variable_list norm_gradients(const kept_settings& how, const kept_tensors<Tensor>& kept,
                                    const Tensor& grad_output, const Tensor& grad_sum,
                                    const per_gradient<bool>& wanted) {
  using at_place = kept_tensors<Tensor>;
  if (!grad_output.defined()) return {grad_sum, Tensor(), Tensor(), Tensor()};
  const Tensor& output = kept[at_place::output];
  // Where none is kept, the kernels take only a shape and a layout from the input.
  const bool has_input = kept[at_place::input].defined();
  const Tensor& like_input = output.defined() ? output : grad_output;
  const norm call{.kind = how.kind,
                  .input = has_input ? kept[at_place::input] : like_input,
                  .weight = if_defined(kept[at_place::weight]),
                  .bias = if_defined(kept[at_place::bias]),
                  .running_mean = if_defined(kept[at_place::running_mean]),
                  .running_var = if_defined(kept[at_place::running_var]),
                  .activation = how.activation,
                  .size = how.size,
                  .eps = how.eps,
                  .group = how.group,
                  .weight_offset = how.weight_offset,
                  .negative_slope = how.negative_slope};
  const maybe mask = if_defined(kept[at_place::mask]);
  const auto by_kernels = [&](const Tensor& dy, const Tensor& dsum, const per_gradient<bool>& which) {
    const at::AutoDispatchBelowADInplaceOrView below;
    return dispatch_backward(call, dy, if_defined(dsum), if_defined(output), mask,
                             if_defined(kept[at_place::statistics]), which);
  };
  const bool keeps_graph = at::GradMode::is_enabled();
  TORCH_CHECK(!keeps_graph || call.group.empty(),
              "weft.torch.SyncBatchNorm has no double backward, which create_graph=True asks for");
  const bool takes_wrappers = (has_input && is_wrapper(call.input)) || !call.group.empty();
  const auto is_foreign = [&](const Tensor& one) {
    return one.defined() && (is_transformed(one) || (is_wrapper(one) && !takes_wrappers));
  };
  if (keeps_graph || is_foreign(grad_output) || is_foreign(grad_sum)) {
    if (!has_input) return scaled_gradients_in_aten(call, output, grad_output, wanted);
    // Only the kernels can read a mask. What they pass to the residual of a gradient of ones is its signs.
    const Tensor signs = mask ? std::get<3>(by_kernels(call.input.detach().new_ones_symint(call.input.sym_sizes()),
                                                       Tensor(), {false, false, false, true}))
                              : output;
    variable_list found = gradients_in_aten(call, signs, grad_output, wanted);
    if (grad_sum.defined() && wanted[0]) found[0] = found[0].add(grad_sum);
    return found;
  }
  variable_list found(wanted.size());
  std::tie(found[0], found[1], found[2], found[3]) = by_kernels(grad_output, grad_sum, wanted);
  if (wanted[3] && !output.defined() && !mask) found[3] = grad_output;
  return found;
}

/// `given` are the gradients of the output, and of the sum if there is one.
inline variable_list gradients_of(const kept_settings& how, const kept_tensors<Tensor>& kept,
                                  const variable_list& given, const per_gradient<bool>& wanted) {
  if (!how.gave_sum) return norm_gradients(how, kept, given[0], Tensor(), wanted);
  variable_list found =
      norm_gradients(how, kept, given[0], given[1], {wanted[0] || wanted[3], wanted[1], wanted[2], false});
  return {wanted[0] ? found[0] : Tensor(), found[1], found[2], wanted[3] ? found[0] : Tensor()};
}

/// Whether backward is a constant factor for each channel, where a ReLU lets it pass.
inline bool only_scales(const norm& call) {
  const auto learns = [](const maybe& vector) { return vector && vector->requires_grad(); };
  return call.kind == norm_kind::frozen_batch && !learns(call.weight) && !learns(call.bias) &&
         (call.activation == activation::none || call.activation == activation::relu);
}

/// PyTorch frees a ReLU's output before it allocates for the norm. A fused backward with a residual holds that output
/// and its scratch memory at once, which counts where memory peaks: in the first such node of a pass. It also holds one
/// more tensor if the gradient is in another layout, as pooling gives, and so cannot become the residual's.
inline bool should_free_output_first(const Tensor& grad_output, const Tensor& output) {
  if (!has_memory(grad_output) || !has_memory(output) || is_transformed(grad_output)) return false;
  thread_local std::array<std::optional<int>, 16> begun;  // Passes may nest, or take turns on a thread.
  const int pass = torch::autograd::get_current_graph_task_id();
  const bool is_first = std::exchange(begun[static_cast<std::size_t>(pass) % begun.size()], pass) != pass;
  return is_first || (is_spare(grad_output) && !grad_output.is_contiguous(output.suggest_memory_format()));
}

/// A node like those of ATen's operators. `torch::autograd::Function` would take three microseconds more for each call.
class norm_node final : public torch::autograd::Node {
 public:
  explicit norm_node(const norm& call)
      : Node(torch::autograd::collect_next_edges(call.input, call.weight, call.bias, call.residual)),
        how_{call.kind,          call.activation,     call.size,       call.eps, std::string(call.group),
             call.weight_offset, call.negative_slope, call.gives_sum()} {}

  /// Becomes the `grad_fn` of the output and of the sum.
  void record(const norm& call, const forward_results& results) {
    const auto& [output, statistics, sum_or_mask] = results;
    torch::autograd::set_history(output, getptr());
    if (how_.gave_sum) torch::autograd::set_history(sum_or_mask, getptr());
    const auto keep = [&](std::size_t place, const maybe& one) {
      if (one) kept_[place] = {*one, false};
    };
    const bool is_constant_map = call.keeps_output && only_scales(call);
    if (!is_constant_map) kept_[places::input] = {how_.gave_sum ? sum_or_mask : call.input, how_.gave_sum};
    kept_[places::statistics] = {statistics, false};
    keep(places::weight, call.weight);
    keep(places::bias, call.bias);
    if (call.kind == norm_kind::frozen_batch) {
      keep(places::running_mean, call.running_mean);
      keep(places::running_var, call.running_var);
    }
    // Without a residual, the activation's input is found again from the norm's.
    if ((!call.residual && !is_constant_map) || call.activation == activation::none) return;
    if (sum_or_mask.defined()) {
      kept_[places::mask] = {sum_or_mask, false};
    } else {
      kept_[places::output] = {output, true};
    }
  }

  [[nodiscard]] std::string name() const override { return "weft::NormBackward"; }

  void release_variables() override {
    const std::scoped_lock lock(mutex_);
    for (auto& one : kept_) one.reset_data();
  }

  // The next two are for compiled autograd, whose graph calls `gradients_of` without looking into it.

  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& key) const override {
    for (std::size_t place = 0; place < kept_.size(); ++place)
      key.collect(kept_[place], place == (how_.gave_sum ? places::input : places::output));
    key.collect(static_cast<std::int64_t>(how_.kind));
    key.collect(static_cast<std::int64_t>(how_.activation));
    key.collect(how_.size);
    key.collect(how_.eps);
    key.collect(how_.group);
    key.collect(how_.weight_offset);
    key.collect(how_.negative_slope);
    key.collect(how_.gave_sum);
  }

  variable_list apply_with_saved(const variable_list& gradients,
                                 torch::dynamo::autograd::SwapSavedVariables& stand_ins) override {
    namespace compiled = torch::dynamo::autograd;
    for (auto& one : kept_) stand_ins.before(one);
    const kept_tensors<Tensor> tensors = unpacked();
    const std::vector<c10::IValue> arguments(tensors.begin(), tensors.end());
    const auto run = [how = how_, wanted = wanted()](const variable_list& given, const std::vector<c10::IValue>& kept) {
      kept_tensors<Tensor> own;
      std::ranges::transform(kept, own.begin(),
                             [](const auto& one) { return one.isTensor() ? one.toTensor() : Tensor(); });
      return gradients_of(how, own, given, wanted);
    };
    const auto& compiler = compiled::getPyCompilerInterface();
    const std::vector<at::TypePtr> types(arguments.size(), at::OptionalType::create(at::TensorType::get()));
    const std::string bound =
        compiler->bind_function(stand_ins.get_py_compiler(), "WeftNormBackward", run, types, true, false);
    using metadata = std::vector<std::optional<torch::autograd::InputMetadata>>;
    variable_list found =
        compiler->call_function(stand_ins.get_py_compiler(), "apply_functional", bound, gradients, arguments,
                                compiled::IValuePacker<metadata>::pack(compiled::get_input_metadata(next_edges())));
    for (auto& one : kept_) stand_ins.after(one);
    return found;
  }

 private:
  using places = kept_tensors<torch::autograd::SavedVariable>;

  variable_list apply(variable_list&& gradients) override {
    const std::scoped_lock lock(mutex_);
    kept_tensors<Tensor> kept = unpacked();
    const per_gradient<bool> which = wanted();
    Tensor &dy = gradients[0], &output = kept[places::output];
    if (!which[3] || !output.defined() || !dy.defined() || !should_free_output_first(dy, output))
      return gradients_of(how_, kept, gradients, which);
    dy = at::threshold_backward(dy, std::exchange(output, Tensor()), 0);
    if (!torch::autograd::get_current_graph_task_keep_graph()) kept_[places::output].reset_data();
    kept_settings without_relu = how_;
    without_relu.activation = activation::none;
    return gradients_of(without_relu, kept, gradients, which);
  }

  [[nodiscard]] per_gradient<bool> wanted() const {
    return {task_should_compute_output(0), task_should_compute_output(1), task_should_compute_output(2),
            task_should_compute_output(3)};
  }

  kept_tensors<Tensor> unpacked() {
    kept_tensors<Tensor> tensors;
    std::ranges::transform(kept_, tensors.begin(), [self = getptr()](const auto& one) { return one.unpack(self); });
    return tensors;
  }

  kept_settings how_;
  places kept_;
};

/// PyTorch's versions differ in the pointer that owns a node.
template <class Node>
auto make_node(const norm& call) {
  if constexpr (std::is_same_v<decltype(torch::autograd::Edge::function), std::shared_ptr<torch::autograd::Node>>) {
    return std::shared_ptr<Node>(new Node(call), [](auto* node) { deleteNode(node); });
  } else {
    return c10::make_intrusive<Node>(call);
  }
}

inline forward_results forward_in_aten(const norm& call, at::MemoryFormat /*layout*/, bool /*saves*/) {
  if (!call.gives_sum()) return {decomposed(call), Tensor(), Tensor()};
  const norm rest = after_adding(call);
  return {decomposed(rest), Tensor(), rest.input};
}

/// `Run`, and a node for its results if a gradient may be asked for.
template <forward_results (*Run)(const norm&, at::MemoryFormat, bool)>
forward_results recorded(const norm& call, at::MemoryFormat layout, bool saves) {
  const bool records =
      at::GradMode::is_enabled() && call.has_tensor([](const Tensor& one) { return one.requires_grad(); });
  forward_results results = [&] {
    const at::AutoDispatchBelowADInplaceOrView below;
    return Run(call, layout, saves || records);
  }();
  if (records) make_node<norm_node>(call)->record(call, results);
  return results;
}

inline forward_results record_forward(const norm& call, at::MemoryFormat layout, bool saves) {
  if (is_transforming() || call.has_tensor(is_transformed)) return forward_in_aten(call, layout, saves);
  return recorded<dispatch_forward>(call, layout, saves);
}

}  // namespace weft::python
