// The bits of one vector, in a register. Their first place is a multiple of the width, and the others follow it.
#pragma once

#include <cstdint>
#include <weft/engine/core/bits.hpp>
#include <weft/engine/device/pack.cuh>

namespace weft::detail {

/// They are as they were loaded, so that a thread need not wait for memory until it asks for one.
template <int Width>
class loaded_bits {
  static_assert(Width <= 8);

 public:
  __device__ __forceinline__ void load_from(const bit_array& array, std::uint64_t place) {
    asm volatile("ld.global.u8 %0, [%1];" : "=r"(byte_) : "l"(array.data + place / 8));
    shift_ = static_cast<unsigned>(place) % 8;
  }
  __device__ __forceinline__ void set(unsigned bits) { byte_ = bits, shift_ = 0; }
  [[nodiscard]] __device__ __forceinline__ bool get(int j) const {
    return ((Width == 8 ? byte_ : byte_ >> shift_) & (1U << j)) != 0;
  }

 private:
  unsigned byte_ = 0;
  unsigned shift_ = 0;
};

/// Where a functor puts one bit of a vector.
struct bit_in_register {
  unsigned* bits;
  int j;

  __device__ __forceinline__ void put(bool bit) const {
    if (j == 0) *bits = 0;
    if (bit) *bits |= 1U << j;
  }
};

/// Adjacent threads that happen to have the parts of one byte store it together. What is left takes atomics.
template <int Width>
__device__ __forceinline__ void store_bits(const bit_array& array, std::uint64_t place, unsigned bits) {
  static_assert(Width <= 8);
  if constexpr (Width < 8) {
    constexpr unsigned parts = 8 / Width;
    const unsigned present = __activemask();
    const unsigned lane = threadIdx.x % tuning::warp;
    const unsigned group = ((1U << parts) - 1) << (lane & -parts);
    const bool whole = (__match_any_sync(present, place / 8) & group) == group;
    unsigned byte = bits << place % 8;
#pragma unroll
    for (int distance = 1; distance < int{parts}; distance *= 2) byte |= __shfl_xor_sync(present, byte, distance);
    if (!whole) return array.put_some(place, (1U << Width) - 1, bits);
    if (lane % parts != 0) return;
    bits = byte;
  }
  asm volatile("st.global.u8 [%0], %1;" ::"l"(array.data + place / 8), "r"(bits));
}

}  // namespace weft::detail
