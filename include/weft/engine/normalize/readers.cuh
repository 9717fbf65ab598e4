// When a thread of the one-pass normalize reads each input. A reader serves one pass over one slab.
#pragma once

#include <cstdint>
#include <weft/engine/device/reading.cuh>
#include <weft/engine/normalize/ring.cuh>

namespace weft::detail {

/// Whether an input, which is not a view, can differ from step to step.
template <class Input, class Source = typename Input::source_type>
inline constexpr bool can_vary = !is_steady<Source> && !is_constant<Source> && !is_streamed<Source>;

/// For each vector k that a thread takes at once it calls `fetch` on every reader, then `unpack`, and then `get`. This
/// primary template reads anything but a view: one vector at a time if it `Varies`, and else once for each column.
template <class Input, bool Crosswise, bool Varies, int Width, class Ring, bool InRing,
          bool View = (Input::streamed_bytes > 0)>
class slab_reader {
 public:
  static constexpr bool varies = Varies && can_vary<Input>;

  __device__ __forceinline__ slab_reader(const Input& input, const resident_operand& operand,
                                         const slab_walk<Crosswise, Width>& walk)
      : source_(input.source), operand_(operand), origin_(operand.at(walk.column)) {
    if constexpr (!varies) {
      // A pinned thread has the value of its own row.
      const std::uint64_t in_column = Crosswise || !can_vary<Input> ? 0 : walk.vector_at(0).row * operand.jump;
      values_.gather(source_, [&](int j) {
        return operand.at(walk.plan.columns.at(static_cast<int>(walk.column.index) + j)) + in_column;
      });
    }
  }

  __device__ __forceinline__ void fetch(int /*k*/, [[maybe_unused]] const step_index& place, unsigned /*in_ring*/) {
    if constexpr (varies) {
      address_ = operand_.at(origin_, place);
      if (is_whole()) values_.load_whole(source_, address_);
    }
  }

  __device__ __forceinline__ void unpack() {
    if constexpr (varies) {
      if (is_whole()) {
        values_.unpack(source_);
      } else if (operand_.step == 0) {
        values_.repeat(vector::read_one(source_, address_));
      } else {
        values_.gather(source_, [&](int j) { return address_ + j * operand_.step; });
      }
    }
  }

  [[nodiscard]] __device__ typename Input::value get(int /*k*/, int j) const { return values_.get(j % width); }

  [[nodiscard]] __device__ __forceinline__ typename Input::value fringe(const step_index& place) const {
    return varies ? source_.at(operand_.at(origin_, place)) : values_.get(0);
  }

 private:
  static constexpr int width = varies || Crosswise ? Width : 1;
  using vector = input_vector<typename Input::source_type, width>;

  [[nodiscard]] __device__ bool is_whole() const { return vector::loads_whole && operand_.mode == access::vector; }

  const typename Input::source_type& source_;
  const resident_operand& operand_;
  std::uint64_t origin_;
  std::uint64_t address_ = 0;
  vector values_;
};

/// A view comes from the ring if the reducer takes it, and else straight from memory, as its fringe always does.
template <class Input, bool Crosswise, bool Varies, int Width, class Ring, bool InRing>
class slab_reader<Input, Crosswise, Varies, Width, Ring, InRing, true> {
 public:
  static constexpr bool varies = false;

  __device__ __forceinline__ slab_reader(const Input& /*input*/, const resident_operand& operand,
                                         const slab_walk<Crosswise, Width>& walk)
      : operand_(operand), origin_(operand.at(walk.column)) {}

  __device__ __forceinline__ void fetch(int k, [[maybe_unused]] const step_index& place,
                                        [[maybe_unused]] unsigned in_ring) {
    if constexpr (InRing) {
      vectors_[k].take_whole(load_shared<typename vector::whole>(in_ring + Ring::views::template offset<Input>(k)));
    } else {
      vectors_[k].load_whole({}, address_of(place));
    }
  }

  __device__ void unpack() {}

  [[nodiscard]] __device__ typename Input::value get(int k, int j) const { return vectors_[k].get(j); }

  [[nodiscard]] __device__ __forceinline__ typename Input::value fringe(const step_index& place) const {
    return widen(vector::read_one({}, address_of(place)).get());
  }

 private:
  using vector = input_vector<typename Input::source_type, Width>;

  [[nodiscard]] __device__ __forceinline__ std::uint64_t address_of(const step_index& place) const {
    return operand_.in_view<Crosswise, typename Input::source_type::element>(origin_, place);
  }

  const resident_operand& operand_;
  std::uint64_t origin_;
  vector vectors_[Ring::depth];
};

}  // namespace weft::detail
