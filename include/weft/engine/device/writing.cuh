// How a thread holds a vector of any output. Every kernel that stores elements from registers does it through this.
#pragma once

#include <cstdint>
#include <weft/engine/device/pack.cuh>
#include <weft/engine/plan/indexing.hpp>

namespace weft::detail {

template <class T, int Width>
struct output_vector {
  std::uint64_t address;
  pack<T, Width> elements;

  __device__ __forceinline__ explicit output_vector(std::uint64_t first) : address(first) {}

  __device__ __forceinline__ void write() const { store(address, elements); }
  __device__ __forceinline__ void write(std::uint64_t policy) const { store(address, elements, policy); }

  /// Where the address is not aligned for the whole vector.
  __device__ __forceinline__ void write_each() const {
#pragma unroll
    for (int j = 0; j < Width; ++j) store(address + j * sizeof(T), pack<T>::of(elements.get(j)));
  }
};

template <class Output, int Width>
struct numbered_vector : output_vector<typename Output::element, Width> {
  using output_vector<typename Output::element, Width>::output_vector;
};

/// One for each output of an op.
template <int Width, class... Outputs>
struct output_vectors : numbered_vector<Outputs, Width>... {
  template <class... Addresses>
  __device__ __forceinline__ explicit output_vectors(Addresses... addresses)
      : numbered_vector<Outputs, Width>(addresses)... {}

  /// Takes the functor's result for element j. They must come in order.
  template <class Result>
  __device__ __forceinline__ void set(int j, const Result& result) {
    (vector_of<Outputs>().elements.set(j, Outputs::from(result)), ...);
  }

  template <class... Policy>
  __device__ __forceinline__ void write(Policy... policy) {
    (write_one<Outputs>(policy...), ...);
  }

  /// Those that their plans do not leave out.
  template <bool TakesPairs>
  __device__ __forceinline__ void write_planned(const operand_plan* outputs) {
    (write_as_planned<Outputs, TakesPairs>(outputs[Outputs::index].mode), ...);
  }

  __device__ __forceinline__ void advance(const operand_plan* outputs) {
    ((vector_of<Outputs>().address += outputs[Outputs::index].advance), ...);
  }

 private:
  template <class Output>
  __device__ __forceinline__ numbered_vector<Output, Width>& vector_of() {
    return *this;
  }

  template <class Output, bool TakesPairs>
  __device__ __forceinline__ void write_as_planned([[maybe_unused]] access mode) {
    if constexpr (TakesPairs) {
      if ((write_pair<Output, Outputs>(mode) || ...)) return;
    }
    if (sizeof...(Outputs) == 1 || mode != access::none) write_one<Output>();
  }

  /// The first of two outputs that interleave stores both.
  template <class Output, class Next>
  __device__ __forceinline__ bool write_pair([[maybe_unused]] access mode) {
    using element = typename Output::element;
    if constexpr (Next::index == Output::index + 1 && sizeof(element) == sizeof(typename Next::element)) {
      const output_vector<element, Width>& own = vector_of<Output>();
      const auto next = __builtin_bit_cast(decltype(own.elements), vector_of<Next>().elements);
      if (mode == access::even) store(own.address, interleaved(own.elements, next));
      if (mode == access::odd) store(own.address - sizeof(element), interleaved(next, own.elements));
      return is_paired(mode);
    } else {
      return false;
    }
  }

  template <class Output, class... Policy>
  __device__ __forceinline__ void write_one(Policy... policy) {
    vector_of<Output>().write(policy...);
  }
};

}  // namespace weft::detail
