// When a thread of the vector kernels reads each input of a batch.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/engine/device/bit_vectors.cuh>
#include <weft/engine/device/reading.cuh>
#include <weft/engine/device/writing.cuh>
#include <weft/engine/plan/indexing.hpp>
#include <weft/engine/plan/taken.hpp>

namespace weft::detail {

template <class T, int Count>
__device__ __forceinline__ void shift_down(T (&items)[Count]) {
#pragma unroll
  for (int k = 1; k < Count; ++k) items[k - 1] = items[k];
}

/// For each batch a thread calls `prefetch`, and then for each vector k in order `advance`, and `get` for its elements
/// j. After `shift`, vector k + 1 counts as vector k. Access modes are the same in every thread, so their branches do
/// not diverge.
///
/// This primary template reads each vector when it is needed, and once only if they are all the same.
template <class Source, int Width, int Depth>
class batch_source {
  using vector = input_vector<Source, Width>;
  using single = typename vector::single;
  /// Single elements are loaded for the whole batch at once, if they are small.
  static constexpr bool looks_ahead = sizeof(single) <= sizeof(double);
  /// Where registers allow they stay as they were loaded, so that the thread can go on to load the next input.
  using loaded = std::conditional_t<Width == 1, typename vector::bits, single>;

 public:
  __device__ explicit batch_source(const Source& source) : source_(source) {}

  __device__ __forceinline__ void prefetch(const auto& path, const batch& vectors) {
    if (is_held(path)) return;
    next_ = path.start_of(vectors);
    if (!looks_ahead || !is_splat(path)) return;
    std::uint64_t address = next_;
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (k > 0 && vectors.has(k)) address += path.operand.advance;
      if constexpr (Width == 1) {
        splats_[k] = vector::read_bits(source_, address);
      } else {
        splats_[k] = vector::read_one(source_, address);
      }
    }
  }

  __device__ __forceinline__ void advance(const auto& path, const batch& vectors, int k) {
    if (is_held(path)) return;
    loaded_ = true;
    const std::uint64_t address = next_;
    next_ += path.operand.advance;
    if (is_splat(path)) {
      current_.repeat(looks_ahead ? splat(k) : vector::read_one(source_, address));
    } else if (vector::loads_whole && path.operand.mode == access::vector) {
      current_.load_whole(source_, address);
      current_.unpack(source_);
    } else {
      std::uint64_t addresses[Width];
      path.elements(vectors.first + k * vectors.pitch, addresses);
      current_.gather(source_, [&](int j) { return addresses[j]; });
    }
  }

  [[nodiscard]] __device__ typename Source::value get(int /*k*/, int j) const { return current_.get(j); }
  __device__ __forceinline__ void shift() { shift_down(splats_); }

 private:
  __device__ static bool is_splat(const auto& path) { return Width == 1 || path.operand.mode == access::splat; }
  [[nodiscard]] __device__ __forceinline__ single splat(int k) const {
    if constexpr (Width == 1) {
      return vector::single_of(source_, splats_[k]);
    } else {
      return splats_[k];
    }
  }
  [[nodiscard]] __device__ bool is_held(const auto& path) const { return loaded_ && path.operand.repeats; }

  const Source& source_;
  vector current_;
  loaded splats_[Depth]{};
  std::uint64_t next_ = 0;
  bool loaded_ = false;
};

/// All of a view's vectors are in flight before one is used.
template <class T, int Width, int Depth>
class batch_source<streamed<T>, Width, Depth> {
  using vector = input_vector<streamed<T>, Width>;

 public:
  __device__ explicit batch_source(streamed<T> /*source*/) {}

  template <class Path>
  __device__ __forceinline__ void prefetch(const Path& path, const batch& vectors) {
    const operand_plan& operand = path.operand;
    std::uint64_t address = path.start_of(vectors);
    if (Width == 1 || operand.mode == access::vector) {
      load_vectors(operand, vectors, address);
    } else if (operand.mode == access::splat) {
#pragma unroll
      for (int k = 0; k < Depth; ++k) {
        if (k > 0 && vectors.has(k)) address += operand.advance;
        held_[k].repeat(vector::read_one({}, address));
      }
    } else if (!prefetch_paired(path, vectors, address)) {
      std::uint64_t addresses[Width];
      path.elements(vectors.first, addresses);
#pragma unroll
      for (int k = 0; k < Depth; ++k) {
        if (k > 0 && (operand.advance == 0 || !vectors.has(k))) {
          held_[k] = held_[0];
        } else {
          held_[k].gather({}, [&](int j) { return (addresses[j] += k == 0 ? 0 : operand.advance); });
        }
      }
    }
  }

