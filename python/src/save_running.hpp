// In eval, ATen's batch norm also returns the running mean and the inverse of the running deviation.
#pragma once

#include <weft/batch_norm.hpp>

namespace weft::python {

/// Writes `save_mean` and `save_invstd`, which are fp32 or fp64, from `running_mean`, `running_var` and `eps`.
void save_running(const gpu& on, const batch_norm_train_args& args);
void save_running(const host& on, const batch_norm_train_args& args);

}  // namespace weft::python
