// How the warps that share a row pass their states to each other.
//
// Each block has a place for every warp's state, twice over, so that the next turn's need not wait for this one's to be
// read. In a cluster a warp sends its state to every block, whose barrier counts the bytes that arrive. That takes no
// fence, which would wait for the loads of later rows too.
#pragma once

#include <cstdint>
#include <weft/engine/device/merging.cuh>
#include <weft/engine/normalize/team.cuh>
#include <weft/engine/plan/rows_plan.hpp>

namespace weft::detail {

template <class State>
class row_exchange {
  static constexpr int words = state_words(sizeof(State));
  using place = pack<std::uint32_t, words>;

 public:
  __device__ __forceinline__ explicit row_exchange(const rows_plan& plan) : plan_(plan) {
#if __CUDA_ARCH__ >= 900
    if (plan.team_bits == 0) return;
    if (threadIdx.x == 0)
      asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%0 + 8], 1;" ::"r"(barrier_of(0))
                   : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    release_cluster();
#endif
  }

  /// The whole team calls it before its first turn, and as late as it can.
  __device__ __forceinline__ void begin() const {
    if (plan_.team_bits > 0) await_release();
  }

  /// The whole team calls it, with each warp's state. Each `mergers` adjacent threads share out those of their row.
  template <class Reducer>
  __device__ __forceinline__ State of_warps(const Reducer& reducer, const State& own, int slot, int member,
                                            unsigned turn) const {
    const unsigned warps = static_cast<unsigned>(plan_.lanes.value) / tuning::warp;
    const unsigned parts = warps << plan_.team_bits;
    place* const places = reinterpret_cast<place*>(shared_memory() + row_barrier_bytes) + turn % 2 * plan_.places;
    place sent{};
    memcpy(&sent, &own, sizeof(State));
    if (plan_.team_bits == 0) {
      if (threadIdx.x % tuning::warp == 0) places[threadIdx.x / tuning::warp] = sent;
      __syncthreads();
    } else {
      send_and_wait(sent, places + member * warps + threadIdx.x / tuning::warp, parts, turn);
    }
    const auto part = [&](unsigned number) {
      const place found = places[slot * warps + number];
      State state;
      memcpy(&state, &found, sizeof(State));
      return state;
    };
    unsigned number = threadIdx.x & (plan_.mergers - 1);
    State total = number < parts ? part(number) : State::of(reducer.identity());
    if (parts <= tuning::warp) return total;
#pragma unroll 1
    for (number += tuning::warp; number < parts; number += tuning::warp) total = merged(reducer, total, part(number));
    __syncwarp();
    return total;
  }

 private:
  __device__ __forceinline__ static unsigned barrier_of(unsigned turn) {
    return shared_base() + turn % 2 * static_cast<unsigned>(sizeof(std::uint64_t));
  }

  __device__ __forceinline__ void send_and_wait([[maybe_unused]] const place& sent, [[maybe_unused]] const place* to,
                                                [[maybe_unused]] unsigned parts, [[maybe_unused]] unsigned turn) const {
#if __CUDA_ARCH__ >= 900
    const unsigned barrier = barrier_of(turn);
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                   "r"(parts * static_cast<unsigned>(sizeof(place)))
                   : "memory");
    }
    __syncwarp();
    const unsigned receiver = threadIdx.x % tuning::warp;
    if (receiver >> plan_.team_bits == 0) {
      const auto there = [&](unsigned address) {
        asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(receiver));
        return address;
      };
      const unsigned first = there(static_cast<unsigned>(__cvta_generic_to_shared(to)));
#pragma unroll
      for (unsigned w = 0; w < words; ++w) {
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(first + 4 * w),
                     "r"(sent.words[w]), "r"(there(barrier))
                     : "memory");
      }
    }
    for (unsigned done = 0; done == 0;) {
      asm volatile(
          "{.reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
          : "=r"(done)
          : "r"(barrier), "r"(turn / 2 % 2)
          : "memory");
    }
    __syncwarp();
#endif
  }

  const rows_plan& plan_;
};

}  // namespace weft::detail
