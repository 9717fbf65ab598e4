// When a thread of the one-pass normalize reads each input. A reader serves one pass over one slab.
#pragma once

#include <cstdint>
#include <weft/engine/device/batch_readers.cuh>
#include <weft/engine/normalize/ring.cuh>

namespace weft::detail {

/// Whether an input, which is not a view or bits, can differ from step to step.
template <class Input, class Source = typename Input::source_type>
inline constexpr bool can_vary = !is_steady<Source> && !is_constant<Source> && !is_streamed<Source> && !is_bits<Source>;

/// The calls that most readers have no use for.
struct plain_reader {
  static constexpr bool varies = false;

  __device__ void look_ahead(int /*next*/, int /*later*/) {}
  __device__ void unpack() {}
  __device__ void retire(const step_index& /*place*/) {}
};

/// Before each batch a thread names the next one, and a later one, to `look_ahead`. For each vector k that it takes at
/// once it calls `fetch` on every reader, then `unpack`, then `get`, and in the last pass `retire`. This primary
/// template reads anything but a view or bits: one vector at a time if it `Varies`, and else once for each column.
template <class Input, bool Crosswise, bool Varies, int Width, class Ring, bool InRing,
          class Source = typename Input::source_type>
class slab_reader : public plain_reader {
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
template <class Input, bool Crosswise, bool Varies, int Width, class Ring, bool InRing, class T>
class slab_reader<Input, Crosswise, Varies, Width, Ring, InRing, streamed<T>> : public plain_reader {
 public:
  __device__ __forceinline__ slab_reader(const Input& /*input*/, const resident_operand& operand,
                                         const slab_walk<Crosswise, Width>& walk)
      : operand_(operand), origin_(operand.at(walk.column)), evicts_(walk.plan.evicts_inputs) {}

  __device__ __forceinline__ void fetch(int k, [[maybe_unused]] const step_index& place,
                                        [[maybe_unused]] unsigned in_ring) {
    if constexpr (InRing) {
      vectors_[k].take_whole(load_shared<typename vector::whole>(in_ring + Ring::views::template offset<Input>(k)));
    } else if (operand_.mode == access::splat) {
      vectors_[k].repeat(vector::read_one({}, operand_.at(origin_, place)));
    } else {
      vectors_[k].take_whole(load<typename vector::whole>(address_of(place), l2_policy(evicts_)));
    }
  }

  [[nodiscard]] __device__ typename Input::value get(int k, int j) const { return vectors_[k].get(j); }

  [[nodiscard]] __device__ __forceinline__ typename Input::value fringe(const step_index& place) const {
    return widen(vector::read_one({}, InRing ? address_of(place) : operand_.at(origin_, place)).get());
  }

 private:
  using vector = input_vector<typename Input::source_type, Width>;

  [[nodiscard]] __device__ __forceinline__ std::uint64_t address_of(const step_index& place) const {
    return operand_.in_view<Crosswise, typename Input::source_type::element>(origin_, place);
  }

  const resident_operand& operand_;
  std::uint64_t origin_;
  bool evicts_;
  vector vectors_[Ring::depth];
};

/// Where a thread's vectors are in a `bit_array`. Crosswise they all lie in one panel.
template <bool Crosswise>
class slab_bits : public plain_reader {
 protected:
  __device__ __forceinline__ slab_bits(const bit_array& of, const resident_operand& operand, const short_index& column)
      : array(of),
        operand_(operand),
        origin_(Crosswise ? of.place_of(operand.at(column)) : operand.at(column)),
        step_(of.places_between(operand.step)),
        jump_(of.places_between(operand.jump)) {}

  [[nodiscard]] __device__ __forceinline__ std::uint64_t place_of(const step_index& at) const {
    return Crosswise ? origin_ + at.index * step_ + at.row * jump_ : array.place_of(number_of(at));
  }
  /// Only lengthwise.
  [[nodiscard]] __device__ __forceinline__ std::uint64_t number_of(const step_index& at) const {
    return operand_.at(origin_, at);
  }

  const bit_array& array;

 private:
  const resident_operand& operand_;
  std::uint64_t origin_, step_, jump_;
};

/// Bits are too few for the ring. They come early to the L2, and to registers a batch ahead.
template <class Input, bool Crosswise, bool Varies, int Width, class Ring, bool InRing>
class slab_reader<Input, Crosswise, Varies, Width, Ring, InRing, bits_read> : public slab_bits<Crosswise> {
 public:
  __device__ __forceinline__ slab_reader(const Input& input, const resident_operand& operand,
                                         const slab_walk<Crosswise, Width>& walk)
      : slab_bits<Crosswise>(input.source, operand, walk.column), walk_(walk) {}

  __device__ __forceinline__ void look_ahead(int next, int later) {
#pragma unroll
    for (int k = 0; k < Ring::depth; ++k) {
      const auto place_in = [&](int batch) { return this->place_of(walk_.vector_at(batch * Ring::depth + k)); };
      unread_[k] = coming_[k];
      if (walk_.has(next * Ring::depth + k)) coming_[k].load_from(this->array, place_in(next));
      if (Crosswise) prefetch_if(walk_.has(later * Ring::depth + k), this->array.data + place_in(later) / 8);
    }
  }

  __device__ __forceinline__ void fetch(int k, const step_index& /*place*/, unsigned /*in_ring*/) {
    vectors_[k] = unread_[0];
    shift_down(unread_);
  }

  [[nodiscard]] __device__ bool get(int k, int j) const { return vectors_[k].get(j); }
  [[nodiscard]] __device__ __forceinline__ bool fringe(const step_index& place) const {
    return static_cast<const bits_read&>(this->array).at(this->number_of(place));
  }

 private:
  const slab_walk<Crosswise, Width>& walk_;
  loaded_bits<Width> coming_[Ring::depth], unread_[Ring::depth], vectors_[Ring::depth];
};

template <class Input, bool Crosswise, bool Varies, int Width, class Ring, bool InRing>
class slab_reader<Input, Crosswise, Varies, Width, Ring, InRing, bits_written> : public slab_bits<Crosswise> {
 public:
  __device__ __forceinline__ slab_reader(const Input& input, const resident_operand& operand,
                                         const slab_walk<Crosswise, Width>& walk)
      : slab_bits<Crosswise>(input.source, operand, walk.column) {}

  __device__ void fetch(int /*k*/, const step_index& /*place*/, unsigned /*in_ring*/) {}
  [[nodiscard]] __device__ bit_in_register get(int /*k*/, int j) { return {&bits_, j}; }
  __device__ __forceinline__ void retire(const step_index& place) const {
    if (this->array.data != 0) store_bits<Width>(this->array, this->place_of(place), bits_);
  }
  [[nodiscard]] __device__ __forceinline__ bits_written::value fringe(const step_index& place) const {
    return {&this->array, this->number_of(place)};
  }

 private:
  unsigned bits_ = 0;
};

}  // namespace weft::detail
