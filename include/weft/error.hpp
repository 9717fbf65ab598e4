// The exception that every failed weft call throws.
#pragma once

#include <stdexcept>
#include <string>

namespace weft {

/// The kind of a failure. The values are stable.
enum class error_code {
  invalid_argument = 1,    ///< an axis, position, scalar or address that the call cannot take
  missing_argument = 2,    ///< a required view is absent, or a view with elements has a null pointer
  bad_shape = 3,           ///< shapes that disagree, or a rank or size out of range
  bad_dtype = 4,           ///< an element type that the call does not take
  overlap = 5,             ///< an output shares memory with itself or another operand
  unreachable_memory = 6,  ///< memory that the executor cannot access
  scratch_too_small = 7,   ///< the caller's scratch memory is shorter than the op needs
  cuda_failure = 8,        ///< there is no usable GPU, or a CUDA call failed
};

/// `what()` names the op, the operand and the values at fault.
class __attribute__((visibility("default"))) error : public std::runtime_error {
 public:
  error(error_code code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] error_code code() const noexcept { return code_; }

 private:
  error_code code_;
};

}  // namespace weft
