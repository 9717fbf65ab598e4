// What weft costs besides GPU time: the host's time for a small map, and the host executor's loops.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <limits>
#include <stdexcept>
#include <vector>
#include <weft/map.cuh>

#include "functors.hpp"

namespace {

void must(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// The two take turns, and each gets the time of its best round. `between` is not timed.
void compare(const char* name, int calls, const auto& with_weft, const auto& without, const auto& between) {
  const auto microseconds = [&](const auto& call) {
    between();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  double ours = std::numeric_limits<double>::infinity();
  double theirs = ours;
  for (int round = 0; round < 50; ++round) {
    ours = std::min(ours, microseconds(with_weft));
    theirs = std::min(theirs, microseconds(without));
  }
  std::printf("%-58s %9.2f us %9.2f us %6.2f\n", name, ours, theirs, ours / theirs);
}

__global__ void bare_add(float* out, const float* a, const float* b, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] + b[i];
}

void compare_launches() {
  constexpr std::int64_t side = 32;
  constexpr std::int64_t size = side * side;
  constexpr int calls = 200;  // Few enough that the driver's queue does not fill.
  cudaStream_t stream = nullptr;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  float* memory[3];  // Separate allocations, so that each needs its own check.
  for (float*& one : memory) {
    must(cudaMalloc(&one, size * sizeof(float)));
    must(cudaMemsetAsync(one, 0, size * sizeof(float), stream));
  }
  const weft::gpu on{stream};
  const auto matrix = [&](int i) { return weft::view<float>{memory[i], {side, side}}; };
  const auto bare = [&] { bare_add<<<size / 256, 256, 0, stream>>>(memory[0], memory[1], memory[2], size); };
  const auto drain = [&] { must(cudaStreamSynchronize(stream)); };
  const weft::view<float> out = matrix(0);
  const weft::view<float> a = matrix(1);
  const weft::view<float> b = matrix(2);
  const weft::view<float> row = b.select(0, 0);
  compare("small map, against a bare launch", calls, [&] { weft::map(on, out, weft::plus{}, a, b); }, bare, drain);
  compare(
      "small broadcast in place, against a bare launch", calls, [&] { weft::map(on, a, weft::plus{}, a, row); }, bare,
      drain);
  drain();
  for (float* one : memory) must(cudaFree(one));
  must(cudaStreamDestroy(stream));
}

[[gnu::noinline]] void plain_loop(float* out, const float* x, const float* dy, std::int64_t n) {
  for (std::int64_t i = 0; i < n; ++i) out[i] = 6 * x[i] * dy[i];
}

void compare_loops(const char* name, std::int64_t n, int calls) {
  std::vector<float> memory(static_cast<std::size_t>(3 * n), 1.5F);
  const auto part = [&](int i) { return weft::view<float>{memory.data() + i * n, {n}}; };
  compare(
      name, calls, [&] { weft::map(weft::host{}, part(0), bench::square3_grad{}, part(1), part(2)); },
      [&] { plain_loop(part(0).data(), part(1).data(), part(2).data(), n); }, [] {});
}

}  // namespace

int main() try {
  std::printf("%-58s %12s %12s %6s\n", "", "weft", "without", "ratio");
  compare_loops("host map of 20,000 floats, against a plain loop", 20'000, 100);
  compare_loops("host map of 20 million floats, against a plain loop", 20'000'000, 1);
  if (weft::gpu_available()) {
    compare_launches();
  } else {
    std::puts("there is no GPU, so launches are not timed");
  }
  return 0;
} catch (const std::exception& failure) {
  std::printf("FAILED: %s\n", failure.what());
  return 1;
}
