// When a thread of the kernel for short rows reads each input. A reader goes down a row, one vector at a time.
#pragma once

#include <cstdint>
#include <weft/engine/device/reading.cuh>
#include <weft/engine/normalize/ring.cuh>

namespace weft::detail {

/// This primary template reads an input that is not a view: in whole vectors, or once if it is the same throughout the
/// row. `Known` is as for `input_vector`.
template <class Input, int Width, int ViewsBefore, class Known = void, bool View = (Input::streamed_bytes > 0)>
class row_reader {
 public:
  __device__ __forceinline__ row_reader(const Input& input, const resident_operand& operand, const short_index& row)
      : source_(input.source), operand_(operand), origin_(operand.at(row)) {}

  /// Once the row's copies are under way.
  __device__ __forceinline__ void begin() {
    if (!varies()) values_.repeat(values_.read_one(source_, origin_));
  }

  __device__ void copy(unsigned /*element*/, unsigned /*in_ring*/, std::uint64_t /*policy*/) const {}
  __device__ __forceinline__ void fetch([[maybe_unused]] unsigned element, unsigned /*in_ring*/) {
    if constexpr (may_vary) {
      if (varies())
        values_.load_whole(source_, origin_ + std::uint64_t{element} * static_cast<unsigned>(operand_.step));
    }
  }
  __device__ __forceinline__ void unpack() {
    if constexpr (may_vary) {
      if (varies()) values_.unpack(source_);
    }
  }
  [[nodiscard]] __device__ typename Input::value get(int j) const { return values_.get(may_vary ? j : 0); }

 private:
  using source_type = typename Input::source_type;
  static constexpr bool may_vary = input_vector<source_type, Width>::loads_whole && !is_steady<source_type>;

  [[nodiscard]] __device__ bool varies() const { return may_vary && operand_.mode == access::vector; }

  const source_type& source_;
  const resident_operand& operand_;
  std::uint64_t origin_;
  input_vector<source_type, may_vary ? Width : 1, Known> values_;
};

/// A view waits in shared memory behind `ViewsBefore` others. If that is negative it comes straight from memory.
template <class Input, int Width, int ViewsBefore, class Known>
class row_reader<Input, Width, ViewsBefore, Known, true> {
 public:
  __device__ __forceinline__ row_reader(const Input& /*input*/, const resident_operand& operand, const short_index& row)
      : origin_(operand.at(row)) {}

  __device__ void begin() {}
  __device__ __forceinline__ void copy(unsigned element, unsigned in_ring, std::uint64_t policy) const {
    if constexpr (ViewsBefore < 0) {
      prefetch_if(true, address_of(element));
    } else {
      start_copy_if<typename vector::whole>(true, in_ring + ViewsBefore * ring_row_bytes, address_of(element), policy);
    }
  }
  __device__ __forceinline__ void fetch([[maybe_unused]] unsigned element, [[maybe_unused]] unsigned in_ring) {
    if constexpr (ViewsBefore < 0) {
      values_.load_whole({}, address_of(element));
    } else {
      values_.take_whole(load_shared<typename vector::whole>(in_ring + ViewsBefore * ring_row_bytes));
    }
  }
  __device__ void unpack() {}
  [[nodiscard]] __device__ typename Input::value get(int j) const { return values_.get(j); }

 private:
  using vector = input_vector<typename Input::source_type, Width>;

  [[nodiscard]] __device__ std::uint64_t address_of(unsigned element) const {
    return origin_ + element * std::uint64_t{Input::element_bytes};
  }

  std::uint64_t origin_;
  vector values_;
};

/// Whether a source's vectors, if any, can be read as `type`.
template <class Source>
__device__ __forceinline__ bool reads_as([[maybe_unused]] dtype type, [[maybe_unused]] const Source& source) {
  if constexpr (is_converted<Source>) {
    return source.type == type || !source.present;
  } else {
    return true;
  }
}

}  // namespace weft::detail
