// Which block does which share of a team's work, where the team is part of an ordinary grid.
//
// Such a team has a *seat* for each of its blocks. Other kernels may hold the SMs that some of those need, so a block
// waits only a short while for one that has not started. It then takes that one's seat too, for all rounds, and the
// other ends as soon as it starts. States are merged by seat, so the bits do not depend on who sits where.
#pragma once

#include <cstdint>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/shared_memory.cuh>
#include <weft/engine/plan/normalize_plan.hpp>

namespace weft::detail {

/// The seats that a block has. It is in one at a time. Any other team's block has only its own.
class seating {
 public:
  __device__ __forceinline__ explicit seating(const resident_plan& plan)
      : plan_(plan),
        team_(plan.team.quotient(static_cast<int>(blockIdx.x))),
        member_(static_cast<int>(blockIdx.x) - team_ * plan.team.value) {}

  [[nodiscard]] __device__ int team() const { return team_; }
  [[nodiscard]] __device__ int member() const { return member_; }
  [[nodiscard]] __device__ int count() const { return count_; }

  // The whole block calls each of the following, and only in a grid's team.

  /// Returns false if another block has taken this one's seat.
  [[nodiscard]] __device__ __forceinline__ bool claim_own() const {
    bool claimed = false;
    if (threadIdx.x == 0) {
      notes().started = now();
      claimed = claim(member_, member_);
    }
    return __syncthreads_or(int{claimed}) != 0;
  }

  /// Tells the team that this seat is taken. Whoever learns that can read what the block has written so far.
  __device__ __forceinline__ void announce() const {
    __syncthreads();
    if (threadIdx.x == 0) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(word(announced)) : "memory");
  }

  /// Moves to a seat that nobody has taken. If there is none, it returns false, once all have been announced.
  [[nodiscard]] __device__ __forceinline__ bool take_another() {
    if (threadIdx.x == 0) notes().found = find_free();
    __syncthreads();
    const int found = notes().found;
    if (found < 0) return false;
    member_ = found;
    ++count_;
    return true;
  }

  /// Moves to the next of the block's seats, which form a circle.
  __device__ __forceinline__ void advance() {
    __syncthreads();
    member_ = next_after(member_);
  }

 private:
  /// A team's words in scratch memory: two counts, and for each seat 0 or one more than the next in its circle.
  static constexpr int announced = 0;
  static constexpr int tried = 1;

  [[nodiscard]] __device__ __forceinline__ std::uint64_t word(int number) const {
    return plan_.seats + static_cast<unsigned>(team_ * plan_.seat_words() + number) * sizeof(unsigned);
  }
  [[nodiscard]] __device__ __forceinline__ std::uint64_t link_of(int member) const { return word(2 + member); }
  [[nodiscard]] __device__ __forceinline__ seat_notes& notes() const {
    return *reinterpret_cast<seat_notes*>(shared_memory() + plan_.seat_notes_offset);
  }
  __device__ __forceinline__ static unsigned now() {
    unsigned cycles = 0;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles));
    return cycles;
  }

  [[nodiscard]] __device__ __forceinline__ int next_after(int member) const {
    int link = 0;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(link) : "l"(link_of(member)) : "memory");
    return link - 1;
  }

  [[nodiscard]] __device__ __forceinline__ bool claim(int member, int next) const {
    int found = 0;
    asm volatile("atom.relaxed.gpu.global.cas.b32 %0, [%1], 0, %2;"
                 : "=r"(found)
                 : "l"(link_of(member)), "r"(next + 1)
                 : "memory");
    return found == 0;
  }

  /// Each seat is tried by one block, from the last to the first. After that all have a block that is running.
  [[nodiscard]] __device__ __forceinline__ int find_free() const {
    for (int member = 0;;) {
      int taken = 0;
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(taken) : "l"(word(announced)) : "memory");
      if (taken == plan_.team.value) return -1;
      if (member < 0 || now() - notes().started < plan_.patience[team_ == 0 ? 0 : 1]) continue;
      asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], 1;" : "=r"(member) : "l"(word(tried)) : "memory");
      member = plan_.team.value - 1 - member;
      if (member < 0 || !claim(member, next_after(member_))) continue;
      asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(link_of(member_)), "r"(member + 1) : "memory");
      return member;
    }
  }

  const resident_plan& plan_;
  int team_;
  int member_;
  int count_ = 1;
};

#pragma GCC visibility push(hidden)

/// Scratch memory may hold anything, so one small block frees all seats first. It takes no job.
template <class Nothing = char>
__global__ void __launch_bounds__(tuning::seats_block)
    free_seats_kernel(const Nothing /*job*/, const __grid_constant__ seats_arguments arguments) {
  admit_next_kernel();
  await_earlier_kernels();
#pragma unroll 1
  for (unsigned at = threadIdx.x * sizeof(chunk); at < arguments.bytes; at += tuning::seats_block * sizeof(chunk))
    store(arguments.seats + at, chunk{});
}

#pragma GCC visibility pop

}  // namespace weft::detail
