// CTest gives this file a fresh process, so no kernel has been loaded yet.
#include <tuple>
#include <weft/batch_norm.hpp>
#include <weft/norms.hpp>

#include "../support/tensor.hpp"

using namespace testing;

namespace {

/// Takes all the GPU's memory that can be had.
std::vector<std::shared_ptr<void>> fill_memory() {
  std::vector<std::shared_ptr<void>> held;
  for (std::size_t bytes = std::size_t{1} << 36; bytes >= std::size_t{1} << 20; bytes /= 2) {
    for (void* memory = nullptr; cudaMalloc(&memory, bytes) == cudaSuccess;) held.emplace_back(memory, cudaFree);
  }
  (void)cudaGetLastError();
  return held;
}

template <class T>
struct first_calls {
  static constexpr std::int64_t length = 1002;
  tensor<T> x{weft::gpu{}, {1, 2, length}, signs()};
  tensor<T> y{weft::gpu{}, weft::dims{1, 2, length}};

  static values signs() {
    values result(2 * length);
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = i % 2 == 0 ? -1 : 1;
    return result;
  }

  void each(const std::function<void(const std::function<void()>&, const tensor<T>&)>& run) const {
    const weft::gpu on;
    run([&] { weft::batch_norm_train(on, {.input = x.view(), .output = y.view(), .eps = 0}); }, y);
    run([&] { weft::layer_norm(on, {.input = x.view(), .output = y.view(), .eps = 0}); }, y);
    run([&] { weft::rms_norm(on, {.input = x.view(), .output = y.view(), .eps = 0}); }, y);
    run([&] { weft::group_norm(on, {.input = x.view(), .output = y.view(), .eps = 0}); }, y);
  }
};

}  // namespace

LARGE_TEST("first calls on a full GPU say so and write nothing, and work once there is memory") {
  const std::tuple<first_calls<__half>, first_calls<__nv_bfloat16>, first_calls<float>, first_calls<double>> all;
  const auto each = [&](const auto& run) { std::apply([&](const auto&... one) { (one.each(run), ...); }, all); };
  auto held = fill_memory();
  each([](const auto& call, const auto& y) {
    check_error(weft::error_code::cuda_failure, "out of memory", call);
    check_equal(y.read(), filled(y.view().size(), 77));
  });
  held.clear();
  each([](const auto& call, const auto& y) {
    REQUIRE_CUDA(cudaMemset(y.view().data(), 0, y.view().size() * sizeof(*y.view().data())));
    call();
    check_near(y.read(), first_calls<float>::signs(), 1e-6);
  });
}