  /// In the place of `prefetch`, where the mode is known to be `vector`, or with `Shifts` that or `shifted`. The views
  /// pass `offset` on to each other, and it is the batch's distance from their first element.
  template <bool Shifts>
  __device__ __forceinline__ void prefetch_adjacent(const lengthwise_path& path, const batch& vectors,
                                                    std::uint64_t& offset) {
    if (!path.operand.follows) offset = lengthwise_path{path.space, path.operand, 0}.start_of(vectors);
    std::uint64_t address = path.origin + offset;
    if (Shifts && path.operand.mode == access::shifted) {
#pragma unroll
      for (int k = 0; k < Depth; ++k) {
        if (k > 0 && vectors.has(k)) address += path.operand.advance;
        held_[k].gather({}, [&](int j) { return address + j * sizeof(T); });
      }
    } else {
      load_vectors(path.operand, vectors, address);
    }
  }

  __device__ void advance(const auto& /*path*/, const batch& /*vectors*/, int /*k*/) {}
  [[nodiscard]] __device__ widened<T> get(int k, int j) const { return held_[k].get(j); }
  __device__ __forceinline__ void shift() { shift_down(held_); }

 private:
  __device__ __forceinline__ void load_vectors(const operand_plan& operand, const batch& vectors,
                                               std::uint64_t address) {
#pragma unroll
    for (int k = 0; k < Depth; ++k, address += operand.advance) {
      if (vectors.has(k)) held_[k].load_whole({}, address);
    }
  }

  __device__ static bool prefetch_paired(const lengthwise_path& /*path*/, const batch& /*vectors*/,
                                         std::uint64_t /*address*/) {
    return false;
  }

  __device__ __forceinline__ bool prefetch_paired(const pairing_path& path, const batch& vectors,
                                                  std::uint64_t address) {
    if (!is_paired(path.operand.mode)) return false;
    const bool odd = path.operand.mode == access::odd;
    address -= odd ? sizeof(T) : 0;
    pack<T, 2 * Width> both[Depth];
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (k > 0 && vectors.has(k)) address += path.operand.advance;
      both[k] = load<pack<T, 2 * Width>>(address);
    }
#pragma unroll
    for (int k = 0; k < Depth; ++k) held_[k].take_whole(half_of<Width>(both[k], odd));
    return true;
  }

  vector held_[Depth];
};

/// A vector that lies in one row of the table, and is aligned there, takes one index and one wide load. The indices of
/// a batch are all in flight together, and then its vectors.
template <class T, class Index, int Width, int Depth>
class batch_source<taken<T, Index>, Width, Depth> {
  using vector = pack<T, Width>;

 public:
  __device__ explicit batch_source(const taken<T, Index>& source) : source_(source) {}

  __device__ __forceinline__ void prefetch(const auto& path, const batch& vectors) {
    const access mode = path.operand.mode;
    loaded_ = 0;
    if (Width > 1 && (!source_.plan.has_rows || (mode != access::vector && mode != access::shifted))) return;
    std::uint64_t number = path.start_of(vectors);
    Index indices[Depth];
    std::uint64_t starts[Depth];
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (k > 0 && vectors.has(k)) number += path.operand.advance;
      const taken_place place = source_.plan.place_of(number);
      indices[k] = load<pack<Index>>(place.index).get();
      starts[k] = place.entry;
      loaded_ |= unsigned{Width == 1 || place.left_in_row >= Width} << k;
    }
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      const std::uint64_t address = source_.address_of(starts[k], indices[k]);
      if (address % alignof(vector) != 0) loaded_ &= ~(1U << k);
      held_[k] = vector{};
      if (is_loaded(k) && source_.holds(indices[k])) held_[k] = load<vector>(address);
    }
  }

  __device__ __forceinline__ void advance([[maybe_unused]] const auto& path, [[maybe_unused]] const batch& vectors,
                                          [[maybe_unused]] int k) {
    if constexpr (Width > 1) {
      if (is_loaded(k)) return;
      std::uint64_t places[Width];
      path.elements(vectors.first + k * vectors.pitch, places);
      Index indices[Width];
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        const taken_place place = source_.plan.place_of(places[j]);
        indices[j] = load<pack<Index>>(place.index).get();
        places[j] = place.entry;
      }
      pack<T> entries[Width]{};
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        if (source_.holds(indices[j])) entries[j] = load<pack<T>>(source_.address_of(places[j], indices[j]));
      }
