// A thread's loads and stores: vectors held in registers, and a reader for each kind of input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <weft/engine/convert.hpp>
#include <weft/engine/erase.hpp>
#include <weft/engine/global_memory.cuh>
#include <weft/engine/indexing.hpp>
#include <weft/engine/tuning.hpp>

namespace weft::detail {

template <class T, int Width>
inline constexpr std::size_t pack_alignment =
    Width == 1 ? alignof(T) : (Width * sizeof(T) < tuning::vector_bytes ? Width * sizeof(T) : tuning::vector_bytes);

/// `Width` elements as raw words. Small elements share a register until they are used, so that nothing waits for a
/// load early, and T needs no constructor.
template <class T, int Width = 1>
struct alignas(pack_alignment<T, Width>) pack {
  using word = std::conditional_t<pack_alignment<T, Width> >= 4, std::uint32_t,
                                  std::conditional_t<pack_alignment<T, Width> == 2, std::uint16_t, std::uint8_t>>;
  word words[Width * sizeof(T) / sizeof(word)];

  __device__ static pack of(const T& element) { return __builtin_bit_cast(pack, element); }

  [[nodiscard]] __device__ T get([[maybe_unused]] int j = 0) const {
    if constexpr (Width == 1) {
      return __builtin_bit_cast(T, *this);
    } else if constexpr (sizeof(T) < sizeof(word)) {
      return __builtin_bit_cast(T, static_cast<small>(words[j / per_word] >> (j % per_word * element_bits)));
    } else {
      large element;
#pragma unroll
      for (int w = 0; w < per_element; ++w) element.words[w] = words[j * per_element + w];
      return __builtin_bit_cast(T, element);
    }
  }

  /// Elements must be set in order.
  __device__ void set([[maybe_unused]] int j, const T& element) {
    if constexpr (Width == 1) {
      *this = of(element);
    } else if constexpr (sizeof(T) < sizeof(word)) {
      const std::uint32_t bits = std::uint32_t{__builtin_bit_cast(small, element)} << (j % per_word * element_bits);
      words[j / per_word] = static_cast<word>(j % per_word == 0 ? bits : words[j / per_word] | bits);
    } else {
      const auto bits = __builtin_bit_cast(large, element);
#pragma unroll
      for (int w = 0; w < per_element; ++w) words[j * per_element + w] = bits.words[w];
    }
  }

 private:
  static constexpr int element_bits = 8 * sizeof(T);
  static constexpr int per_word = sizeof(T) < sizeof(word) ? sizeof(word) / sizeof(T) : 1;
  static constexpr int per_element = sizeof(T) < sizeof(word) ? 1 : sizeof(T) / sizeof(word);
  using small = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>;
  struct large {
    word words[per_element];
  };
};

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

/// Loads the vectors of a batch. The access mode is the same in every thread, so its branches do not diverge.
template <class T, int Width, int Depth, class Path>
__device__ __forceinline__ void load_batch(const Path& path, const batch& vectors, pack<T, Width> (&packs)[Depth]) {
  const operand_plan& operand = path.operand;
  if (Width == 1 || operand.mode == access::vector) {
    std::uint64_t address = locate(path.space, operand.map, path.origin, vectors.first);
#pragma unroll
    for (int k = 0; k < Depth; ++k, address += operand.advance) {
      if (vectors.has(k)) packs[k] = load<pack<T, Width>>(address);
    }
  } else if (operand.mode == access::splat) {
    std::uint64_t address = locate(path.space, operand.map, path.origin, vectors.first);
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (k > 0 && vectors.has(k)) address += operand.advance;
      const T element = load<pack<T>>(address).get();
#pragma unroll
      for (int j = 0; j < Width; ++j) packs[k].set(j, element);
    }
  } else {
    std::uint64_t addresses[Width];
    path.elements(vectors.first, addresses);
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (k > 0 && (operand.advance == 0 || !vectors.has(k))) {
        packs[k] = packs[0];
        continue;
      }
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        packs[k].set(j, load<pack<T>>(addresses[j]).get());
        addresses[j] += operand.advance;
      }
    }
  }
}

/// Gives a thread the values of one input. For each batch the thread calls `prefetch`, and then for each vector k in
/// order `advance`, and `get` for its elements j. This primary template reads a scalar.
template <class Source, int Width, int Depth>
struct reader {
  Source source;

  __device__ void prefetch(const auto& /*path*/, const batch& /*vectors*/) {}
  __device__ void advance(const auto& /*path*/, const batch& /*vectors*/, int /*k*/) {}
  [[nodiscard]] __device__ typename Source::value get(int /*k*/, int /*j*/) const { return source.held; }
};

template <class T, int Width, int Depth>
struct reader<streamed<T>, Width, Depth> {
  pack<T, Width> packs[Depth];

  __device__ explicit reader(streamed<T> /*source*/) {}
  __device__ __forceinline__ void prefetch(const auto& path, const batch& vectors) { load_batch(path, vectors, packs); }
  __device__ void advance(const auto& /*path*/, const batch& /*vectors*/, int /*k*/) {}
  [[nodiscard]] __device__ widened<T> get(int k, int j) const { return widen(packs[k].get(j)); }
};

template <class T, int Width, int Depth>
struct reader<cached<T>, Width, Depth> {
  pack<T, Width> current[1];
  bool loaded = false;

  __device__ explicit reader(cached<T> /*source*/) {}
  __device__ void prefetch(const auto& /*path*/, const batch& /*vectors*/) {}
  __device__ __forceinline__ void advance(const auto& path, const batch& vectors, int k) {
    if (!loaded || !path.operand.repeats) load_batch(path, {vectors.first + k * vectors.pitch}, current);
    loaded = true;
  }
  [[nodiscard]] __device__ widened<T> get(int /*k*/, int j) const { return widen(current[0].get(j)); }
};

template <int Width, int Depth>
struct reader<counted, Width, Depth> {
  std::uint64_t current[Width];

  __device__ explicit reader(counted /*source*/) {}
  __device__ void prefetch(const auto& /*path*/, const batch& /*vectors*/) {}
  __device__ __forceinline__ void advance(const auto& path, const batch& vectors, int k) {
    if (k == 0) path.elements(vectors.first, current);
#pragma unroll
    for (int j = 0; j < Width; ++j) current[j] += k == 0 ? 0 : path.operand.advance;
  }
  [[nodiscard]] __device__ std::int64_t get(int /*k*/, int j) const { return static_cast<std::int64_t>(current[j]); }
};

/// A reader that knows which input it reads.
template <class Slot, int Width, int Depth>
struct slot_reader : reader<decltype(Slot::source), Width, Depth> {
  static constexpr int index = Slot::index;

  __device__ explicit slot_reader(const Slot& slot) : reader<decltype(Slot::source), Width, Depth>{slot.source} {}
};

}  // namespace weft::detail
