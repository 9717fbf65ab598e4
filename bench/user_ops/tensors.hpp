// The pool from which a case's tensors are cut, one after another.
#pragma once

#include <cstddef>
#include <span>

namespace user_ops {

/// Frees every tensor and restarts the seeds, so that a case's inputs do not depend on the cases before it.
void reset_pool(std::span<std::byte> memory);

std::size_t used_pool_bytes();

}  // namespace user_ops
