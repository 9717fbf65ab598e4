// Streams, threads, and errors that are someone else's.
#include <thread>

#include "../support/graph.hpp"
#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

__global__ void write_threes_slowly(float* out) {
  const long long start = clock64();
  while (clock64() - start < 200'000'000) {
  }
  out[threadIdx.x] = 3;
}

}  // namespace

GPU_TEST("an op runs in order on the caller's stream") {
  const own_stream stream;
  const weft::gpu on{stream.get()};
  const tensor<float> x(on, dims{1024});
  const tensor<float> total(on, dims{});
  sum_all(on, total.view(), x.view());  // Loading the kernel later would itself wait for the slow one.
  write_threes_slowly<<<1, 1024, 0, stream.get()>>>(x.view().data());
  sum_all(on, total.view(), x.view());
  check_equal(total.read(), {3072});
}

GPU_TEST("someone else's pending error neither fails an op nor is lost") {
  REQUIRE(cudaSetDevice(-1) == cudaErrorInvalidDevice);
  CHECK(weft::gpu_available());
  CHECK(sum_to_999() == 499'500);
  CHECK(sum_to_999(1024) == doctest::Approx(499'500));
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
}

GPU_TEST("threads with their own streams get their own results") {
  constexpr int threads = 8;
  constexpr int rounds = 20;
  const tensor<float> x(weft::gpu{}, {threads}, iota(threads));
  const tensor<float> totals(weft::gpu{}, dims{threads, rounds});
  const own_stream streams[threads];
  std::vector<std::jthread> workers;
  values expected;
  for (int t = 0; t < threads; ++t) {
    workers.emplace_back([&, t] {
      for (int round = 0; round < rounds; ++round) {
        CHECK_NOTHROW(sum_all(weft::gpu{streams[t].get()}, totals.view().select(0, t).select(0, round),
                              x.view().select(0, t).broadcast_to({100'000 + round})));
      }
    });
    for (int round = 0; round < rounds; ++round) expected.push_back(t * (100'000 + round));
  }
  workers.clear();
  check_equal(totals.read(), expected);
}
