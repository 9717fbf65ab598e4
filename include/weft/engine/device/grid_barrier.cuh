// A barrier across a cooperative grid, in two halves.
//
// The toolkit's is in <cooperative_groups.h>, which alone would take a quarter of the time to compile a user's file.
// This one counts in the same word, which the driver gives each cooperative launch, and leaves it as every compiled
// CUDA program expects to find it: the top bit may be either, and the others are 0.
#pragma once

#include <cstdint>

namespace weft::detail {

/// For a one-dimensional grid and block. The whole block calls each half.
class grid_barrier {
 public:
  __device__ __forceinline__ void arrive() {
    __syncthreads();
    if (threadIdx.x != 0) return;
    // The blocks' shares add up to the top bit, so that it turns over with the last of them.
    const unsigned share = blockIdx.x == 0 ? top_bit - gridDim.x + 1 : 1;
    asm volatile("atom.release.gpu.add.u32 %0, [%1], %2;" : "=r"(found_) : "l"(counter()), "r"(share) : "memory");
  }

  /// Returns once every block has arrived, and what they wrote before that can be read.
  __device__ __forceinline__ void wait() const {
    for (unsigned now = found_; threadIdx.x == 0 && ((now ^ found_) & top_bit) == 0;)
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(counter()) : "memory");
    __syncthreads();
  }

 private:
  static constexpr unsigned top_bit = 1U << 31;

  /// It is the second word at the address that two of the driver's registers hold.
  __device__ __forceinline__ static std::uint64_t counter() {
    std::uint64_t address = 0;
    asm("{.reg .b32 high, low; mov.b32 high, %%envreg1; mov.b32 low, %%envreg2; mov.b64 %0, {low, high};}"
        : "=l"(address));
    return address + sizeof(unsigned);
  }

  unsigned found_ = 0;
};

}  // namespace weft::detail
