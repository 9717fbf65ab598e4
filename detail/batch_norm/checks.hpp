// Checks batch norm's arguments, apart from their memory, and lists their operands for the check on that.
#pragma once

#include <array>
#include <cstdint>
#include <weft/batch_norm.hpp>
#include <weft/engine/problem.hpp>

namespace weft::detail {

struct channel_geometry {
  const char* op;
  std::int64_t axis;
  std::int64_t channels;
  std::int64_t count;  ///< values in each channel
  dims other_axes;
};

struct checked_batch_norm {
  channel_geometry geometry;
  std::array<operand, 10> operands{};  ///< an absent argument leaves a scalar, which has no memory
};

checked_batch_norm check_arguments(const batch_norm_train_args& args);
checked_batch_norm check_arguments(const batch_norm_eval_args& args);
checked_batch_norm check_arguments(const batch_norm_backward_args& args);

}  // namespace weft::detail
