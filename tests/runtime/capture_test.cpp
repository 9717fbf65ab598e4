// Graph capture. CTest gives each file a fresh process, so the first test here makes weft's first call.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <thread>
#include <weft/batch_norm.hpp>

#include "../support/graph.hpp"
#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

GPU_TEST("the first call can be captured, and each replay updates the running statistics once") {
  const own_stream stream;
  const weft::gpu on{stream.get()};
  const tensor<float> x(on, {4, 1}, {1, 2, 3, 4});
  const tensor<float> y(on, dims{4, 1});
  const tensor<float> mean(on, {1}, {0});
  const tensor<float> var(on, {1}, {1});
  const captured step(stream.get(), [&] {
    weft::batch_norm_train(
        on, {.input = x.view(), .output = y.view(), .running_mean = mean.view(), .running_var = var.view()});
  });
  check_equal(mean.read(), {0});
  step.replay();
  check_near(mean.read(), {0.25}, 1e-6);
  step.replay();
  check_near(mean.read(), {0.475}, 1e-6);
}

GPU_TEST("stream 0 is the per-thread stream in a file that is built so") {
  const weft::gpu on;
  const tensor<float> x(on, {1000}, iota(1000));
  const tensor<float> total(on, dims{});
  const captured sum(cudaStreamPerThread, [&] { sum_all(on, total.view(), x.view()); });
  check_equal(total.read(), {77});
  sum.replay();
  check_equal(total.read(), {499'500});
}

GPU_TEST("memory that the capture allocates is accepted") {
  const own_stream stream;
  const weft::gpu on{stream.get()};
  const tensor<float> x(on, {1000}, iota(1000));
  const tensor<float> total(on, dims{});
  const captured sums(stream.get(), [&] {
    void* memory = nullptr;
    REQUIRE_CUDA(cudaMallocAsync(&memory, sizeof(float), stream.get()));
    const weft::view<float> between{static_cast<float*>(memory), {}};
    sum_all(on, between, x.view());
    sum_all(on, total.view(), between.broadcast_to({2}));
    REQUIRE_CUDA(cudaFreeAsync(memory, stream.get()));
  });
  sums.replay();
  check_equal(total.read(), {999'000});
}

GPU_TEST("with the caller's scratch nothing is allocated, so the graph can be cloned") {
  const own_stream stream;
  const tensor<float> x(weft::gpu{}, {1 << 20}, filled(1 << 20, 1));
  const tensor<float> scratch(weft::gpu{}, dims{10'000});
  const tensor<float> total(weft::gpu{}, dims{});
  const weft::gpu on = weft::gpu{stream.get()}.with_scratch(scratch.view().data(), 40'000);
  const captured sum(stream.get(), [&] { sum_all(on, total.view(), x.view()); });
  cudaGraph_t clone = nullptr;
  REQUIRE_CUDA(cudaGraphClone(&clone, sum.graph()));
  REQUIRE_CUDA(cudaGraphDestroy(clone));
  sum.replay();
  check_equal(total.read(), {1 << 20});
}

GPU_TEST("a call on a fresh thread does not spoil another thread's capture") {
  const own_stream capturing;
  const own_stream working;
  const tensor<float> x(weft::gpu{}, {1 << 20}, filled(1 << 20, 1));
  const tensor<float> total(weft::gpu{}, dims{});
  const captured nothing(capturing.get(), [&] {
    std::thread([&] { CHECK_NOTHROW(sum_all(weft::gpu{working.get()}, total.view(), x.view())); }).join();
  });
  check_equal(total.read(), {1 << 20});
}
