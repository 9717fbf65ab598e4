// A vector of results on its way to each output.
#pragma once

#include <cstdint>
#include <weft/engine/pack.cuh>

namespace weft::detail {

template <class Slot, int Width>
struct writer {
  std::uint64_t address;
  pack<typename Slot::element, Width> values;

  __device__ __forceinline__ explicit writer(std::uint64_t first) : address(first) {}
};

template <int Width, class... Outputs>
struct writers : writer<Outputs, Width>... {
  template <class... Addresses>
  __device__ __forceinline__ explicit writers(Addresses... addresses) : writer<Outputs, Width>(addresses)... {}

  template <class Result>
  __device__ __forceinline__ void set(int j, const Result& result) {
    (writer<Outputs, Width>::values.set(j, Outputs::from(result)), ...);
  }

  __device__ __forceinline__ void write() const {
    (store(writer<Outputs, Width>::address, writer<Outputs, Width>::values), ...);
  }

  __device__ __forceinline__ void write(std::uint64_t policy) const {
    (store(writer<Outputs, Width>::address, writer<Outputs, Width>::values, policy), ...);
  }

  __device__ __forceinline__ void advance(const auto* outputs) {
    ((writer<Outputs, Width>::address += outputs[Outputs::index].advance), ...);
  }
};

}  // namespace weft::detail