#pragma unroll
      for (int j = 0; j < Width; ++j) held_[k].set(j, entries[j].get());
    }
  }

  [[nodiscard]] __device__ widened<T> get(int k, int j) const { return widen(held_[k].get(j)); }
  __device__ __forceinline__ void shift() {
    shift_down(held_);
    loaded_ >>= 1;
  }

 private:
  [[nodiscard]] __device__ bool is_loaded(int k) const { return ((loaded_ >> k) & 1U) != 0; }

  const taken<T, Index>& source_;
  vector held_[Depth]{};
  unsigned loaded_ = 0;  ///< a bit for each vector that `prefetch` has taken whole
};

// The next four only save work: they have no mode to ask for, and decode their place once a batch at most.

template <class Source, int Width, int Depth>
class batch_source<steady<Source>, Width, Depth> {
 public:
  __device__ explicit batch_source(const Source& source) : source_(source) {}
  __device__ __forceinline__ void begin(const lengthwise_path& path) {
    values_.repeat(values_.read_one(source_, path.origin));
  }
  __device__ __forceinline__ void begin(const crosswise_path& path) {
    std::uint64_t addresses[Width];
    path.elements(0, addresses);
    values_.gather(source_, [&](int j) { return addresses[j]; });
  }
  __device__ void prefetch(const auto& /*path*/, const batch& /*vectors*/) {}
  __device__ void advance(const auto& /*path*/, const batch& /*vectors*/, int /*k*/) {}
  [[nodiscard]] __device__ typename Source::value get(int /*k*/, int j) const { return values_.get(j); }
  __device__ void shift() {}

 private:
  const Source& source_;
  input_vector<Source, Width> values_;
};

template <class T, int Width, int Depth>
class batch_source<constant<T>, Width, Depth> {
 public:
  __device__ explicit batch_source(const constant<T>& source) : source_(source) {}
  __device__ void prefetch(const auto& /*path*/, const batch& /*vectors*/) {}
  __device__ void advance(const auto& /*path*/, const batch& /*vectors*/, int /*k*/) {}
  [[nodiscard]] __device__ T get(int /*k*/, int /*j*/) const { return source_.at(0); }
  __device__ void shift() {}

 private:
  const constant<T>& source_;
};

template <is_counted Source, int Width, int Depth>
class batch_source<Source, Width, Depth> {
 public:
  __device__ explicit batch_source(counted /*source*/) {}

  __device__ __forceinline__ void prefetch(const auto& path, const batch& vectors) {
    path.first_elements(vectors, first_);
    passed_ = -path.operand.advance;
  }
  __device__ __forceinline__ void advance(const auto& path, const batch& /*vectors*/, int /*k*/) {
    passed_ += path.operand.advance;
  }
  [[nodiscard]] __device__ std::int64_t get(int /*k*/, int j) const { return counted{}.at(first_[j] + passed_); }
  __device__ void shift() {}

 private:
  std::uint64_t first_[Width];
  std::uint64_t passed_ = 0;
};

template <int Width, int Depth>
class batch_source<ordinal, Width, Depth> {
 public:
  __device__ explicit batch_source(ordinal /*source*/) {}
  template <class Path>
  __device__ __forceinline__ void prefetch(const Path& path, const batch& vectors) {
    first_ = static_cast<std::int64_t>(path.start_of(vectors));
    between_vectors_ = static_cast<std::int64_t>(path.operand.advance);
    between_elements_ = std::is_same_v<Path, lengthwise_path> ? static_cast<std::int32_t>(path.operand.map.step) : 0;
  }
  __device__ void advance(const auto& /*path*/, const batch& /*vectors*/, int /*k*/) {}
  [[nodiscard]] __device__ split_position get(int k, int j) const {
    return Width == 1 ? split_position{first_ + k * between_vectors_, 0}
                      : split_position{first_, k * static_cast<std::int32_t>(between_vectors_) + j * between_elements_};
  }
  __device__ void shift() { first_ += between_vectors_; }

 private:
  std::int64_t first_ = 0;
  std::int64_t between_vectors_ = 0;
  std::int32_t between_elements_ = 0;
};

/// It collects a vector of an element output. The planner gives it adjacent elements, aligned or not.
template <class T, int Width, int Depth>
class batch_source<written<T>, Width, Depth> {
 public:
  __device__ explicit batch_source(written<T> /*source*/) {}
  __device__ __forceinline__ void prefetch(const auto& path, const batch& vectors) {
    address_ = path.start_of(vectors);
  }
  __device__ void advance(const auto& /*path*/, const batch& /*vectors*/, int /*k*/) {}
  [[nodiscard]] __device__ element_sink<T> get(int /*k*/, int j) { return {&elements_[j]}; }
  __device__ void shift() {}
  __device__ __forceinline__ void write(const auto& path) {
    output_vector<T, Width> vector(address_);
#pragma unroll
    for (int j = 0; j < Width; ++j) vector.elements.set(j, elements_[j].get());
    if (path.operand.mode != access::none)
      Width == 1 || path.operand.mode == access::vector ? vector.write() : vector.write_each();
    address_ += path.operand.advance;
  }

