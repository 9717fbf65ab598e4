// What a map's kernels compute.
#pragma once

#include <weft/engine/core/sources.hpp>

namespace weft::detail {

/// The functor is last, since the host's stand-in for a lambda may be larger than the lambda is on the device.
template <class F, class... Inputs>
struct map_job {
  input_list<Inputs...> inputs;
  F f;
};

}  // namespace weft::detail
