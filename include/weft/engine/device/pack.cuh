// A vector of elements held in registers, and its loads and stores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <weft/engine/core/convert.hpp>
#include <weft/engine/device/global_memory.cuh>
#include <weft/engine/plan/tuning.hpp>

namespace weft::detail {

template <class T, int Width>
inline constexpr std::size_t pack_alignment = Width == 1 ? alignof(T) : tuning::vector_alignment(Width * sizeof(T));

/// `Width` elements as raw words. Small elements share a register until they are used, so that nothing waits for a
/// load early, and T needs no constructor.
template <class T, int Width = 1>
struct alignas(pack_alignment<T, Width>) pack {
  using word = std::conditional_t<pack_alignment<T, Width> >= 4, std::uint32_t,
                                  std::conditional_t<pack_alignment<T, Width> == 2, std::uint16_t, std::uint8_t>>;
  word words[Width * sizeof(T) / sizeof(word)];

  __device__ static pack of(const T& element) { return bits_as<pack>(element); }

  [[nodiscard]] __device__ T get([[maybe_unused]] int j = 0) const {
    if constexpr (Width == 1) {
      return bits_as<T>(*this);
    } else if constexpr (straddles_words) {
      pack<T> element;
      memcpy(&element, reinterpret_cast<const unsigned char*>(words) + j * sizeof(T), sizeof(T));
      return element.get();
    } else if constexpr (sizeof(T) < sizeof(word)) {
      return __builtin_bit_cast(T, static_cast<small>(words[j / per_word] >> (j % per_word * element_bits)));
    } else {
      large element;
#pragma unroll
      for (int w = 0; w < per_element; ++w) element.words[w] = words[j * per_element + w];
      return bits_as<T>(element);
    }
  }

  /// Elements must be set in order.
  __device__ void set([[maybe_unused]] int j, const T& element) {
    if constexpr (Width == 1) {
      *this = of(element);
    } else if constexpr (straddles_words) {
      memcpy(reinterpret_cast<unsigned char*>(words) + j * sizeof(T), &element, sizeof(T));
    } else if constexpr (sizeof(T) < sizeof(word)) {
      const std::uint32_t bits = std::uint32_t{__builtin_bit_cast(small, element)} << (j % per_word * element_bits);
      words[j / per_word] = static_cast<word>(j % per_word == 0 ? bits : words[j / per_word] | bits);
    } else {
      const auto bits = bits_as<large>(element);
#pragma unroll
      for (int w = 0; w < per_element; ++w) words[j * per_element + w] = bits.words[w];
    }
  }

 private:
  static constexpr bool straddles_words = sizeof(T) % sizeof(word) != 0 && sizeof(word) % sizeof(T) != 0;
  static constexpr int element_bits = 8 * sizeof(T);
  static constexpr int per_word = sizeof(T) < sizeof(word) ? sizeof(word) / sizeof(T) : 1;
  static constexpr int per_element = sizeof(T) < sizeof(word) ? 1 : sizeof(T) / sizeof(word);
  using small = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>;
  struct large {
    word words[per_element];
  };
};

/// The even or the odd elements.
template <int Width, class T>
__device__ __forceinline__ pack<T, Width> half_of(const pack<T, 2 * Width>& both, bool odd) {
  pack<T, Width> result, others;
#pragma unroll
  for (int j = 0; j < Width; ++j) result.set(j, both.get(2 * j)), others.set(j, both.get(2 * j + 1));
#pragma unroll
  for (std::size_t w = 0; w < std::extent_v<decltype(result.words)>; ++w) {
    const auto other = others.words[w];  // A choice between two addresses would put both in local memory.
    if (odd) result.words[w] = other;
  }
  return result;
}

template <class T, int Width>
__device__ __forceinline__ pack<T, 2 * Width> interleaved(const pack<T, Width>& even, const pack<T, Width>& odd) {
  pack<T, 2 * Width> result;
#pragma unroll
  for (int j = 0; j < Width; ++j) result.set(2 * j, even.get(j)), result.set(2 * j + 1, odd.get(j));
  return result;
}

/// The bytes of each access that moves a pack.
template <class Pack>
inline constexpr std::size_t access_bytes = alignof(Pack) < tuning::vector_bytes ? alignof(Pack) : tuning::vector_bytes;

template <class Pack>
__device__ __forceinline__ Pack load(std::uint64_t address) {
  Pack value;
#pragma unroll
  for (std::size_t at = 0; at < sizeof(Pack); at += access_bytes<Pack>) {
    load_global<access_bytes<Pack>>(&value.words[at / sizeof(typename Pack::word)], address + at);
  }
  return value;
}

template <class Pack>
__device__ __forceinline__ void store(std::uint64_t address, const Pack& value) {
#pragma unroll
  for (std::size_t at = 0; at < sizeof(Pack); at += access_bytes<Pack>) {
    store_global<access_bytes<Pack>>(address + at, &value.words[at / sizeof(typename Pack::word)]);
  }
}

/// The same two with a policy for the L2, which only the widest access takes.
template <class Pack>
__device__ __forceinline__ Pack load(std::uint64_t address, [[maybe_unused]] std::uint64_t policy) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Pack) == tuning::vector_bytes && alignof(Pack) == tuning::vector_bytes) {
    Pack value;
    asm volatile("ld.global.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(value.words[0]), "=r"(value.words[1]), "=r"(value.words[2]), "=r"(value.words[3])
                 : "l"(address), "l"(policy));
    return value;
  } else
#endif
  {
    return load<Pack>(address);
  }
}

template <class Pack>
__device__ __forceinline__ void store(std::uint64_t address, const Pack& value, [[maybe_unused]] std::uint64_t policy) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Pack) == tuning::vector_bytes && alignof(Pack) == tuning::vector_bytes) {
    asm volatile("st.global.L2::cache_hint.v4.u32 [%0], {%1, %2, %3, %4}, %5;" ::"l"(address), "r"(value.words[0]),
                 "r"(value.words[1]), "r"(value.words[2]), "r"(value.words[3]), "l"(policy));
  } else
#endif
  {
    store(address, value);
  }
}

}  // namespace weft::detail
