// The pair of C calls for an op. A first call only says how its parameters make up the C++ op's arguments.
#pragma once

#include <weft/weft.h>

#include "../norms/entries.hpp"
#include "../ops/ops.hpp"
#include "executor.hpp"
#include "status.hpp"

namespace weft::detail {

/// `make()` returns a function from the tensors to the op's arguments, which the executor keeps.
template <class Make>
weft_status plan_made(const char* op, std::initializer_list<tensor_parameter> tensors, const Make& make,
                      size_t* workspace_size, weft_executor** executor) {
  if (workspace_size != nullptr) *workspace_size = 0;
  if (executor != nullptr) *executor = nullptr;
  return status_of([&] {
    require_pointer(op, "workspace_size", workspace_size);
    require_pointer(op, "executor", executor);
    const auto call = [arguments = make()](const auto& on, const tensor_list& views, purpose aim) {
      return perform(on, arguments(views), aim);
    };
    *executor = new weft_executor(op, tensor_list(op, tensors), {call, call});
    *workspace_size = (*executor)->workspace_bytes();
  });
}

template <class Arguments>
weft_status plan(const char* op, std::initializer_list<tensor_parameter> tensors, const Arguments& arguments,
                 size_t* workspace_size, weft_executor** executor) {
  return plan_made(op, tensors, [&] { return arguments; }, workspace_size, executor);
}

}  // namespace weft::detail

#define WEFT_DETAIL_SECOND_CALL(op)                                                                            \
  weft_status weft_##op(void* workspace, size_t workspace_size, const weft_executor* executor, void* stream) { \
    return status_of(                                                                                          \
        [&] { require_pointer(#op, "executor", executor)->run(#op, workspace, workspace_size, stream); });     \
  }
