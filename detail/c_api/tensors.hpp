// A C call's tensor descriptions, checked and kept as views.
#pragma once

#include <weft/weft.h>

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>
#include <weft/engine/core/operand.hpp>
#include <weft/view.hpp>

namespace weft::detail {

struct tensor_parameter {
  const char* name;
  const weft_tensor* description;
  const bool* mask = nullptr;
  int place_in_mask = -1;  ///< if it has none, it may be null, and the op says whether it is required
};

class tensor_list {
 public:
  tensor_list(const char* op, std::initializer_list<tensor_parameter> parameters);

  /// An absent view for a null or masked tensor.
  const any_view& operator[](std::string_view name) const;
  /// The same, also for a name that is not in the list.
  [[nodiscard]] any_view find(std::string_view name) const;
  /// WEFT_HOST, or a CUDA ordinal.
  [[nodiscard]] int device() const { return device_; }
  /// The same tensors elsewhere.
  [[nodiscard]] tensor_list with_data(const char* op, std::span<void* const> data) const;
  /// For the check on the workspace.
  [[nodiscard]] std::vector<operand> operands() const;

 private:
  struct entry {
    const char* name;
    any_view view{};
    std::int64_t offset = 0;
  };

  std::vector<entry> entries_;
  int device_ = WEFT_HOST;
};

dims checked_axes(const char* op, const std::int64_t* axes, std::size_t count);

}  // namespace weft::detail