 private:
  std::uint64_t address_ = 0;
  pack<T> elements_[Width];
};

template <int Width, int Depth>
class batch_source<bits_read, Width, Depth> {
 public:
  __device__ explicit batch_source(const bits_read& source) : source_(source) {}
  __device__ __forceinline__ void prefetch(const auto& path, const batch& vectors) {
    if (!is_whole(path)) return;
    std::uint64_t number = path.start_of(vectors);
#pragma unroll
    for (int k = 0; k < Depth; ++k, number += path.operand.advance) {
      if (vectors.has(k)) held_[k].load_from(source_, source_.place_of(number));
    }
  }
  __device__ __forceinline__ void advance(const auto& path, const batch& vectors, int k) {
    if (is_whole(path)) return;
    unsigned bits = 0;
#pragma unroll 1
    for (int j = 0; j < Width; ++j)
      bits |= unsigned{source_.at(path.element(vectors.first + k * vectors.pitch, j))} << j;
    held_[k].set(bits);
  }
  [[nodiscard]] __device__ bool get(int k, int j) const { return held_[k].get(j); }
  __device__ __forceinline__ void shift() { shift_down(held_); }

 private:
  __device__ static bool is_whole(const auto& path) { return Width == 1 || path.operand.mode == access::vector; }

  const bits_read& source_;
  loaded_bits<Width> held_[Depth];
};

template <int Width, int Depth>
class batch_source<bits_written, Width, Depth> {
 public:
  __device__ explicit batch_source(const bits_written& source) : source_(source) {}
  __device__ void prefetch(const auto& /*path*/, const batch& /*vectors*/) {}
  __device__ __forceinline__ void advance(const auto& /*path*/, const batch& vectors, int k) {
    index_ = vectors.first + k * vectors.pitch;
  }
  [[nodiscard]] __device__ bit_in_register get(int /*k*/, int j) { return {&bits_, j}; }
  __device__ void shift() {}
  __device__ __forceinline__ void write(const auto& path) const {
    if (source_.data == 0) return;
    if (Width > 1 && path.operand.mode == access::vector)
      return store_bits<Width>(source_, source_.place_of(path.at(index_)), bits_);
#pragma unroll 1
    for (int j = 0; j < Width; ++j) source_.put_some(source_.place_of(path.element(index_, j)), 1, (bits_ >> j) & 1U);
  }

 private:
  const bits_written& source_;
  std::int64_t index_ = 0;
  unsigned bits_ = 0;
};

/// The same, knowing which input it reads.
template <class Input, int Width, int Depth>
struct batch_reader : batch_source<typename Input::source_type, Width, Depth> {
  static constexpr int index = Input::index;
  static constexpr bool is_bulky = Input::is_bulky || is_bits<typename Input::source_type>;

  __device__ explicit batch_reader(const Input& input)
      : batch_source<typename Input::source_type, Width, Depth>(input.source) {}

  static constexpr bool is_view = Input::streamed_bytes > 0;

  /// Before the first batch of a reduction's column.
  __device__ __forceinline__ void begin_column([[maybe_unused]] const auto& path) {
    if constexpr (is_steady<typename Input::source_type>) this->begin(path);
  }

  /// After the last `get` of a vector.
  __device__ __forceinline__ void retire([[maybe_unused]] const auto& path) {
    if constexpr (requires { this->write(path); }) this->write(path);
  }
};

/// Calls `take(k)` for each vector of a batch that has been prefetched, where `path(index)` is each reader's. With a
/// bulky input or `take` the loop is kept, and each vector in turn becomes vector 0: that costs a few moves, and a
/// third as much code to compile.
template <int Depth, bool BulkyTake, class Take, class... Readers>
__device__ __forceinline__ void for_each_vector([[maybe_unused]] const auto& path, batch vectors, const Take& take,
                                                Readers&... readers) {
  const auto visit = [&](int k) {
    (readers.advance(path(Readers::index), vectors, k), ...);
    take(k);
    (readers.retire(path(Readers::index)), ...);
  };
  if constexpr (Depth > 1 && (BulkyTake || ... || Readers::is_bulky)) {
#pragma unroll 1
    for (; vectors.count > 0; --vectors.count, vectors.first += vectors.pitch) {
      visit(0);
      (readers.shift(), ...);
    }
  } else {
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      if (!vectors.has(k)) break;
      visit(k);
    }
  }
}

}  // namespace weft::detail
