// A million calls from 16 threads leave the heap and the scratch pool as they were.
#include <malloc.h>

#include <atomic>
#include <barrier>
#include <thread>
#include <weft/batch_norm.hpp>
#include <weft/norms.hpp>

#include "../../detail/ops/ops.hpp"
#include "faults.hpp"
#include "trial.hpp"

using namespace testing;

namespace {

constexpr int threads = 16;
constexpr int calls_per_round = 5;
constexpr int rounds = 1'000'000 / threads / calls_per_round;

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

/// One thread's tensors. On the GPU its calls take scratch memory, but for the one that fails.
template <class On>
struct worker {
  static constexpr std::int64_t channels = 8;
  static constexpr std::int64_t most_rows = std::is_same_v<On, weft::gpu> ? 8192 : 16;

  On on;
  tensor<float> x{on, {most_rows, channels}, filled(most_rows * channels, 3)};
  tensor<float> y{on, dims{most_rows, channels}};
  tensor<float> vectors{on, {4, channels}, filled(4 * channels, 1)};
  tensor<float> ones{on, {most_rows}, filled(most_rows, 1)};

  /// Returns whether the bad call was refused. The shapes are more than the planner remembers.
  [[nodiscard]] bool round(int number) const {
    const std::int64_t rows = most_rows - number % (most_rows / 2);
    const weft::view<float> in = x.view().slice(0, 0, rows);
    const weft::view<float> out = y.view().slice(0, 0, rows);
    const weft::view<float> each = ones.view().slice(0, 0, rows);
    const auto vector = [&](int i) { return vectors.view().select(0, i); };
    weft::batch_norm_train(on, {.input = in, .output = out, .running_mean = vector(0), .running_var = vector(1)});
    weft::batch_norm_eval(on, {.input = in, .output = out, .running_mean = vector(0), .running_var = vector(1)});
    weft::layer_norm_backward(on, {.grad_output = in,
                                   .input = in,
                                   .save_mean = each,
                                   .save_invstd = each,
                                   .grad_input = out,
                                   .grad_bias = vector(2)});
    weft::detail::perform(on, weft::detail::total_args{true, in, {0}, vector(3)}, purpose::run);
    try {
      weft::batch_norm_train(on, {.input = in, .output = in.flip(0)});
      return false;
    } catch (const weft::error&) {
      return true;
    }
  }
};

template <class On>
void check_heap_stays(const On& on) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(2);
  std::barrier measured(threads, [&]() noexcept { sizes.push_back(heap_bytes()); });
  std::atomic<int> refusals = 0;
  std::vector<std::jthread> running(threads);
  for (std::jthread& one : running) {
    one = std::jthread([&] {
      const worker<On> own{on};
      for (const int count : {rounds / 10, rounds}) {  // The first rounds fill the caches, CUDA's too.
        for (int number = 0; number < count; ++number) refusals += own.round(number) ? 1 : 0;
        check_near({own.vectors.read().back()}, {3}, 1e-6);
        measured.arrive_and_wait();
      }
    });
  }
  running.clear();
  CHECK(refusals == threads * (rounds / 10 + rounds));
  // The smallest block, lost by one of a round's calls, would add 6.4 MB.
  CHECK(sizes.at(1) - sizes.at(0) < 2'000'000);
}

}  // namespace

HOST_TEST("a million calls on the host leak nothing") { check_heap_stays(weft::host{}); }

LARGE_TEST("a million calls on the GPU leak nothing") {
  check_heap_stays(weft::gpu{cudaStreamPerThread});
  REQUIRE_CUDA(cudaDeviceSynchronize());
  std::uint64_t used = 1;
  REQUIRE_CUDA(cudaMemPoolGetAttribute(last_pool(), cudaMemPoolAttrUsedMemCurrent, &used));
  CHECK(used == 0);
}
