// How an op on lists is laid over threads. Host and device share it.
//
// The members are numbered as one sequence of elements, in which each begins at a multiple of the tile's length. So a
// tile lies within one member. A *directory* in the kernel's parameters describes the members, in 64-bit words:
//
//   layouts    for each member that is not dense: a word that counts its jumps, the step of each list, and for each
//              jump a multiplier, a shift, and the jump of each list. Steps and jumps are those of a `stride_map`.
//   records    for each member that has elements: a word with the number of its last element and the place of its
//              layout, and the address of its first element in each list.
//   shortcuts  for each stretch of tiles, in half a word: the first and the last record that it touches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/plan/divisors.hpp>
#include <weft/engine/plan/reduce_plan.hpp>
#include <weft/engine/plan/tuning.hpp>

namespace weft::detail {
namespace tuning {

/// A launch copies all of a kernel's parameters, used or not. So a few members get a kernel with a short directory.
inline constexpr int short_directory_words = 256;

/// The other takes this many dense members, which is all the tensors of most models, if its parameters have the room.
inline constexpr int members_per_launch = 512;

/// CUDA allows 32,764 bytes of parameters. What these two leave is for the rest of the plan.
inline constexpr int max_directory_words = 3456;
inline constexpr std::size_t max_list_job_bytes = 3072;

/// With this many, most tiles need no search, and the others a step or two.
inline constexpr int max_shortcuts = 256;

constexpr int long_directory_words(int lists) {
  const int wanted = members_per_launch * (1 + lists) + max_shortcuts / 2;
  return wanted < max_directory_words ? wanted : max_directory_words;
}

/// Single elements that a thread has in flight. More would take registers from the dense members.
inline constexpr int list_singles = 4;

}  // namespace tuning

struct list_plan {
  std::int64_t tiles = 0;
  int lists = 0;          ///< that have addresses of their own in a record
  int records = 0;        ///< the word at which they begin
  int shortcuts = 0;      ///< the same
  int stretch_shift = 0;  ///< the logarithm of the tiles in a stretch
  int element_shift = 0;  ///< the logarithm of the bytes of the first list's elements
};

/// The low bits of a record's first word: the word at which its layout has the steps, or 0 if the member is dense.
inline constexpr int layout_bits = 12;
static_assert(tuning::max_directory_words <= 1 << layout_bits);

/// A layout's first word has this bit if the member's rows are whole vectors, and its jumps in those below.
inline constexpr std::uint64_t has_vectors_bit = 256;

/// A map kernel's second parameter.
template <int Operands, int Words>
struct list_arguments {
  list_plan plan;
  std::uint64_t operands[Operands];  ///< a list's place among a record's addresses, or the address of a view of rank 0
  std::uint64_t directory[Words];
};

/// A reduction's tiles are dealt out in turn to `count` splits, each of which leaves one partial state.
struct list_splits {
  std::int64_t count = 1;
  std::int64_t first_partial = 0;
};

template <int Outputs, int Inputs, int Words>
struct list_reduce_arguments {
  group_arguments<Outputs> groups;
  list_splits splits;
  list_arguments<Inputs, Words> inputs;
};

/// The vectors that a thread works on at once: `count` >= 1 of them, `pitch` elements apart within their member.
template <int Threads, int Width, int Depth, bool Dense>
struct list_batch {
  static constexpr int width = Width;
  static constexpr int depth = Depth;
  static constexpr int pitch = Threads * Width;
  static constexpr bool dense = Dense;  ///< if not, the member may still be

  std::int64_t first;
  int count;

  [[nodiscard]] WEFT_HOST_DEVICE bool has(int k) const { return k == 0 || k < count; }
};

/// Where the elements of one vector lie: element j is at `address + j * step`.
struct vector_place {
  std::uint64_t address;
  std::uint64_t step;

  /// Whether wide accesses can move them.
  template <int Width, std::size_t Bytes>
  [[nodiscard]] WEFT_HOST_DEVICE bool is_whole() const {
    return Width == 1 || (step == Bytes && (address & (tuning::vector_alignment(Width * Bytes) - 1)) == 0);
  }
};

/// The elements that a block of `Threads` takes at once: `Depth` vectors of `Width` for each thread.
template <int Threads, int Width, int Depth>
class list_tile {
 public:
  static constexpr int length = Threads * Width * Depth;
  static_assert((length & (length - 1)) == 0);

  /// Finds the member in which tile `number` lies.
  WEFT_HOST_DEVICE list_tile(const list_plan& plan, const std::uint64_t* directory, std::int64_t number)
      : plan_(plan), directory_(directory) {
    const int record_words = 1 + plan.lists;
    const auto last_of = [&](int record) {
      return static_cast<std::int64_t>(directory[plan.records + record * record_words] >> layout_bits);
    };
    const auto stretch = static_cast<int>(number >> plan.stretch_shift);
    const auto shortcut = static_cast<unsigned>(directory[plan.shortcuts + (stretch >> 1)] >> ((stretch & 1) * 32));
    auto low = static_cast<int>(shortcut & 0xffffU);
    auto high = static_cast<int>(shortcut >> 16U);
    WEFT_DETAIL_KEEP_LOOP
    while (low < high) {
      const int middle = (low + high) >> 1;
      const bool is_later = last_of(middle) < number * length;
      low = is_later ? middle + 1 : low;
      high = is_later ? high : middle;
    }
    const std::int64_t start = low == 0 ? 0 : (last_of(low - 1) | (length - 1)) + 1;
    record_ = plan.records + low * record_words;
    steps_ = static_cast<int>(directory[record_] & ((1U << layout_bits) - 1));
    first_ = number * length - start;
    size_ = last_of(low) + 1 - start;
  }

