// How a thread of the one-pass normalize gets each kind of input. A reader serves one pass over one slab.
#pragma once

#include <cstdint>
#include <weft/engine/normalize_ring.cuh>
#include <weft/engine/readers.cuh>

namespace weft::detail {

/// Where a thread is in a slab.
struct slab_place {
  const resident_plan& plan;
  int column;  ///< a thread without one takes the table's first, and has no batches
  int end;
};

/// Whether an input, which is not a view, can differ from step to step.
template <class Source>
inline constexpr bool can_vary = !requires { typename Source::same_throughout_a_group; };
template <class T>
inline constexpr bool can_vary<constant<T>> = false;
template <class T>
inline constexpr bool can_vary<streamed<T>> = false;

template <class Source>
inline constexpr bool in_memory = false;
template <class T>
inline constexpr bool in_memory<cached<T>> = true;
template <class Real>
inline constexpr bool in_memory<converted<Real>> = true;

/// `read<Count>` gets that many vectors of a batch, from vector `from`, which `get` then counts from 0. This primary
/// template reads anything but a view, and unless it `Varies` does so once.
template <class Slot, bool Crosswise, bool Varies, int Width, class Ring, bool Staged,
          bool View = (streamed_bytes<Slot> > 0)>
struct slab_reader {
  using value = typename Slot::value;
  static constexpr bool varies = Varies && can_vary<decltype(Slot::source)>;
  static constexpr int depth = varies ? (Ring::depth + 1) / 2 : 1;
  static constexpr int width = varies || Crosswise ? Width : 1;

  const Slot& slot;
  const resident_operand& operand;
  std::uint64_t origin;
  pack<value> values[depth][width]{};

  __device__ __forceinline__ slab_reader(const Slot& from, const resident_operand& plan, const slab_place& place)
      : slot(from), operand(plan), origin(plan.at({place.plan.columns, place.column})) {
    if constexpr (!varies) {
#pragma unroll
      for (int j = 0; j < width; ++j) values[0][j] = at(plan.at({place.plan.columns, place.column + j}));
    }
  }

  template <int Count>
  __device__ __forceinline__ void read([[maybe_unused]] const resident_batch& batch, unsigned /*staged*/,
                                       [[maybe_unused]] int from) {
    if constexpr (varies) {
      const std::uint64_t address = batch.in(operand, origin) + from * operand.advance;
      if (operand.mode == access::vector && read_whole<Count>(slot.source, address, operand.advance, values)) return;
      // The planner leaves an input in memory no other choice.
      const std::uint64_t inner = in_memory<decltype(Slot::source)> ? 0 : operand.inner;
#pragma unroll
      for (int k = 0; k < Count; ++k) {
        values[k][0] = at(address + k * operand.advance);
#pragma unroll
        for (int j = 1; j < Width; ++j)
          values[k][j] = inner == 0 ? values[k][0] : at(address + k * operand.advance + j * inner);
      }
    }
  }

  [[nodiscard]] __device__ value get(int k, int j) const { return values[k % depth][j % width].get(); }

 private:
  [[nodiscard]] __device__ __forceinline__ pack<value> at(std::uint64_t address) const {
    return pack<value>::of(read_one(slot.source, address));
  }
};

/// A view comes from the ring if the reducer takes it, and else straight from memory.
template <class Slot, bool Crosswise, bool Varies, int Width, class Ring, bool Staged>
struct slab_reader<Slot, Crosswise, Varies, Width, Ring, Staged, true> {
  using vector = pack<typename element_of<decltype(Slot::source)>::type, Width>;
  static constexpr bool varies = false;
  const resident_operand& operand;
  std::uint64_t origin;
  vector vectors[Ring::depth];

  __device__ __forceinline__ slab_reader(const Slot& /*from*/, const resident_operand& plan, const slab_place& place)
      : operand(plan), origin(plan.at({place.plan.columns, place.column})) {}

  template <int Count>
  __device__ __forceinline__ void read([[maybe_unused]] const resident_batch& batch, [[maybe_unused]] unsigned staged,
                                       int from) {
#pragma unroll
    for (int k = 0; k < Count; ++k) {
      if constexpr (Staged) {
        vectors[k] = load_shared<vector>(staged + Ring::template offset<Slot>(from + k));
      } else {
        vectors[k] = load<vector>(batch.in(operand, origin) + (from + k) * operand.advance);
      }
    }
  }

  [[nodiscard]] __device__ typename Slot::value get(int k, int j) const { return widen(vectors[k].get(j)); }
};

}  // namespace weft::detail
