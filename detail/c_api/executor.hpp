// What a first call leaves for the second. It is the one mechanism behind every op of the C API.
#pragma once

#include <functional>
#include <optional>
#include <weft/engine/core/operand.hpp>

#include "launch_list.hpp"
#include "tensors.hpp"

struct weft_executor {
 public:
  /// The C++ op, with the call's scalars bound.
  struct operation {
    template <class On>
    using on = std::function<std::size_t(const On&, const weft::detail::tensor_list&, weft::detail::purpose)>;

    on<weft::gpu> on_gpu;
    on<weft::host> on_host;
  };

  weft_executor(const char* op, weft::detail::tensor_list tensors, operation perform);

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  void set_data(std::span<void* const> data);
  /// `op` is the caller's, which must be this executor's.
  void run(const char* op, void* workspace, std::size_t workspace_size, void* stream) const;

 private:
  /// All that depends on addresses.
  struct bound_plan {
    weft::detail::tensor_list tensors;
    std::vector<weft::detail::operand> operands{};
    std::optional<weft::detail::launch_list> launches{};  ///< none on the host
  };

  [[nodiscard]] bound_plan bind(weft::detail::tensor_list tensors) const;

  const char* op_;
  operation perform_;
  std::size_t workspace_bytes_;
  bound_plan plan_;
};
