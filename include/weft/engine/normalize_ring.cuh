// A thread's own part of shared memory, through which the reducer's views flow and in which they stay.
//
// A thread reads only what it has copied itself, so the ring needs no barrier. Each batch that is freed is refilled at
// once with the next that will be needed, of this slab or a later one, so loads go on while the block stores or waits.
#pragma once

#include <cstdint>
#include <weft/engine/group_step.hpp>
#include <weft/engine/normalize_plan.hpp>
#include <weft/engine/shared_memory.cuh>

namespace weft::detail {

template <class Source>
struct element_of;
template <class T>
struct element_of<streamed<T>> : std::type_identity<T> {};

template <bool Crosswise, int Width, class... Summed>
class ring {
 public:
  static constexpr int staged = ((streamed_bytes<Summed> > 0 ? 1 : 0) + ...);
  static constexpr int depth = tuning::resident_depth(staged);

  __device__ __forceinline__ ring(const resident_plan& plan, const resident_operand* operands,
                                  const resident_share& share, int slab)
      : plan_(plan),
        operands_(operands),
        share_(share),
        start_(shared_base() + threadIdx.x * tuning::vector_bytes),
        oldest_(start_),
        next_(start_),
        slab_(slab) {
    enter_slab();
  }

  __device__ __forceinline__ void fill() {
#pragma unroll 1
    for (int i = 0; i < plan_.ring; ++i) free_oldest();
    held_ = 0;
  }

  /// Waits for the next batch, and returns where it is. It stays until it is the oldest and is freed.
  __device__ __forceinline__ unsigned take() {
    await_all_but(plan_.ring - ++held_);
    const unsigned place = next_;
    next_ = after(next_);
    return place;
  }

  [[nodiscard]] __device__ __forceinline__ unsigned oldest() const { return oldest_; }

  __device__ __forceinline__ void free_oldest() {
    const int again = plan_.batches - plan_.kept;
    const int number = loaded_ < plan_.batches ? loaded_ : plan_.batches + again - 1 - loaded_;
    const resident_batch batch = plan_.batch_at(share_, end_, number, depth);
    // Where a part will be read again, the rest should not push it out of the L2.
    if (again > 0 && loaded_ >= again) {
      (copy<Summed, true>(batch), ...);
    } else {
      (copy<Summed, false>(batch), ...);
    }
    commit_copies();
    oldest_ = after(oldest_);
    --held_;
    if (++loaded_ < plan_.batches + again) return;
    loaded_ = 0;
    slab_ += plan_.teams;
    enter_slab();
  }

  /// Of vector k of a view, within a batch.
  template <class Slot>
  __device__ static constexpr unsigned offset(int k) {
    constexpr int earlier = ((streamed_bytes<Summed> > 0 && Summed::index < Slot::index ? 1 : 0) + ...);
    return (earlier * depth + k) * row_bytes;
  }

 private:
  static constexpr unsigned row_bytes = tuning::resident_block * tuning::vector_bytes;

  [[nodiscard]] __device__ __forceinline__ unsigned after(unsigned place) const {
    place += staged * depth * row_bytes;
    return place == start_ + plan_.table_offset ? start_ : place;
  }

  __device__ __forceinline__ void enter_slab() {
    const int column = slab_ * plan_.slab_columns + share_.slot * (Crosswise ? Width : 1);
    end_ = column < static_cast<int>(plan_.columns.size) ? share_.end : 0;
    const short_index place(plan_.columns, column);
    ((origins_[Summed::index] = operands_[Summed::index].at(place)), ...);
  }

  template <class Slot, bool LastUse>
  __device__ __forceinline__ void copy([[maybe_unused]] const resident_batch& batch) const {
    if constexpr (streamed_bytes<Slot> > 0) {
      using vector = pack<typename element_of<decltype(Slot::source)>::type, Width>;
      std::uint64_t address = batch.in(operands_[Slot::index], origins_[Slot::index]);
#pragma unroll
      for (int k = 0; k < depth; ++k, address += operands_[Slot::index].advance) {
        if (k * plan_.between_vectors() < batch.left) start_copy<vector, LastUse>(oldest_ + offset<Slot>(k), address);
      }
    }
  }

  const resident_plan& plan_;
  const resident_operand* operands_;
  resident_share share_;
  unsigned start_;
  unsigned oldest_;
  unsigned next_;
  int held_ = 0;  ///< batches that were taken and not freed

  // What is loaded next.
  int slab_;
  int loaded_ = 0;
  int end_ = 0;
  std::uint64_t origins_[sizeof...(Summed)]{};
};

}  // namespace weft::detail
