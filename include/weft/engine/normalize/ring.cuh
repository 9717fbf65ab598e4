// The ring: a thread's own part of shared memory, through which the reducer's views flow and in which they stay.
//
// It has `kept` places, each for one batch. While the thread sums its batches up, each new one takes the place of the
// oldest, so the last `kept` remain. The thread then applies the result from the last batch back to the first, and
// loads each batch that was lost again, into the place that it has just finished with. A thread reads only what it has
// copied itself, so this needs no barrier.
//
// A ring may have an *attic* of registers, to which the first batches move in the place of being lost.
#pragma once

#include <cstdint>
#include <weft/engine/core/sources.hpp>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/plan/normalize_plan.hpp>

namespace weft::detail {

/// A thread's way through one slab.
template <bool Crosswise, int Width>
struct slab_walk {
  const resident_plan& plan;
  bool present;  ///< a thread without a column takes the table's first, and has no vectors
  short_index column;
  int first;
  int vectors;
  unsigned phase;

  /// `lead` is any of the views, and has elements of `lead_bytes`.
  __device__ __forceinline__ slab_walk(const resident_plan& of, const resident_share& share, int slab,
                                       const resident_operand& lead, unsigned lead_bytes)
      : plan(of),
        present(column_in(of, share, slab) < of.columns.size),
        column(of.columns.at(present ? column_in(of, share, slab) : 0)),
        first(share.first),
        vectors(present ? share.vectors : 0),
        phase(static_cast<unsigned>(lead.at(column)) / lead_bytes) {}

  /// To another block's part of the same columns.
  __device__ __forceinline__ void move_to(const resident_share& share) {
    first = share.first;
    vectors = present ? share.vectors : 0;
  }

  /// Any number may be asked about.
  [[nodiscard]] __device__ bool has(int number) const {
    return static_cast<unsigned>(number) < static_cast<unsigned>(vectors);
  }

  [[nodiscard]] __device__ __forceinline__ step_index vector_at(int number) const {
    return plan.vector_at(first + number * plan.stride, Crosswise ? 1 : Width, phase);
  }

 private:
  __device__ static int column_in(const resident_plan& of, const resident_share& share, int slab) {
    return slab * of.slab_columns + share.slot * (Crosswise ? Width : 1);
  }
};

/// The views among some inputs, in one slab.
template <bool Crosswise, int Width, int Depth, class... Inputs>
class slab_views {
 public:
  static constexpr int count = views_among<Inputs...>;

  __device__ __forceinline__ slab_views(const slab_walk<Crosswise, Width>& walk, const resident_operand* operands)
      : walk_(walk), operands_(operands), origins_{operands[Inputs::index].at(walk.column)...} {}

  /// Of vector k of a view, within a batch in shared memory.
  template <class Input>
  __device__ static constexpr unsigned offset(int k) {
    return (k * count + views_before<Input, Inputs...>)*ring_row_bytes;
  }

  __device__ __forceinline__ void copy(int batch, unsigned to, std::uint64_t policy) const {
    for_vectors(batch, [&]<class Input, class Vector>(bool present, int k, std::uint64_t address) {
      start_copy_if<Vector>(present, to + offset<Input>(k), address, policy);
    });
  }

  __device__ __forceinline__ void prefetch(int batch) const {
    for_vectors(batch, [&]<class Input, class Vector>(bool present, int /*k*/, std::uint64_t address) {
      prefetch_if(present, address);
    });
  }

 private:
  template <class Take>
  __device__ __forceinline__ void for_vectors([[maybe_unused]] int batch, [[maybe_unused]] const Take& take) const {
#pragma unroll
    for (int k = 0; k < Depth; ++k) (take_one<Inputs>(batch * Depth + k, k, take), ...);
  }

  template <class Input, class Take>
  __device__ __forceinline__ void take_one([[maybe_unused]] int number, [[maybe_unused]] int k,
                                           [[maybe_unused]] const Take& take) const {
    if constexpr (Input::streamed_bytes > 0) {
      using element = typename Input::source_type::element;
      take.template operator()<Input, pack<element, Width>>(
          walk_.has(number), k,
          operands_[Input::index].template in_view<Crosswise, element>(origins_[Input::index],
                                                                       walk_.vector_at(number)));
    }
  }

