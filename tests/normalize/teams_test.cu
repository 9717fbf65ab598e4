// Norms whose blocks wait for each other: the same bits every time, accuracy, and progress beside other work.
#include <weft/batch_norm.hpp>

#include "../support/tensor.hpp"

using namespace testing;

namespace {

/// These get a cluster, and teams of the grid in rows and in columns.
std::vector<placement> shared_layouts() {
  return {row_major({16, 20, 32, 32}), row_major({16, 2, 256, 256}), channels_last({32, 64, 32, 32})};
}

struct training {
  placement place;
  values data;
  tensor<float> x{weft::gpu{}, place, data};
  tensor<float> y{weft::gpu{}, place};
  tensor<float> mean{weft::gpu{}, {place.shape[1]}, filled(place.shape[1], 0)};
  tensor<float> variance{weft::gpu{}, {place.shape[1]}, filled(place.shape[1], 0)};

  [[nodiscard]] weft::batch_norm_train_args args(double momentum) const {
    return {.input = x.view(),
            .output = y.view(),
            .running_mean = mean.view(),
            .running_var = variance.view(),
            .momentum = momentum};
  }
};

__global__ void hold_sm(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

}  // namespace

GPU_TEST("batch norm gives the same bits from any scratch memory and under replay, and updates its statistics once") {
  generator random(24);
  cudaStream_t stream = nullptr;
  REQUIRE_CUDA(cudaStreamCreate(&stream));
  for (const placement& place : shared_layouts()) {
    const training one{place, random_normal(random, size_of(place.shape), 4, 1)};
    weft::batch_norm_train(weft::gpu{stream}, one.args(0.5));
    const values expected = one.y.read();
    const auto words =
        static_cast<std::int64_t>(weft::batch_norm_train_scratch_bytes(weft::gpu{}, one.args(0.5)) / 4 + 1);
    const tensor<int> scratch(weft::gpu{}, {words},
                              filled(words, 1));  // Every letter seems to be from the first round.
    const weft::gpu on = weft::gpu{stream}.with_scratch(scratch.view().data(), 4 * words);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    weft::batch_norm_train(on, one.args(0.5));
    REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));
    REQUIRE_CUDA(cudaGraphInstantiate(&replay, graph));
    for (const double share : {0.75, 0.875}) {
      REQUIRE_CUDA(cudaMemsetAsync(one.y.view().data(), 0, 4 * size_of(place.shape), stream));
      REQUIRE_CUDA(cudaGraphLaunch(replay, stream));
      check_equal(one.y.read(), expected);
      check_near(one.mean.read(), filled(place.shape[1], 4 * share), 0.02);
    }
    REQUIRE_CUDA(cudaGraphExecDestroy(replay));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
  }
  REQUIRE_CUDA(cudaStreamDestroy(stream));
}

GPU_TEST("a team's variance keeps four digits at a large mean, and behind an outlier") {
  generator random(25);
  for (const placement& place : shared_layouts()) {
    for (const double center : {1e4, 0.0}) {
      values data = random_normal(random, size_of(place.shape), center, 1);
      if (center == 0) data[0] = 1e4;
      const training one{place, data};
      weft::batch_norm_train(weft::gpu{}, one.args(1));
      const values x = one.x.read();
      const std::vector<std::int64_t> channel = positions_in(place.shape, {place.shape[1], 1, 1});
      const double count = static_cast<double>(x.size()) / static_cast<double>(place.shape[1]);
      values mean(place.shape[1]);
      values variance(place.shape[1]);
      for (std::size_t i = 0; i < x.size(); ++i) mean[channel[i]] += x[i] / count;
      for (std::size_t i = 0; i < x.size(); ++i)
        variance[channel[i]] += (x[i] - mean[channel[i]]) * (x[i] - mean[channel[i]]) / (count - 1);
      check_near(one.variance.read(), variance, 4e-5);
    }
  }
}

GPU_TEST("eight streams of norms finish with right results beside a long kernel that holds SMs") {
  generator random(26);
  std::vector<training> work;
  std::vector<values> expected;
  std::vector<cudaStream_t> streams(9);
  for (cudaStream_t& stream : streams) REQUIRE_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (std::size_t i = 0; i < 8; ++i) {
    const placement place = shared_layouts()[i % 3];
    const training& one = work.emplace_back(training{place, random_normal(random, size_of(place.shape))});
    weft::batch_norm_train(weft::gpu{}, one.args(1));
    expected.push_back(one.y.read());
    REQUIRE_CUDA(cudaMemset(one.y.view().data(), 0, 4 * size_of(place.shape)));
  }
  REQUIRE_CUDA(cudaDeviceSynchronize());
  hold_sm<<<32, 1024, 0, streams[8]>>>(100'000'000);
  for (int round = 0; round < 10; ++round) {
    for (std::size_t i = 0; i < 8; ++i) weft::batch_norm_train(weft::gpu{streams[i]}, work[i].args(1));
  }
  for (std::size_t i = 0; i < 8; ++i) check_equal(work[i].y.read(), expected[i]);
  for (cudaStream_t stream : streams) REQUIRE_CUDA(cudaStreamDestroy(stream));
}
