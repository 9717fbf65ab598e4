// How the blocks of a team meet: through letters in scratch memory, whose every word says which round it is from.
//
// Each block posts its state for each group. One thread of the team merges a group's states, runs the group step, and
// posts the coefficients, which every block awaits. So a letter is never overwritten before it has been read.
#pragma once

#include <cooperative_groups.h>

#include <cstdint>
#include <weft/engine/normalize_plan.hpp>
#include <weft/engine/pack.cuh>

namespace weft::detail {

template <class T>
class letter {
 public:
  static constexpr int words = letter_words(sizeof(T));
  static constexpr unsigned bytes = words * sizeof(std::uint64_t);

  __device__ __forceinline__ static void post(std::uint64_t address, unsigned round, const pack<T>& value) {
    std::uint32_t parts[words]{};
    memcpy(parts, &value, sizeof(T));
    const std::uint64_t stamp = std::uint64_t{round} << 32;
#pragma unroll
    for (int i = 0; i < words; i += 2) {
      asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(address + i * sizeof(std::uint64_t)),
                   "l"(stamp | parts[i]), "l"(stamp | parts[i + 1]));
    }
  }

  __device__ __forceinline__ void fetch(std::uint64_t address) {
#pragma unroll
    for (int i = 0; i < words; i += 2) {
      asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(words_[i]), "=l"(words_[i + 1])
                   : "l"(address + i * sizeof(std::uint64_t)));
    }
  }

  /// After `fetch`. It fetches again until the letter is from this round.
  __device__ __forceinline__ pack<T> await(std::uint64_t address, unsigned round) {
    while (!is_from(round)) fetch(address);
    std::uint32_t parts[words];
#pragma unroll
    for (int i = 0; i < words; ++i) parts[i] = static_cast<std::uint32_t>(words_[i]);
    pack<T> value;
    memcpy(&value, parts, sizeof(T));
    return value;
  }

 private:
  [[nodiscard]] __device__ __forceinline__ bool is_from(unsigned round) const {
    bool all = true;
#pragma unroll
    for (int i = 0; i < words; ++i) all &= words_[i] >> 32 == round;
    return all;
  }

  std::uint64_t words_[words];
};

/// A team's letters. Rounds count from 1.
template <class State, class Coefficients>
class mailbox {
 public:
  __device__ __forceinline__ mailbox(const resident_plan& plan, std::uint64_t scratch, int team)
      : plan_(plan),
        first_(scratch + static_cast<unsigned>(team * plan.slab_groups) *
                             (letter<Coefficients>::bytes + plan.team.value * letter<State>::bytes)) {}

  [[nodiscard]] __device__ __forceinline__ std::uint64_t coefficients(int group) const {
    return first_ + group * letter<Coefficients>::bytes;
  }
  [[nodiscard]] __device__ __forceinline__ std::uint64_t state(int member, int group) const {
    return coefficients(plan_.slab_groups) + (member * plan_.slab_groups + group) * letter<State>::bytes;
  }

  /// Scratch memory may hold anything, so every block clears its letters. `await_clearing` precedes the first use of
  /// any.
  __device__ __forceinline__ void clear(int member) {
    const int group = static_cast<int>(threadIdx.x);
    if (group < plan_.slab_groups) {
      letter<State>::post(state(member, group), 0, {});
      if (member == 0) letter<Coefficients>::post(coefficients(group), 0, {});
    }
    if (plan_.joined_by == teamwork::grid) arrival_ = cooperative_groups::this_grid().barrier_arrive();
#if __CUDA_ARCH__ >= 900
    if (plan_.joined_by == teamwork::cluster) asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
  }

  __device__ __forceinline__ void await_clearing() const {
    if (plan_.joined_by == teamwork::grid) cooperative_groups::this_grid().barrier_wait(arrival{arrival_});
#if __CUDA_ARCH__ >= 900
    if (plan_.joined_by == teamwork::cluster) asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
  }

 private:
  using arrival = cooperative_groups::grid_group::arrival_token;

  const resident_plan& plan_;
  std::uint64_t first_;
  arrival arrival_{};
};

}  // namespace weft::detail
