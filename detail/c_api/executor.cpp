#include "executor.hpp"

#include <cstring>

#include "../checks/memory_checks.hpp"
#include "../cuda/runtime.hpp"
#include "status.hpp"

using namespace weft;
using namespace weft::detail;

namespace {

gpu on_device(const char* op, int device, cudaStream_t stream) {
  if (const int current = current_device(op); current != device) {
    fail(error_code::invalid_argument, op, "the tensors are on GPU ", device, ", but the current one is ", current);
  }
  return gpu{stream};
}

/// Planning launches nothing, but may ask a stream whether it captures. Asking the legacy one can fail.
gpu planner_for(const char* op, const tensor_list& tensors) {
  return on_device(op, tensors.device(), cudaStreamPerThread);
}

}  // namespace

weft_executor::weft_executor(const char* op, tensor_list tensors, operation perform)
    : op_(op),
      perform_(std::move(perform)),
      workspace_bytes_(
          tensors.device() == WEFT_HOST ? 0 : perform_.on_gpu(planner_for(op, tensors), tensors, purpose::measure)),
      plan_(bind(std::move(tensors))) {}

weft_executor::bound_plan weft_executor::bind(tensor_list tensors) const {
  bound_plan plan{std::move(tensors)};
  if (plan.tensors.device() == WEFT_HOST) {
    perform_.on_host(host{}, plan.tensors, purpose::check);
  } else {
    plan.launches.emplace(planner_for(op_, plan.tensors), workspace_bytes_,
                          [&](const gpu& on) { perform_.on_gpu(on, plan.tensors, purpose::run); });
    plan.operands = plan.tensors.operands();
  }
  return plan;
}

void weft_executor::set_data(std::span<void* const> data) { plan_ = bind(plan_.tensors.with_data(op_, data)); }

void weft_executor::run(const char* op, void* workspace, std::size_t workspace_size, void* stream) const {
  if (std::strcmp(op, op_) != 0) fail(error_code::invalid_argument, op, "the executor was planned for ", op_);
  if (!plan_.launches) {
    perform_.on_host(host{}, plan_.tensors, purpose::run);
    return;
  }
  if (workspace_size < workspace_bytes_) {
    fail(error_code::scratch_too_small, op, "workspace has ", workspace_size, " bytes, but this executor needs ",
         workspace_bytes_);
  }
  const gpu on = on_device(op, plan_.tensors.device(), static_cast<cudaStream_t>(stream));
  if (workspace_bytes_ > 0)
    check_scratch(on.with_scratch(workspace, workspace_bytes_), op, "workspace", plan_.operands);
  plan_.launches->replay(on, op, workspace);
}

weft_status weft_executor_set_data(weft_executor* executor, void* const* data, size_t count) {
  const char* const op = "executor_set_data";
  return status_of(
      [&] { require_pointer(op, "executor", executor)->set_data({require_pointer(op, "data", data), count}); });
}

void weft_executor_destroy(weft_executor* executor) { delete executor; }
