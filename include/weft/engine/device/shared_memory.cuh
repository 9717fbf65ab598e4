// Dynamic shared memory, by 32-bit addresses.
//
// The accesses are assembly so that they keep their width, and so that the memory's base is found once and not at each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/device/pack.cuh>

namespace weft::detail {

/// Enough for any state.
inline constexpr int shared_alignment = 256;

__device__ __forceinline__ unsigned char* shared_memory() {
  extern __shared__ __align__(shared_alignment) unsigned char dynamic_shared[];
  return dynamic_shared;
}

__device__ __forceinline__ unsigned shared_base() {
  auto base = static_cast<unsigned>(__cvta_generic_to_shared(shared_memory()));
  asm volatile("" : "+r"(base));
  return base;
}

template <std::size_t Bytes, class Word>
__device__ __forceinline__ void load_shared_words(Word* words, unsigned address) {
  if constexpr (Bytes == 16) {
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address));
  } else if constexpr (Bytes == 8) {
    asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "r"(address));
  } else {
    std::uint32_t word = 0;
    if constexpr (Bytes == 4) asm volatile("ld.shared.u32 %0, [%1];" : "=r"(word) : "r"(address));
    if constexpr (Bytes == 2) asm volatile("ld.shared.u16 %0, [%1];" : "=r"(word) : "r"(address));
    if constexpr (Bytes == 1) asm volatile("ld.shared.u8 %0, [%1];" : "=r"(word) : "r"(address));
    words[0] = static_cast<Word>(word);
  }
}

template <std::size_t Bytes, class Word>
__device__ __forceinline__ void store_shared_words(unsigned address, const Word* words) {
  if constexpr (Bytes == 16) {
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]),
                 "r"(words[3]));
  } else if constexpr (Bytes == 8) {
    asm volatile("st.shared.v2.u32 [%0], {%1, %2};" ::"r"(address), "r"(words[0]), "r"(words[1]));
  } else {
    const std::uint32_t word = words[0];
    if constexpr (Bytes == 4) asm volatile("st.shared.u32 [%0], %1;" ::"r"(address), "r"(word));
    if constexpr (Bytes == 2) asm volatile("st.shared.u16 [%0], %1;" ::"r"(address), "r"(word));
    if constexpr (Bytes == 1) asm volatile("st.shared.u8 [%0], %1;" ::"r"(address), "r"(word));
  }
}

template <class Pack>
__device__ __forceinline__ Pack load_shared(unsigned address) {
  Pack value;
#pragma unroll
  for (unsigned at = 0; at < sizeof(Pack); at += access_bytes<Pack>) {
    load_shared_words<access_bytes<Pack>>(&value.words[at / sizeof(typename Pack::word)], address + at);
  }
  return value;
}

template <class Pack>
__device__ __forceinline__ void store_shared(unsigned address, const Pack& value) {
#pragma unroll
  for (unsigned at = 0; at < sizeof(Pack); at += access_bytes<Pack>) {
    store_shared_words<access_bytes<Pack>>(address + at, &value.words[at / sizeof(typename Pack::word)]);
  }
}

/// A *ring* is a thread's own part of shared memory. Each of its rows has one vector for every thread of the warp.
inline constexpr unsigned ring_row_bytes = tuning::warp * tuning::vector_bytes;

/// Where a thread's first row is.
__device__ __forceinline__ unsigned ring_of(unsigned warp_bytes, unsigned base, unsigned thread) {
  return base + thread / tuning::warp * warp_bytes + thread % tuning::warp * tuning::vector_bytes;
}

using chunk = pack<std::uint8_t, tuning::vector_bytes>;

/// Starts to copy an aligned chunk from global memory. It may be read after `await_copies` and a barrier.
__device__ __forceinline__ void start_copy(unsigned to, std::uint64_t from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
#else
  store_shared(to, load<chunk>(from));
#endif
}

/// The same for a chunk of which only the first `bytes` may be read. If there are any, the others are spoilt.
__device__ __forceinline__ void start_partial_copy(unsigned to, std::uint64_t from, int bytes) {
#if __CUDA_ARCH__ >= 800
  asm volatile("{.reg .pred p; setp.gt.s32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16, %2;}" ::"r"(to),
               "l"(from), "r"(bytes));
#else
  if (bytes == tuning::vector_bytes) return start_copy(to, from);
  for (unsigned i = 0; static_cast<int>(i) < bytes; ++i) store_shared(to + i, load<pack<std::uint8_t>>(from + i));
#endif
}

/// The same for a pack of 4, 8 or 16 bytes, with a policy for the L2. The condition is a predicate, since a branch
/// around each copy would double its cost.
template <class Pack>
__device__ __forceinline__ void start_copy_if(bool wanted, unsigned to, std::uint64_t from,
                                              [[maybe_unused]] std::uint64_t policy) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Pack) < tuning::vector_bytes) {
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %0, 0; @p cp.async.ca.shared.global [%1], [%2], %3;}" ::"r"(int{wanted}),
        "r"(to), "l"(from), "n"(sizeof(Pack)));
  } else {
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %0, 0; @p cp.async.cg.shared.global.L2::cache_hint [%1], [%2], 16, %3;}" ::"r"(
            int{wanted}),
        "r"(to), "l"(from), "l"(policy));
  }
#else
  if (wanted) store_shared(to, load<Pack>(from));
#endif
}

/// The same for one element, into the aligned word or words at `to`. A smaller one keeps its place within its word.
template <class T>
__device__ __forceinline__ void start_element_copy(unsigned to, std::uint64_t from) {
  const unsigned within = sizeof(T) < 4 ? static_cast<unsigned>(from) % 4 : 0;
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to),
               "l"(sizeof(T) < 4 ? from & ~std::uint64_t{3} : from), "n"(sizeof(T) < 4 ? 4 : sizeof(T)),
               "r"(within + static_cast<unsigned>(sizeof(T))));
#else
  store_shared(to + within, load<pack<T>>(from));
#endif
}

__device__ __forceinline__ void prefetch_if(bool wanted, std::uint64_t address) {
  asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p prefetch.global.L2 [%1];}" ::"r"(int{wanted}), "l"(address));
}

/// Closes a set of copies.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

/// Waits until at most `Sets` sets of copies are under way.
template <int Sets>
__device__ __forceinline__ void await_all_but() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Sets) : "memory");
#endif
}

/// The same for a number below `tuning::max_stages` that only the plan knows.
__device__ __forceinline__ void await_all_but(int sets) {
  static_assert(tuning::max_stages == 4);
  if (sets == 0) await_all_but<0>();
  if (sets == 1) await_all_but<1>();
  if (sets == 2) await_all_but<2>();
  await_all_but<3>();
}

__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace weft::detail
