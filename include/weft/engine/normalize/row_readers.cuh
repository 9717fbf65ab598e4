// When a thread of the kernels for rows reads each input. It has `Count` vectors of a row.
#pragma once

#include <cstdint>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/device/reading.cuh>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/plan/rows_plan.hpp>

namespace weft::detail {

/// What the readers hold. An input is in memory, as whole vectors or as one element for the row; or it is computed.
/// Unless it `Varies`, it is known to be one element.
template <class Source, int Width, int Count, bool Varies>
class row_values {
 public:
  __device__ __forceinline__ row_values(const Source& source, const row_operand& operand, const row_share& share)
      : source_(source), operand_(operand), share_(share) {}

  [[nodiscard]] __device__ __forceinline__ typename Source::value get([[maybe_unused]] int v = 0,
                                                                      [[maybe_unused]] int j = 0) const {
    if constexpr (is_computed) {
      return source_.at(address_of(v) + static_cast<unsigned>(j) * std::uint64_t{operand_.step});
    } else {
      return vectors_[Varies ? v : 0].get(Varies ? j : 0);
    }
  }

 protected:
  using vector = input_vector<Source, Varies ? Width : 1>;
  static constexpr bool is_computed = Varies && !vector::loads_whole;
  static constexpr bool has_vectors = Varies && vector::loads_whole;
  static constexpr int count = has_vectors ? Count : 1;

  [[nodiscard]] __device__ __forceinline__ bool is_whole() const {
    return has_vectors && operand_.mode == access::vector;
  }
  [[nodiscard]] __device__ __forceinline__ std::uint64_t address_of(int v) const { return origin_ + offset_of(v); }
  [[nodiscard]] __device__ __forceinline__ std::uint64_t offset_of(int v) const {
    if constexpr (has_elements<Source>) {
      return std::uint64_t{share_.at(v)} * sizeof(typename Source::element);
    } else {
      return std::uint64_t{share_.at(v)} * operand_.step;
    }
  }

  const Source& source_;
  const row_operand& operand_;
  const row_share& share_;
  std::uint64_t origin_ = 0;
  vector vectors_[count];
};

/// For a thread that takes one row. It calls `begin`; then for each vector `fetch` and `unpack`, before the first
/// `get`. Only views that are summed are `Held` from the start. All else waits in the caches until it is needed.
template <class Source, int Width, int Count, bool Held, bool Varies = !is_steady<Source>>
class row_reader : public row_values<Source, Width, Count, Varies> {
  using base = row_values<Source, Width, Count, Varies>;
  using vector = typename base::vector;

 public:
  __device__ __forceinline__ row_reader(const Source& source, const row_operand& operand, const row_share& share,
                                        const short_index& row)
      : base(source, operand, share) {
    this->origin_ = operand.at(row);
  }

  __device__ __forceinline__ void begin() {
    if constexpr (base::has_vectors) {
      // A prefetch always goes to the L2, where those of all rows for the same weights would queue.
      if (this->is_whole() && (Held || this->operand_.moves)) {
#pragma unroll
        for (int v = 0; v < Count; ++v) {
          if constexpr (Held) {
            if (this->share_.has(v)) this->vectors_[v].load_whole(this->source_, this->address_of(v));
          } else {
            prefetch_if(this->share_.has(v), this->address_of(v));
          }
        }
      }
    }
    if constexpr (!base::is_computed) {
      if (this->is_whole()) return;
      one_ = vector::read_bits(this->source_, this->origin_);
#pragma unroll
      for (int v = 0; v < Count && Held; ++v) repeat(v);
    }
  }

  /// Between the two passes, it frees registers. What is not held is fetched again, and the compiler is kept from
  /// holding many elements widened.
  __device__ __forceinline__ void rest([[maybe_unused]] unsigned zero) {
    if constexpr (base::has_vectors) {
#pragma unroll
      for (int v = 0; v < Count; ++v) {
        if constexpr (!Held) this->vectors_[v] = vector{};
        if constexpr (Held && Count * Width > tuning::max_widened_elements) this->vectors_[v].hide(zero);
      }
    }
  }

  /// Whether `fetch` and `unpack` may be told that its elements are whole vectors of the type `Known`, if it has a
  /// run-time dtype.
  template <class Known>
  [[nodiscard]] __device__ __forceinline__ bool holds() const {
    if constexpr (is_converted<Source> && base::has_vectors) {
      return this->is_whole() && this->source_.type == dtype_of<Known>;
    } else {
      return true;
    }
  }

  template <class Known = void>
  __device__ __forceinline__ void fetch([[maybe_unused]] int v) {
    if constexpr (base::has_vectors && !Held) {
      if (is_whole<Known>()) this->vectors_[v].template load_whole<Known>(this->source_, this->address_of(v));
    }
  }

