// A stream of the test's own, and graph capture on it.
#pragma once

#include <functional>

#include "testing.hpp"

namespace testing {

class own_stream {
 public:
  own_stream() { REQUIRE_CUDA(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  own_stream(const own_stream&) = delete;
  own_stream& operator=(const own_stream&) = delete;
  ~own_stream() { cudaStreamDestroy(stream_); }

  [[nodiscard]] cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

class captured {
 public:
  captured(cudaStream_t stream, const std::function<void()>& enqueue) : stream_(stream) {
    REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    enqueue();
    REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph_));
    REQUIRE_CUDA(cudaGraphInstantiate(&instance_, graph_));
  }
  captured(const captured&) = delete;
  captured& operator=(const captured&) = delete;
  ~captured() {
    cudaGraphExecDestroy(instance_);
    cudaGraphDestroy(graph_);
  }

  void replay() const { REQUIRE_CUDA(cudaGraphLaunch(instance_, stream_)); }
  [[nodiscard]] cudaGraph_t graph() const { return graph_; }

 private:
  cudaStream_t stream_;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t instance_ = nullptr;
};

}  // namespace testing
