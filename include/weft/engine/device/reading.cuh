// How a thread holds a vector of any input. Every kernel reads through this, and decides only when.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/engine/core/sources.hpp>
#include <weft/engine/device/pack.cuh>

namespace weft::detail {

/// The registers behind an `input_vector`. This primary template is for a source that has only `at`.
template <class Source, int Width>
class vector_storage {
 public:
  using value = typename Source::value;
  using single = pack<value>;
  using bits = single;
  static constexpr bool loads_whole = false;

  __device__ __forceinline__ static bits read_bits(const Source& source, std::uint64_t address) {
    return single::of(source.at(address));
  }
  __device__ static single single_of(const Source& /*source*/, const bits& loaded) { return loaded; }
  template <class Known = void>
  __device__ void load_whole(const Source& /*source*/, std::uint64_t /*address*/) {}
  template <class Known = void>
  __device__ void unpack(const Source& /*source*/) {}
  __device__ __forceinline__ void set(int j, const single& one) { values_[j] = one; }
  [[nodiscard]] __device__ __forceinline__ value get(int j) const { return values_[j].get(); }

 private:
  single values_[Width]{};  // Left undefined, a struct here crashes nvcc 13.0.
};

/// Plain elements stay as they are in memory until they are used.
template <has_elements Source, int Width>
class vector_storage<Source, Width> {
 public:
  using single = pack<typename Source::element>;
  using bits = single;
  using whole = pack<typename Source::element, Width>;
  static constexpr bool loads_whole = true;

  __device__ __forceinline__ static bits read_bits(const Source& /*source*/, std::uint64_t address) {
    return load<single>(address);
  }
  __device__ static single single_of(const Source& /*source*/, const bits& loaded) { return loaded; }
  template <class Known = void>
  __device__ __forceinline__ void load_whole(const Source& /*source*/, std::uint64_t address) {
    elements_ = load<whole>(address);
  }
  __device__ __forceinline__ void take_whole(const whole& elements) { elements_ = elements; }
  /// Changes nothing, but the compiler does not know that.
  __device__ __forceinline__ void hide(unsigned zero) {
#pragma unroll
    for (auto& word : elements_.words) word ^= static_cast<typename whole::word>(zero);
  }
  template <class Known = void>
  __device__ void unpack(const Source& /*source*/) {}
  __device__ __forceinline__ void set(int j, const single& one) { elements_.set(j, one.get()); }
  [[nodiscard]] __device__ __forceinline__ typename Source::value get(int j) const { return widen(elements_.get(j)); }

 private:
  whole elements_;
};

/// A run-time dtype is loaded as bits, and widened once they are all there.
template <is_converted Source, int Width>
class vector_storage<Source, Width> {
 public:
  using value = typename Source::value;
  using single = pack<value>;
  using bits = typename Source::bits;
  static constexpr bool loads_whole = true;

  __device__ __forceinline__ static bits read_bits(const Source& source, std::uint64_t address) {
    return source.bits_at(address);
  }
  __device__ __forceinline__ static single single_of(const Source& source, const bits& loaded) {
    return single::of(source.value_of(loaded));
  }
  template <class Known = void>
  __device__ __forceinline__ void load_whole(const Source& source, std::uint64_t address) {
    bits_[0] = load<part>(address);
    if (type_of<Known>(source) != dtype_of<value>) return;
#pragma unroll
    for (int i = 1; i < parts; ++i) bits_[i] = load<part>(address + i * sizeof(part));
  }
  template <class Known = void>
  __device__ __forceinline__ void unpack(const Source& source) {
    if (type_of<Known>(source) == dtype::bfloat16) return unpack_as<__nv_bfloat16>();
    if (type_of<Known>(source) == dtype::float16) return unpack_as<__half>();
    unpack_as<value>();
  }
  __device__ __forceinline__ void set(int j, const single& one) { values_[j] = one; }
  [[nodiscard]] __device__ __forceinline__ value get(int j) const { return values_[j].get(); }

 private:
  /// A 16-bit dtype fills only the first part. Every dtype loads that alike, so that nothing has to be moved.
  using part = pack<std::uint16_t, Width>;
  static constexpr int parts = sizeof(value) / sizeof(std::uint16_t);

  template <class Known>
  __device__ __forceinline__ static dtype type_of([[maybe_unused]] const Source& source) {
    if constexpr (std::is_void_v<Known>) {
      return source.type;
    } else {
      return dtype_of<Known>;
    }
  }

  template <class T>
  __device__ __forceinline__ void unpack_as() {
    pack<T, Width> typed;
    memcpy(&typed, bits_, sizeof(typed));
#pragma unroll
    for (int j = 0; j < Width; ++j) values_[j] = single::of(widen(typed.get(j)));
  }

  part bits_[parts]{};
  single values_[Width]{};
};

/// The values of one input at `Width` adjacent elements, which `get(j)` gives. There is a way to fill it for each
/// `access` mode. An aligned vector, if the source `loads_whole` ones, takes `load_whole` and then `unpack`, so that
/// several loads can be in flight. Their `Known`, unless it is void, is the dtype of a source that gets that at run
/// time. One element likewise takes `read_bits` and then `single_of`.
template <class Source, int Width>
class input_vector : public vector_storage<Source, Width> {
  using storage = vector_storage<Source, Width>;

 public:
  using single = typename storage::single;

  __device__ __forceinline__ static single read_one(const Source& source, std::uint64_t address) {
    return storage::single_of(source, storage::read_bits(source, address));
  }

  __device__ __forceinline__ void repeat(const single& one) {
#pragma unroll
    for (int j = 0; j < Width; ++j) this->set(j, one);
  }

  template <class AddressOf>
  __device__ __forceinline__ void gather(const Source& source, const AddressOf& address_of) {
#pragma unroll
    for (int j = 0; j < Width; ++j) this->set(j, this->read_one(source, address_of(j)));
  }
};

}  // namespace weft::detail
