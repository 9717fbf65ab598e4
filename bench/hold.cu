// A kernel that stands for a collective: it holds SMs while the benchmark times an op on another stream.
#include <cuda_runtime.h>

#include <stdexcept>

#include "ops.hpp"

namespace bench {
namespace {

/// A block of NCCL's has about these. No second one fits beside it, so each holds an SM.
constexpr int threads = 640;
constexpr int shared_bytes = 120 * 1024;
constexpr long long most_cycles = 100'000'000;

__global__ void hold_kernel(const volatile float* released) {
  if (threadIdx.x == 0) {
    for (const long long start = clock64(); *released == 0 && clock64() - start < most_cycles;) __nanosleep(2000);
  }
  __syncthreads();
}

/// The first of the axes is the number of SMs. It ends once its input is not 0, or after about 50 ms.
void hold(const call& c) {
  cudaFuncSetAttribute(hold_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  hold_kernel<<<static_cast<unsigned>(c.number(0)), threads, shared_bytes, c.on.stream()>>>(c.in<float>().data());
  if (const cudaError_t status = cudaGetLastError()) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

op_table holding_ops() { return {{"hold", hold}}; }

}  // namespace bench
