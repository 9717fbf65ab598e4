// How the blocks of a team pass states and coefficients to each other.
//
// A cluster's blocks read each other's shared memory. Those of a larger team post letters in scratch memory, whose
// every word says which round it is from.
#pragma once

#include <cstdint>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/plan/normalize_plan.hpp>

namespace weft::detail {

/// A value in scratch memory that one block posts and others wait for. Each word carries the number of its round beside
/// its part of the value, so a reader needs no fence to know that it has the whole.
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

  /// Reads until the letter is from this round.
  __device__ __forceinline__ static pack<T> await(std::uint64_t address, unsigned round) {
    std::uint64_t read[words];
    std::uint32_t parts[words];
    for (bool arrived = false; !arrived;) {
#pragma unroll
      for (int i = 0; i < words; i += 2) {
        asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(read[i]), "=l"(read[i + 1])
                     : "l"(address + i * sizeof(std::uint64_t)));
      }
      arrived = true;
#pragma unroll
      for (int i = 0; i < words; ++i) {
        arrived &= read[i] >> 32 == round;
        parts[i] = static_cast<std::uint32_t>(read[i]);
      }
    }
    pack<T> value;
    memcpy(&value, parts, sizeof(T));
    return value;
  }
};

/// A team's letters. Rounds count from 1.
///
/// A letter must not be overwritten before all have read it. Where every block reads every state, a fast block may post
/// its next state while a slow one still reads this one, so states take two places in turn. Where one block finishes a
/// group and posts its coefficients, one place is enough: a block posts its next state only after it has received those
/// coefficients, which were made from its last state; and the next coefficients are made only from new states.
template <class State, class Coefficients>
class mailbox {
 public:
  __device__ __forceinline__ mailbox(const resident_plan& plan, int team) : plan_(plan), team_(team) {}

  [[nodiscard]] __device__ __forceinline__ std::uint64_t coefficients(int group) const {
    const unsigned each = letter<Coefficients>::bytes + plan_.state_places() * plan_.team.value * letter<State>::bytes;
    return plan_.mailboxes + (team_ * plan_.slab_groups * each + group * letter<Coefficients>::bytes);
  }
  [[nodiscard]] __device__ __forceinline__ std::uint64_t state(unsigned round, int group, int member) const {
    return coefficients(plan_.slab_groups) +
           (((round & (plan_.state_places() - 1)) * plan_.slab_groups + group) * plan_.team.value + member) *
               letter<State>::bytes;
  }

  /// Scratch memory may hold anything, so whoever takes a seat clears its letters. None is read until all seats are
  /// announced.
  __device__ __forceinline__ void clear(int member) const {
    const int group = static_cast<int>(threadIdx.x);
    if (group < plan_.slab_groups) {
      letter<State>::post(state(0, group, member), 0, {});
      letter<State>::post(state(1, group, member), 0, {});
      if (member == 0) letter<Coefficients>::post(coefficients(group), 0, {});
    }
  }

 private:
  const resident_plan& plan_;
  int team_;
};

/// Waits until every block of the cluster is here, and makes what they wrote to shared memory visible. Only with
/// `OrdersAll` does it also wait for all that is on its way to or from global memory.
template <bool OrdersAll = false>
__device__ __forceinline__ void meet_cluster() {
#if __CUDA_ARCH__ >= 900
  if constexpr (OrdersAll || CUDART_VERSION < 12080) {
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
  } else {
    asm volatile(
        "fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed.aligned; "
        "barrier.cluster.wait.aligned;" ::
            : "memory");
  }
#endif
}

/// What `member` of the cluster has at the same place of its shared memory.
template <class T>
__device__ __forceinline__ T of_member(const T* own, [[maybe_unused]] int member) {
#if __CUDA_ARCH__ >= 900
  own = static_cast<const T*>(__cluster_map_shared_rank(own, member));
#endif
  return *own;
}

/// A block may overwrite its shared memory, or end, only once the others have read it. It calls the first of these
/// when it has read theirs, and the second as late as it can.
__device__ __forceinline__ void release_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
}
__device__ __forceinline__ void await_release() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

}  // namespace weft::detail
