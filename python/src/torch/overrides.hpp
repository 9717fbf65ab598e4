// Registers the kernels of aten_kernels.hpp over ATen's own, which they keep for the calls that they refuse.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <atomic>
#include <memory>

#include "aten_kernels.hpp"

namespace weft::python {

/// How many calls of ATen's operators weft has run. Their results cannot show it.
inline std::atomic<std::int64_t> overridden_calls = 0;

struct override_entry {
  const char* name;
  const char* overload;
  std::size_t argument_count;  ///< another version of PyTorch may have more
  aten::results (*attempt)(aten::arguments);
};

inline constexpr override_entry override_entries[] = {
    {"aten::native_batch_norm", "", 8, aten::native_batch_norm},
    {"aten::_native_batch_norm_legit", "", 8, aten::native_batch_norm},
    {"aten::_native_batch_norm_legit", "no_stats", 6, aten::native_batch_norm},
    {"aten::native_batch_norm_backward", "", 10, aten::native_batch_norm_backward},
    {"aten::cudnn_batch_norm", "", 8, aten::cudnn_batch_norm},
    {"aten::cudnn_batch_norm_backward", "", 9, aten::cudnn_batch_norm_backward},
    {"aten::native_layer_norm", "", 5, aten::native_layer_norm},
    {"aten::native_layer_norm_backward", "", 8, aten::native_layer_norm_backward},
    {"aten::_fused_rms_norm", "", 4, aten::fused_rms_norm},
    {"aten::_fused_rms_norm_backward", "", 6, aten::fused_rms_norm_backward},
    {"aten::native_group_norm", "", 8, aten::native_group_norm},
    {"aten::native_group_norm_backward", "", 10, aten::native_group_norm_backward},
};

class override_kernel final : public c10::OperatorKernel {
 public:
  override_kernel(const override_entry& entry, const c10::OperatorHandle& op, c10::DispatchKey key) : entry_(entry) {
    if (op.hasComputedKernelForDispatchKey(key)) previous_.emplace(op.getComputedKernelForDispatchKey(key));
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) const {
    aten::results found = attempt(torch::jit::last(*stack, entry_.argument_count));
    if (found.empty()) {
      TORCH_CHECK_NOT_IMPLEMENTED(previous_, entry_.name, " has no kernel for this device");
      return previous_->callBoxed(op, keys, stack);
    }
    overridden_calls.fetch_add(1, std::memory_order_relaxed);
    torch::jit::drop(*stack, entry_.argument_count);
    for (Tensor& one : found) stack->emplace_back(std::move(one));
  }

 private:
  [[nodiscard]] aten::results attempt(aten::arguments given) const {
    const c10::DeviceGuard current(given[0].toTensor().device());
    try {
      return entry_.attempt(given);
    } catch (const error& failure) {
      if (is_refusal(failure)) return {};
      throw;
    }
  }

  const override_entry& entry_;
  std::optional<c10::SafeKernelFunction> previous_;
};

/// They last as long as the result.
inline std::unique_ptr<torch::Library> override_aten(c10::DispatchKey key) {
  // PyTorch warns of a kernel that replaces another, which here is the purpose.
  struct : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  } silence;
  const c10::WarningUtils::WarningHandlerGuard silenced(&silence);
  auto library = std::make_unique<torch::Library>(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
  for (const override_entry& entry : override_entries) {
    const auto op = c10::Dispatcher::singleton().findSchema({entry.name, entry.overload});
    if (!op || op->schema().arguments().size() != entry.argument_count) continue;
    library->impl(c10::toString(op->operator_name()).c_str(),
                  torch::CppFunction::makeFromBoxedFunctor(std::make_unique<override_kernel>(entry, *op, key)));
  }
  return library;
}

}  // namespace weft::python
