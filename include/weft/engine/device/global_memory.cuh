// Loads and stores of 1 to 16 bytes at an address held in an integer.
//
// They are assembly for two reasons. Through a cast to a pointer they would be generic and not global accesses, and
// through __cvta_global_to_generic nvcc 13.0 can loop for ever while it infers address spaces.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::detail {

template <std::size_t Bytes, class Word>
__device__ __forceinline__ void load_global(Word* words, std::uint64_t address) {
  if constexpr (Bytes == 16) {
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address));
  } else if constexpr (Bytes == 8) {
    asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "l"(address));
  } else {
    std::uint32_t word = 0;
    if constexpr (Bytes == 4) asm volatile("ld.global.u32 %0, [%1];" : "=r"(word) : "l"(address));
    if constexpr (Bytes == 2) asm volatile("ld.global.u16 %0, [%1];" : "=r"(word) : "l"(address));
    if constexpr (Bytes == 1) asm volatile("ld.global.u8 %0, [%1];" : "=r"(word) : "l"(address));
    words[0] = static_cast<Word>(word);
  }
}

template <std::size_t Bytes, class Word>
__device__ __forceinline__ void store_global(std::uint64_t address, const Word* words) {
  if constexpr (Bytes == 16) {
    asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]),
                 "r"(words[3]));
  } else if constexpr (Bytes == 8) {
    asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(address), "r"(words[0]), "r"(words[1]));
  } else {
    const std::uint32_t word = words[0];
    if constexpr (Bytes == 4) asm volatile("st.global.u32 [%0], %1;" ::"l"(address), "r"(word));
    if constexpr (Bytes == 2) asm volatile("st.global.u16 [%0], %1;" ::"l"(address), "r"(word));
    if constexpr (Bytes == 1) asm volatile("st.global.u8 [%0], %1;" ::"l"(address), "r"(word));
  }
}

/// How the L2 treats the lines of an access: as usual, or as the first to leave it.
__device__ __forceinline__ std::uint64_t l2_policy([[maybe_unused]] bool evict_first) {
  std::uint64_t first = 0;
  std::uint64_t usual = 0;
#if __CUDA_ARCH__ >= 800
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(usual));
#endif
  return evict_first ? first : usual;
}

}  // namespace weft::detail
