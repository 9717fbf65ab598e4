// How a thread reads each input along the loop of a walk over a box.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/engine/normalize/box_copies.cuh>

namespace weft::detail {

/// Whether a box has a copy of this input in shared memory. Any other is computed.
template <class Source>
concept is_boxed = has_elements<Source> || is_converted<Source>;

/// An input in one box, along one walk. If it `Holds`, an input in memory other than a view is the same along the loop.
template <class Input, bool Holds>
class box_reader {
  using source_type = typename Input::source_type;
  using address = std::conditional_t<is_boxed<source_type>, unsigned, std::uint64_t>;
  static constexpr bool is_held = is_steady<source_type> || (Holds && is_boxed<source_type> && Input::view_bytes == 0);

 public:
  using value = typename Input::value;

  __device__ __forceinline__ box_reader(const Input& input, const box_operand& operand, int walk,
                                        const box_place& place, unsigned base)
      : source_(input.source), strides_(operand.walks[walk]) {
    const std::uint64_t origin = operand.at(place);
    start_ = static_cast<address>(is_boxed<source_type> ? base + operand.shared_origin(origin) : origin);
  }

  /// For an item that has steps.
  __device__ __forceinline__ void enter(const box_item& item, unsigned pieces) {
    at_ = start_ + static_cast<address>(item.start.times_wide(strides_));
    step_ = address{pieces} * strides_.third;
    if constexpr (is_held) held_ = pack<value>::of(read());
  }

  __device__ __forceinline__ value next() {
    if constexpr (is_held) {
      return held_.get();
    } else {
      const value result = read();
      at_ += step_;
      return result;
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ value read() const {
    if constexpr (is_streamed<source_type>) {
      return widen(load_shared<pack<typename source_type::element>>(at_).get());
    } else if constexpr (is_boxed<source_type>) {
      return load_shared<pack<value>>(at_).get();
    } else {
      return source_.at(at_);
    }
  }

  const source_type& source_;
  const box_point& strides_;
  address start_, at_ = 0, step_ = 0;
  pack<value> held_{};
};

/// A value in shared memory, in a place that wide accesses can take.
template <class T>
struct box_cell {
  static constexpr unsigned bytes = place_bytes(sizeof(T));
  using words = pack<std::uint32_t, bytes / 4>;

  __device__ __forceinline__ static void put(unsigned address, const pack<T>& value) {
    words all{};
    memcpy(&all, &value, sizeof(T));
    store_shared(address, all);
  }
  __device__ __forceinline__ static pack<T> get(unsigned address) {
    const auto all = load_shared<words>(address);
    pack<T> value;
    memcpy(&value, &all, sizeof(T));
    return value;
  }
};

/// The coefficients, as one more reader.
template <class Coefficients>
class box_coefficients {
  using cell = box_cell<Coefficients>;

 public:
  using value = Coefficients;

  __device__ __forceinline__ box_coefficients(const boxes_plan& plan, unsigned base)
      : strides_(plan.group_strides), start_(base + plan.coefficients_offset) {}

  __device__ __forceinline__ void enter(const box_item& item, unsigned pieces) {
    at_ = start_ + item.start.times(strides_) * cell::bytes;
    step_ = pieces * strides_.third * cell::bytes;
  }
  __device__ __forceinline__ value next() {
    const auto result = cell::get(at_);
    at_ += step_;
    return result.get();
  }

 private:
  const box_point& strides_;
  unsigned start_, at_ = 0, step_ = 0;
};

/// The next `Count` values of a reader. They are all read before one is used.
template <class Reader, int Count>
struct next_values {
  pack<typename Reader::value> values[Count];

  __device__ __forceinline__ explicit next_values(Reader& reader) {
#pragma unroll
    for (int k = 0; k < Count; ++k) values[k] = pack<typename Reader::value>::of(reader.next());
  }
};

/// Calls `take(values...)` for each of the next steps.
template <int Together, class Take, class... Readers>
__device__ __forceinline__ void for_steps(int steps, const Take& take, Readers&... readers) {
  if constexpr (Together > 1) {
    const auto take_all = [&](const next_values<Readers, Together>&... each) {
#pragma unroll
      for (int k = 0; k < Together; ++k) take(each.values[k].get()...);
    };
#pragma unroll 1
    for (; steps >= Together; steps -= Together) take_all(next_values<Readers, Together>(readers)...);
  }
#pragma unroll 1
  for (; steps > 0; --steps) take(readers.next()...);
}

}  // namespace weft::detail
