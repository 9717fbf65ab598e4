// Past 2^31 and 2^32 elements. Plain kernels fill the inputs and check every element.
#include <weft/batch_norm.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

template <class T, class F>
__global__ void fill(T* data, std::int64_t size, F value_at) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += std::int64_t{gridDim.x} * blockDim.x) {
    data[i] = static_cast<T>(value_at(i));
  }
}

template <class T, class F>
__global__ void find_wrong(const T* data, std::int64_t size, F value_at, std::int64_t* wrong) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += std::int64_t{gridDim.x} * blockDim.x) {
    if (static_cast<float>(data[i]) != value_at(i)) *wrong = i;
  }
}

template <class T>
class huge {
 public:
  template <class F>
  huge(const dims& shape, F value_at) {
    void* memory = nullptr;
    REQUIRE_CUDA(cudaMalloc(&memory, size_of(shape) * sizeof(T)));
    memory_.reset(memory, cudaFree);
    view = {static_cast<T*>(memory), shape};
    fill<<<4096, 256>>>(view.data(), view.size(), value_at);
  }

  template <class F>
  void check(F value_at) const {
    const tensor<std::int64_t> wrong(weft::gpu{}, {1}, {-1});
    find_wrong<<<4096, 256>>>(view.data(), view.size(), value_at, wrong.view().data());
    REQUIRE_CUDA(cudaGetLastError());
    check_equal(wrong.read(), {-1});
  }

  weft::view<T> view;

 private:
  std::shared_ptr<void> memory_;
};

/// i % 251, which differs between indices that are 2^31 or 2^32 apart, plus a constant and (i / row) % 3.
struct pattern {
  int added = 0;
  std::int64_t row = INT64_MAX;
  __device__ float operator()(std::int64_t i) const { return static_cast<float>(i % 251 + added + i / row % 3); }
};

/// Plus and minus `size` in turn, in runs of `run`, around the channel's number times `spread`.
struct signs {
  std::int64_t run;
  std::int64_t channel_stride;
  int size;
  int spread;
  __device__ float operator()(std::int64_t i) const {
    return static_cast<float>((i / run % 2 == 0 ? -size : size) + i / channel_stride % 32 * spread);
  }
};

struct add_row {
  WEFT_HOST_DEVICE std::int64_t operator()(std::uint8_t x, std::int64_t row) const { return x + row % 3; }
};

}  // namespace

LARGE_TEST("a map and a sum cover 2^32 + 5 bytes") {
  constexpr std::int64_t size = (std::int64_t{1} << 32) + 5;
  constexpr std::int64_t rest = size % 251;
  constexpr std::int64_t expected = size / 251 * (250 * 251 / 2) + rest * (rest - 1) / 2 + 2 * size;
  const weft::gpu on;
  const huge<std::uint8_t> x({size}, pattern{});
  weft::map(on, x.view, weft::plus{}, x.view, 1);
  weft::map(on.with_limits({65535, 65535, 65535}), x.view, weft::plus{}, x.view, 1);
  x.check(pattern{2});

  const tensor<std::int64_t> result(on, dims{});
  weft::reduce(on, result.view(), weft::sum{}, weft::all_axes, x.view);
  check_equal(result.read(), {static_cast<double>(expected)});
  REQUIRE_CUDA(cudaMemset(x.view.data() + size - 9, 255, 1));
  weft::reduce(on, result.view(), weft::argmax{}, weft::all_axes, x.view);
  check_equal(result.read(), {static_cast<double>(size - 9)});
}

LARGE_TEST("coordinates are right past 2^32 elements in odd rows") {
  const huge<std::uint8_t> x({4'300'000, 1001}, pattern{});
  weft::map(weft::gpu{}, x.view, add_row{}, x.view, weft::index(0));
  x.check(pattern{0, 1001});
}

LARGE_TEST("fp16 batch norm trains on more than 2^31 elements, in both layouts") {
  constexpr std::int64_t volume = 1'000'000;
  for (const bool last : {false, true}) {
    const dims shape = last ? dims{70, 100, 100, 100, 32} : dims{70, 32, 100, 100, 100};
    const std::int64_t run = last ? 32 : 1;
    const std::int64_t channel_stride = last ? 1 : volume;
    const huge<__half> x(shape, signs{run, channel_stride, 1, 1});
    const huge<__half> y(shape, pattern{7});
    const tensor<float> mean(weft::gpu{}, dims{32});
    const tensor<float> invstd(weft::gpu{}, dims{32});
    const std::int64_t axis = last ? -1 : 1;
    weft::batch_norm_train(weft::gpu{}, {.input = x.view,
                                         .output = y.view,
                                         .save_mean = mean.view(),
                                         .save_invstd = invstd.view(),
                                         .channel_axis = axis});
    y.check(signs{run, channel_stride, 1, 0});
    check_near(mean.read(), iota(32), 1e-6);

    // A gradient that is uncorrelated with x and has no mean passes through.
    const huge<__half> dy(shape, signs{2 * run, channel_stride, 2, 0});
    weft::batch_norm_backward(weft::gpu{}, {.grad_output = dy.view,
                                            .input = x.view,
                                            .save_mean = mean.view(),
                                            .save_invstd = invstd.view(),
                                            .grad_input = y.view,
                                            .channel_axis = axis});
    y.check(signs{2 * run, channel_stride, 2, 0});
  }
}
