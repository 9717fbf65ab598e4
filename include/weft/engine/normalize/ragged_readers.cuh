// How a thread reads each input of ragged rows, which begin or end within a vector.
#pragma once

#include <cstdint>
#include <weft/engine/normalize/row_readers.cuh>

namespace weft::detail {

/// A `segment_reader` that also has the thread's two elements of the fringe. All of a thread's rows have one alignment,
/// so what does not move is gathered once, wherever it lies. A view's fringe takes one more row of the ring.
template <class Source, int Width, int Count, int RingRow, bool Varies = !is_steady<Source>>
class ragged_reader : public segment_reader<Source, Width, Count, RingRow, Varies> {
  using base = segment_reader<Source, Width, Count, RingRow, Varies>;
  using element = input_vector<Source, 1>;

 public:
  using base::base;

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the kernel is a template over its readers
  __device__ __forceinline__ void request(unsigned row, unsigned stage, bool wanted, bool first) const {
    base::request(row, stage, wanted, first);
    if constexpr (base::is_view) {
#pragma unroll
      for (int j = 0; j < fringe_places; ++j) {
        if (wanted && this->is_whole() && this->share_.has_fringe(j))
          start_element_copy<typename Source::element>(fringe_in_ring(stage, j), fringe_in_view(row, j));
      }
    }
  }

  __device__ __forceinline__ void begin() {
    if constexpr (base::has_vectors) {
      if (this->operand_.mode != access::gather) return;
      const std::uint64_t origin = this->origin_of(0);
      const auto address_of = [&](bool present, unsigned place) {
        return origin + std::uint64_t{present ? place : 0} * this->operand_.step;
      };
#pragma unroll
      for (int v = 0; v < Count; ++v) {
        this->vectors_[v].gather(this->source_,
                                 [&](int j) { return address_of(this->share_.has(v), this->share_.at(v) + j); });
      }
#pragma unroll
      for (int j = 0; j < fringe_places; ++j) {
        fringe_[j].repeat(
            element::read_one(this->source_, address_of(this->share_.has_fringe(j), this->share_.fringe[j])));
      }
    }
  }

  __device__ __forceinline__ void open(unsigned row, unsigned stage, int holder, bool first) {
    if (base::has_vectors && this->operand_.mode == access::gather) return;
    base::open(row, stage, holder, first);
    if constexpr (base::has_vectors) {
      if (!this->is_whole()) {
        const auto one = of_thread(this->stock_, holder);
        fringe_[0].repeat(one), fringe_[1].repeat(one);
      } else if constexpr (base::is_view) {
#pragma unroll
        for (int j = 0; j < fringe_places; ++j) {
          // The thread's first vector is aligned in every row.
          const unsigned within = (this->share_.fringe[j] - this->share_.first) * sizeof(typename Source::element) % 4;
          fringe_[j].repeat(load_shared<typename element::single>(fringe_in_ring(stage, j) + within));
        }
      }
    }
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  [[nodiscard]] __device__ __forceinline__ typename Source::value get_fringe([[maybe_unused]] int j) const {
    if constexpr (base::is_computed) {
      return this->source_.at(this->origin_ + std::uint64_t{this->share_.fringe[j]} * this->operand_.step);
    } else if constexpr (base::has_vectors) {
      return fringe_[j].get(0);
    } else {
      return this->get();
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ std::uint64_t fringe_in_view(unsigned row, int j) const {
    const auto from_first = static_cast<std::int64_t>(static_cast<int>(this->share_.fringe[j] - this->share_.first));
    return this->own_start_ + row * this->operand_.across[0] + from_first * sizeof(typename Source::element);
  }
  __device__ static unsigned fringe_in_ring(unsigned stage, int j) {
    return base::in_ring(stage, Count) + j * (tuning::vector_bytes / fringe_places);
  }

  element fringe_[fringe_places];
};

}  // namespace weft::detail
