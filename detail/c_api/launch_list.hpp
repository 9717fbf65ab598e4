// An op's launches, planned once and replayed on any stream with any scratch memory.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "../cuda/recorder.hpp"

namespace weft::detail {

class launch_list {
 public:
  /// Records what `enqueue` launches, given `scratch_bytes` through `with_scratch`. It may call it more than once, and
  /// nothing runs.
  launch_list(const gpu& on, std::size_t scratch_bytes, const std::function<void(const gpu&)>& enqueue);

  /// `scratch` has those bytes, at any alignment. It allocates nothing, and many threads may call it at once.
  void replay(const gpu& on, const char* op, void* scratch) const;

 private:
  std::size_t scratch_bytes_;
  /// Variant k is what the op does if the GPU holds its first k launches of blocks that run together, and no more.
  /// So the last is the usual one, and each agrees with it up to the launch that is refused.
  std::vector<std::vector<recorded_launch>> variants_;
};

}  // namespace weft::detail