  /// Calls `take(tile, batch)` for each of a thread's batches.
  ///
  /// A dense member's vectors begin where its first list reaches the start of a sector. Where there are vectors, the
  /// first tile also takes the fringe. Any other member is taken element by element.
  template <class Take>
  WEFT_HOST_DEVICE void for_each_batch(int thread, Take& take) const {
    std::int64_t single = first_ + thread;
    int singles = 0;
    if (steps_ == 0 || (Width > 1 && (directory_[steps_ - 1] & has_vectors_bit) != 0)) {
      const int head = steps_ == 0 ? dense_head() : 0;
      const std::int64_t body = (size_ - head) & -std::int64_t{Width};
      const std::int64_t first = head + first_ + std::int64_t{thread} * Width;
      const int vectors = share_of<Width>(body, thread);
      if (steps_ == 0) {
        if (vectors > 0) take(*this, list_batch<Threads, Width, Depth, true>{first, vectors});
      } else if constexpr (Width > 1) {
        take_strided<Width, (Depth + 1) / 2>(first, vectors, take);
      }
      single = thread < head ? thread : body + thread;
      singles = Width > 1 && first_ == 0 && single < size_ ? 1 : 0;
    } else {
      singles = share_of<1>(size_, thread);
    }
    take_strided<1, (Width * Depth < tuning::list_singles ? Width * Depth : tuning::list_singles)>(single, singles,
                                                                                                   take);
  }

  /// Vector k of a batch, in a list whose elements have `Bytes`.
  template <std::size_t Bytes, class Batch>
  [[nodiscard]] WEFT_HOST_DEVICE vector_place place_of(int list, const Batch& vectors, int k) const {
    const std::uint64_t origin = directory_[record_ + 1 + list];
    if constexpr (Batch::dense) {
      return {origin + static_cast<std::uint64_t>(vectors.first) * Bytes +
                  static_cast<std::uint64_t>(k) * Batch::pitch * Bytes,
              Bytes};
    } else {
      const std::int64_t index = vectors.first + std::int64_t{k} * Batch::pitch;
      const std::uint64_t step = steps_ == 0 ? Bytes : directory_[steps_ + list];
      std::uint64_t address = origin + static_cast<std::uint64_t>(index) * step;
      int jumps = steps_ == 0 ? 0 : static_cast<int>(directory_[steps_ - 1] & (has_vectors_bit - 1));
      WEFT_DETAIL_KEEP_LOOP
      for (int at = steps_ + plan_.lists; jumps > 0; --jumps, at += 2 + plan_.lists) {
        const divisor period{0, directory_[at], static_cast<int>(directory_[at + 1])};
        address += static_cast<std::uint64_t>(period.quotient(index)) * directory_[at + 2 + list];
      }
      return {address, step};
    }
  }

 private:
  static_assert(tuning::sector_bytes + Width <= Threads, "a thread takes at most one element of a fringe");

  [[nodiscard]] WEFT_HOST_DEVICE int dense_head() const {
    const unsigned bytes = -static_cast<unsigned>(directory_[record_ + 1]) & (tuning::sector_bytes - 1U);
    const int head = Width == 1 ? 0 : static_cast<int>(bytes >> plan_.element_shift);
    return size_ < head ? static_cast<int>(size_) : head;
  }

  /// How many vectors of `OwnWidth` a thread has in this tile, if the member has `elements` in such vectors.
  template <int OwnWidth>
  [[nodiscard]] WEFT_HOST_DEVICE int share_of(std::int64_t elements, int thread) const {
    constexpr unsigned pitch = Threads * OwnWidth;
    const std::int64_t left = elements - first_;
    const auto within = static_cast<unsigned>(left < 0 ? 0 : (left < length ? left : length));
    return static_cast<int>((within + pitch - 1 - static_cast<unsigned>(thread * OwnWidth)) / pitch);
  }

  template <int OwnWidth, int OwnDepth, class Take>
  WEFT_HOST_DEVICE void take_strided(std::int64_t first, int count, Take& take) const {
    using batch_type = list_batch<Threads, OwnWidth, OwnDepth, false>;
    WEFT_DETAIL_KEEP_LOOP
    for (; count > 0; count -= OwnDepth, first += std::int64_t{OwnDepth} * batch_type::pitch) {
      take(*this, batch_type{first, count < OwnDepth ? count : OwnDepth});
    }
  }

  const list_plan& plan_;
  const std::uint64_t* directory_;
  int record_;
  int steps_;
  std::int64_t first_;  ///< of the tile, within its member
  std::int64_t size_;   ///< of the member
};

}  // namespace weft::detail
