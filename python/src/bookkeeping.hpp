// What PyTorch's batch norm keeps besides its result, each in one launch. ATen's operators would take the host longer.
#pragma once

#include <cstdint>
#include <weft/batch_norm.hpp>

namespace weft::python {

/// Writes `save_mean` and `save_invstd`, which are fp32 or fp64, from `running_mean`, `running_var` and `eps`. ATen's
/// batch norm returns them in eval too.
void save_running(const gpu& on, const batch_norm_train_args& args);
void save_running(const host& on, const batch_norm_train_args& args);

/// Adds 1.
void count_batch(const gpu& on, const view<std::int64_t>& batches);
void count_batch(const host& on, const view<std::int64_t>& batches);

}  // namespace weft::python