  const slab_walk<Crosswise, Width>& walk_;
  const resident_operand* operands_;
  std::uint64_t origins_[sizeof...(Inputs) + 1];
};

template <bool Crosswise, bool HasAttic, int Width, class... Summed>
class ring {
 public:
  static constexpr int depth = tuning::resident_depth(views_among<Summed...>);
  using views = slab_views<Crosswise, Width, depth, Summed...>;

  __device__ __forceinline__ ring(const slab_walk<Crosswise, Width>& walk, const resident_operand* operands,
                                  unsigned start)
      : plan_(walk.plan), views_(walk, operands), start_(start) {}

  /// Starts the first loads.
  __device__ __forceinline__ void start() {
    place_ = -1;
    in_attic_ = HasAttic ? plan_.in_attic : 0;
#pragma unroll 1
    for (int batch = 0; batch < ahead; ++batch) load_first_time(batch, batch);
  }

  /// Waits for the next batch to be summed, and returns where it is.
  __device__ __forceinline__ unsigned forwards(int batch) {
    place_ = place_ + 1 == plan_.kept ? 0 : place_ + 1;
    const int later = place_ + ahead < plan_.kept ? place_ + ahead : place_ + ahead - plan_.kept;
    with_attic(batch + ahead - plan_.kept, later, [](chunk& row, unsigned at) { row = load_shared<chunk>(at); });
    load_first_time(batch + ahead, later);
    await_all_but<ahead>();
    return address_of(place_);
  }

  /// In the place of the way forwards, where the ring has held another part since.
  __device__ __forceinline__ void refill() {
    in_attic_ = 0;
    place_ = plan_.kept - 1;
#pragma unroll 1
    for (int place = place_; place >= 0; --place)
      views_.copy(plan_.batches - plan_.kept + place, address_of(place), l2_policy(plan_.evicts_inputs));
    await_copies();
  }

  /// The same on the way back, which starts at the last batch. `leave` follows its use.
  __device__ __forceinline__ unsigned backwards() const {
    await_all_but<ahead>();
    return address_of(place_);
  }

  __device__ __forceinline__ void leave(int batch) {
    const int earlier = batch - plan_.kept;
    with_attic(earlier, place_, [](const chunk& row, unsigned at) { store_shared(at, row); });
    if (earlier >= in_attic_) views_.copy(earlier, address_of(place_), l2_policy(plan_.evicts_inputs));
    commit_copies();
    place_ = place_ == 0 ? plan_.kept - 1 : place_ - 1;
  }

 private:
  static constexpr int ahead = tuning::resident_ahead;
  static constexpr int rows = depth * views::count;
  static constexpr int attic_batches = HasAttic ? tuning::attic_batches(views::count) : 0;

  [[nodiscard]] __device__ __forceinline__ unsigned address_of(int place) const {
    return start_ + place * (rows * ring_row_bytes);
  }

  /// If the batch belongs in the attic, calls `move(register, address)` for each of its rows.
  template <class Move>
  __device__ __forceinline__ void with_attic([[maybe_unused]] int batch, [[maybe_unused]] int place,
                                             [[maybe_unused]] const Move& move) {
    if constexpr (HasAttic) {
      if (batch < 0 || batch >= in_attic_) return;
#pragma unroll  // A subscript that varies would move the attic to local memory.
      for (int one = 0; one < attic_batches; ++one) {
        if (one != batch) continue;
#pragma unroll
        for (int row = 0; row < rows; ++row) move(attic_[one * rows + row], address_of(place) + row * ring_row_bytes);
      }
    }
  }

  __device__ __forceinline__ void load_first_time(int batch, int place) const {
    if (batch < plan_.batches) {
      // What is kept must not push out of the L2 what will be read again.
      const bool stays = batch < in_attic_ || batch >= plan_.batches - plan_.kept;
      views_.copy(batch, address_of(place), l2_policy(plan_.evicts_inputs && stays));
    }
    commit_copies();
  }

  const resident_plan& plan_;
  views views_;
  unsigned start_;
  int place_ = -1;
  int in_attic_ = 0;
  chunk attic_[HasAttic ? attic_batches * rows : 1];
};

}  // namespace weft::detail
