// How a thread of the one-pass normalize gets each kind of input. A reader serves one pass over one slab.
#pragma once

#include <cstdint>
#include <weft/engine/normalize_stage.cuh>

namespace weft::detail {

/// Whether an input, which is not a view, can differ from step to step.
template <class Source>
inline constexpr bool can_vary = !requires { typename Source::same_throughout_a_group; };
template <class T>
inline constexpr bool can_vary<constant<T>> = false;
template <class T>
inline constexpr bool can_vary<streamed<T>> = false;

/// An aligned vector of a source that has such. Loading and widening are apart, so that several loads are in flight.
/// `Known`, unless it is void, is the dtype of a source that gets it at run time.
template <class Source, int Width, class Known = void>
struct whole_vector {
  static constexpr bool exists = false;
};

template <class T, class Value, int Width>
struct typed_vector {
  static constexpr bool exists = true;
  pack<T, Width> raw{};

  __device__ __forceinline__ void fetch(const auto& /*source*/, std::uint64_t address) {
    raw = load<pack<T, Width>>(address);
  }
  __device__ __forceinline__ void unpack(const auto& /*source*/, pack<Value>* values) const {
#pragma unroll
    for (int j = 0; j < Width; ++j) values[j] = pack<Value>::of(widen(raw.get(j)));
  }
};

template <class T, int Width, class Known>
struct whole_vector<cached<T>, Width, Known> : typed_vector<T, widened<T>, Width> {};

template <class Real, int Width, class Known>
struct whole_vector<converted<Real>, Width, Known> : typed_vector<Known, Real, Width> {};

template <class Real, int Width>
struct whole_vector<converted<Real>, Width, void> {
  static constexpr bool exists = true;
  /// A 16-bit dtype fills only the first part. Every dtype loads that alike, so that nothing has to be moved.
  using part = pack<std::uint16_t, Width>;
  static constexpr int parts = sizeof(Real) / sizeof(std::uint16_t);
  part raw[parts]{};

  __device__ __forceinline__ void fetch(const converted<Real>& source, std::uint64_t address) {
    raw[0] = load<part>(address);
    if (source.type != dtype_of<Real>) return;
#pragma unroll
    for (int i = 1; i < parts; ++i) raw[i] = load<part>(address + i * sizeof(part));
  }
  __device__ __forceinline__ void unpack(const converted<Real>& source, pack<Real>* values) const {
    if (source.type == dtype::bfloat16) return unpack_as<__nv_bfloat16>(source, values);
    if (source.type == dtype::float16) return unpack_as<__half>(source, values);
    unpack_as<Real>(source, values);
  }

 private:
  template <class T>
  __device__ __forceinline__ void unpack_as(const converted<Real>& source, pack<Real>* values) const {
    typed_vector<T, Real, Width> typed;
    memcpy(&typed.raw, raw, sizeof(typed.raw));
    typed.unpack(source, values);
  }
};

/// For each vector k that a thread takes at once it calls `fetch` on every reader, then `unpack`, and then `get`. This
/// primary template reads anything but a view: one vector at a time if it `Varies`, and else once.
template <class Slot, bool Crosswise, bool Varies, int Width, class Stage, bool Staged,
          bool View = (streamed_bytes<Slot> > 0)>
struct slab_reader {
  using value = typename Slot::value;
  using whole = whole_vector<decltype(Slot::source), Width>;
  static constexpr bool varies = Varies && can_vary<decltype(Slot::source)>;
  static constexpr int width = varies || Crosswise ? Width : 1;

  const Slot& slot;
  const resident_operand& operand;
  std::uint64_t origin;
  std::uint64_t address = 0;
  whole vector;
  pack<value> values[width]{};

  __device__ __forceinline__ slab_reader(const Slot& from, const resident_operand& plan,
                                         const slab_walk<Crosswise, Width>& walk)
      : slot(from), operand(plan), origin(plan.at(walk.column)) {
    if constexpr (!varies) {
#pragma unroll
      for (int j = 0; j < width; ++j)
        values[j] = at(plan.at(walk.plan.columns.at(static_cast<int>(walk.column.index) + j)));
    }
  }

  __device__ __forceinline__ void fetch(int /*k*/, [[maybe_unused]] const step_index& place, unsigned /*staged*/) {
    if constexpr (varies) {
      address = operand.at(origin, place);
      if constexpr (whole::exists) {
        if (operand.mode == access::vector) vector.fetch(slot.source, address);
      }
    }
  }

  __device__ __forceinline__ void unpack() {
    if constexpr (varies) {
      if constexpr (whole::exists) {
        if (operand.mode == access::vector) return vector.unpack(slot.source, values);
      }
      if (operand.step == 0) {
        values[0] = at(address);
#pragma unroll
        for (int j = 1; j < Width; ++j) values[j] = values[0];
      } else {
#pragma unroll
        for (int j = 0; j < Width; ++j) values[j] = at(address + j * operand.step);
      }
    }
  }

  [[nodiscard]] __device__ value get(int /*k*/, int j) const { return values[j % width].get(); }

  [[nodiscard]] __device__ __forceinline__ value edge(const step_index& place) const {
    return varies ? at(operand.at(origin, place)).get() : values[0].get();
  }

 private:
  [[nodiscard]] __device__ __forceinline__ pack<value> at(std::uint64_t where) const {
    return pack<value>::of(read_one(slot.source, where));
  }
};

/// A view comes from shared memory if the reducer takes it, and else straight from memory, as its edges do.
template <class Slot, bool Crosswise, bool Varies, int Width, class Stage, bool Staged>
struct slab_reader<Slot, Crosswise, Varies, Width, Stage, Staged, true> {
  using element = typename element_of<decltype(Slot::source)>::type;
  using vector = pack<element, Width>;
  static constexpr bool varies = false;
  const resident_operand& operand;
  std::uint64_t origin;
  vector vectors[Stage::depth];

  __device__ __forceinline__ slab_reader(const Slot& /*from*/, const resident_operand& plan,
                                         const slab_walk<Crosswise, Width>& walk)
      : operand(plan), origin(plan.at(walk.column)) {}

  __device__ __forceinline__ void fetch(int k, [[maybe_unused]] const step_index& place,
                                        [[maybe_unused]] unsigned staged) {
    if constexpr (Staged) {
      vectors[k] = load_shared<vector>(staged + Stage::views::template offset<Slot>(k));
    } else {
      vectors[k] = load<vector>(operand.in_view<Crosswise, element>(origin, place));
    }
  }

  __device__ void unpack() {}

  [[nodiscard]] __device__ typename Slot::value get(int k, int j) const { return widen(vectors[k].get(j)); }

  [[nodiscard]] __device__ __forceinline__ typename Slot::value edge(const step_index& place) const {
    return widen(load<pack<element>>(operand.in_view<Crosswise, element>(origin, place)).get());
  }
};

}  // namespace weft::detail
