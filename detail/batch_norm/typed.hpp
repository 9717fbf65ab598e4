// Batch norm for one element type and executor, on checked arguments. Each dtype is compiled in a file of its own.
#pragma once

#include <cstddef>

#include "checks.hpp"

namespace weft::detail {

enum class purpose : bool { measure, run };

/// Each returns the scratch bytes that it uses. To `measure`, it touches no memory.
template <class T, class On>
struct typed_batch_norm {
  static std::size_t call(const On& on, const batch_norm_train_args& args, const channel_geometry& geometry,
                          purpose goal);
  static std::size_t call(const On& on, const batch_norm_eval_args& args, const channel_geometry& geometry,
                          purpose goal);
  static std::size_t call(const On& on, const batch_norm_backward_args& args, const channel_geometry& geometry,
                          purpose goal);
};

}  // namespace weft::detail