  template <class Known = void>
  __device__ __forceinline__ void unpack([[maybe_unused]] int v) {
    if constexpr (base::has_vectors && !Held) {
      is_whole<Known>() ? this->vectors_[v].template unpack<Known>(this->source_) : repeat(v);
    } else if constexpr (!base::is_computed && !Held) {
      if (v == 0) repeat(0);
    }
  }

 private:
  template <class Known = void>
  [[nodiscard]] __device__ __forceinline__ bool is_whole() const {
    return (base::has_vectors && is_converted<Source> && !std::is_void_v<Known>) || base::is_whole();
  }
  __device__ __forceinline__ void repeat(int v) { this->vectors_[v].repeat(vector::single_of(this->source_, one_)); }

  typename vector::bits one_{};
};

/// The compiler would sooner work an address out again in every turn.
__device__ __forceinline__ std::uint64_t kept_in_registers(std::uint64_t address) {
  asm volatile("" : "+l"(address));
  return address;
}

/// For a thread that goes through the rows of a segment. It calls `begin`, then `request` some rows ahead, and `open`
/// at the row. A view passes through the thread's ring, from row `RingRow` on. What does not move stays in
/// registers, and the planner sees to it that a small array's vectors do not.
///
/// To wait for one element in every row would take as long as the row. So the threads that a row has in a warp each
/// `stock` that of another turn, and then tell each other.
template <class Source, int Width, int Count, int RingRow, bool Varies = !is_steady<Source>>
class segment_reader : public row_values<Source, Width, Count, Varies> {
  using base = row_values<Source, Width, Count, Varies>;
  using vector = typename base::vector;

 public:
  __device__ __forceinline__ segment_reader(const Source& source, const row_operand& operand, const row_share& share,
                                            const short_index& first_row)
      : base(source, operand, share), first_row_(first_row) {
    if constexpr (is_view) own_start_ = kept_in_registers(operand.at(first_row) + this->offset_of(0));
  }

  __device__ __forceinline__ void request([[maybe_unused]] unsigned row, [[maybe_unused]] unsigned stage,
                                          [[maybe_unused]] bool wanted, [[maybe_unused]] bool first) const {
    if constexpr (is_view) {
      wanted = wanted && this->is_whole() && (first || this->operand_.moves);
      const std::uint64_t address = own_start_ + row * this->operand_.across[0];
#pragma unroll
      for (int v = 0; v < Count; ++v) {
        start_copy_if<typename vector::whole>(wanted && this->share_.has(v), in_ring(stage, v),
                                              address + v * this->share_.pitch * sizeof(typename Source::element),
                                              l2_policy(false));
      }
    }
  }

  __device__ __forceinline__ void begin() {
    if constexpr (base::has_vectors && !is_view) {
#pragma unroll
      for (int v = 0; v < Count; ++v) {
        if (this->is_whole() && this->share_.has(v))
          this->vectors_[v].load_whole(this->source_, origin_of(0) + this->offset_of(v));
      }
#pragma unroll
      for (int v = 0; v < Count; ++v) this->vectors_[v].unpack(this->source_);
    }
  }

  /// All inputs `ask_for` their elements before any of them waits.
  __device__ __forceinline__ void ask_for([[maybe_unused]] unsigned row) {
    asked_ = {};
    if constexpr (!base::is_computed) {
      if (!this->is_whole()) asked_ = vector::read_bits(this->source_, origin_of(row));
    }
  }
  __device__ __forceinline__ void stock() { stock_ = vector::single_of(this->source_, asked_); }

  /// The whole warp calls it. The thread `holder` has this row's element in stock.
  __device__ __forceinline__ void open([[maybe_unused]] unsigned row, [[maybe_unused]] unsigned stage,
                                       [[maybe_unused]] int holder, [[maybe_unused]] bool first) {
    if constexpr (base::is_computed) {
      this->origin_ = origin_of(row);
    } else if constexpr (!base::has_vectors) {
      this->vectors_[0].repeat(of_thread(stock_, holder));
    } else if (first || this->operand_.moves) {
      if (!this->is_whole()) {
        const auto one = of_thread(stock_, holder);
#pragma unroll
        for (int v = 0; v < Count; ++v) this->vectors_[v].repeat(one);
      } else if constexpr (is_view) {
#pragma unroll
        for (int v = 0; v < Count; ++v)
          this->vectors_[v].take_whole(load_shared<typename vector::whole>(in_ring(stage, v)));
      }
    }
  }

  __device__ void fetch(int /*v*/) {}
  __device__ void unpack(int /*v*/) {}

 protected:
  static constexpr bool is_view = Varies && is_streamed<Source>;

  [[nodiscard]] __device__ __forceinline__ std::uint64_t origin_of(unsigned row) const {
    return this->operand_.at(first_row_) + row * this->operand_.across[0];
  }
  __device__ static unsigned in_ring(unsigned stage, int v) { return stage + (RingRow + v) * ring_row_bytes; }

  const short_index& first_row_;
  std::uint64_t own_start_ = 0;
  typename vector::bits asked_{};
  typename vector::single stock_{};
};

}  // namespace weft::detail
