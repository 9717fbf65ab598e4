// What the examples need besides weft: memory, a stopwatch, and a main that picks the executor.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>
#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace example {

template <class On>
inline constexpr bool is_gpu = std::is_same_v<On, weft::gpu>;

inline void must(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class On>
void wait_for([[maybe_unused]] const On& on) {
  if constexpr (is_gpu<On>) must(cudaStreamSynchronize(on.stream()));
}

/// A row-major tensor in the executor's memory.
template <class On, class T = float>
class tensor {
 public:
  /// Element i is `value_at(i)`.
  template <class F>
  tensor(const On& on, const weft::dims& shape, F value_at) : on_(on), view_(nullptr, shape), host_(size()) {
    for (std::size_t i = 0; i < size(); ++i) host_[i] = static_cast<T>(value_at(static_cast<std::int64_t>(i)));
    void* data = host_.data();
    if constexpr (is_gpu<On>) {
      must(cudaMalloc(&data, size() * sizeof(T)));
      device_.reset(data);
      must(cudaMemcpyAsync(data, host_.data(), size() * sizeof(T), cudaMemcpyHostToDevice, on.stream()));
    }
    view_ = {static_cast<T*>(data), shape};
  }
  tensor(const On& on, const weft::dims& shape, float value = NAN)
      : tensor(on, shape, [=](std::int64_t) { return value; }) {}

  [[nodiscard]] weft::view<T> view() const { return view_; }
  [[nodiscard]] double bytes() const { return static_cast<double>(size() * sizeof(T)); }

  /// Sets every bit, which makes floating-point elements NaN, so that an earlier result cannot pass for the next.
  void spoil() {
    if constexpr (is_gpu<On>) {
      must(cudaMemsetAsync(view_.data(), 0xFF, size() * sizeof(T), on_.stream()));
    } else {
      std::memset(static_cast<void*>(view_.data()), 0xFF, size() * sizeof(T));
    }
  }

  /// Throws unless each element i is within `tolerance + relative * |expected_at(i)|` of `expected_at(i)`.
  template <class F>
  void expect(const std::string& name, double tolerance, const F& expected_at, double relative = 0) {
    wait_for(on_);
    if (is_gpu<On>) must(cudaMemcpy(host_.data(), view_.data(), size() * sizeof(T), cudaMemcpyDeviceToHost));
    for (std::size_t i = 0; i < size(); ++i) {
      const auto expected = static_cast<double>(expected_at(static_cast<std::int64_t>(i)));
      const double error = static_cast<double>(host_[i]) - expected;
      if (std::abs(error) <= tolerance + relative * std::abs(expected)) continue;
      throw std::runtime_error(name + "[" + std::to_string(i) + "] is off by " + std::to_string(error));
    }
  }

 private:
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(view_.size()); }

  On on_;
  weft::view<T> view_;
  std::vector<T> host_;
  std::unique_ptr<void, cudaError_t (*)(void*)> device_{nullptr, cudaFree};
};

template <class T, class On, class Values>
tensor<On, T> tensor_of(const On& on, const weft::dims& shape, const Values& values) {
  return {on, shape, values};
}

/// The mean time of `op`, when it is called `repeats` times with no wait in between.
template <class On, class Op>
double microseconds(const On& on, int repeats, const Op& op) {
  wait_for(on);
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) op();
  wait_for(on);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / repeats;
}

/// Prints the time of `op`, and its bandwidth if it reads each input and writes each output once.
template <class On, class Op>
void measure(const On& on, const char* name, double bytes, const Op& op) {
  const double time = microseconds(on, is_gpu<On> ? 50 : 1, op);
  std::printf("  %-44s %10.1f us %8.1f GB/s\n", name, time, bytes / time / 1e3);
}

/// Runs `body(on)` on the executor that the command line names, `gpu` or `host`, or else on the GPU if there is one.
template <class Body>
int run(const char* name, int argc, char** argv, const Body& body) noexcept try {
  const std::string wanted = argc > 1 ? argv[1] : "";
  if (!wanted.empty() && wanted != "gpu" && wanted != "host") throw std::runtime_error("the argument is gpu or host");
  if (wanted != "host" && weft::gpu_available()) {
    std::printf("%s, on the GPU\n", name);
    cudaStream_t stream = nullptr;
    must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    body(weft::gpu{stream});
    must(cudaStreamDestroy(stream));
  } else if (wanted == "gpu") {
    std::printf("%s: there is no GPU\n", name);
    return 77;  // CTest's code for a skipped test
  } else {
    std::printf("%s, on the host executor%s\n", name, wanted.empty() ? ", since there is no GPU" : "");
    body(weft::host{});
  }
  std::puts("  results are right");
  return 0;
} catch (const std::exception& failure) {
  std::printf("%s FAILED: %s\n", name, failure.what());
  return 1;
}

}  // namespace example
