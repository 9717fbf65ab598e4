// Warps usually keep pace, which hides a missing barrier. These hold random warps up.
#pragma once

#include <cstdint>
#include <weft/config.hpp>

namespace testing {

static __device__ __noinline__ void dawdle_on_gpu(unsigned one_in) {
  const auto now = static_cast<unsigned>(clock64());
  if (((now + threadIdx.x / 32) * 2'654'435'761U >> 16) % one_in == 0) __nanosleep(20'000);
}

WEFT_HOST_DEVICE inline float after_a_while(float value, [[maybe_unused]] unsigned one_in) {
#ifdef __CUDA_ARCH__
  dawdle_on_gpu(one_in);
#endif
  return value;
}

struct slow_sum {
  WEFT_HOST_DEVICE static float identity() { return 0; }
  WEFT_HOST_DEVICE static float step(float total, float x) { return total + after_a_while(x, 256); }
  WEFT_HOST_DEVICE static float merge(float a, float b) { return after_a_while(a + b, 16); }
  WEFT_HOST_DEVICE static float finish(float total, std::int64_t /*count*/) { return after_a_while(total, 2); }
};

}  // namespace testing
