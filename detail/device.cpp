// Reads a device's facts, and launches kernels.
#include <weft/engine/runtime.hpp>

#include "cuda_status.hpp"
#include "per_device.hpp"

namespace weft {
namespace detail {
namespace {

device_facts read_facts(int ordinal, const char* op) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, which, ordinal), op, "querying the GPU");
    return value;
  };
  return {
      .ordinal = ordinal,
      .multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
      .grid = {attribute(cudaDevAttrMaxGridDimX), attribute(cudaDevAttrMaxGridDimY), attribute(cudaDevAttrMaxGridDimZ)},
      .reads_pageable_memory = attribute(cudaDevAttrPageableMemoryAccess) != 0,
      .has_memory_pools = attribute(cudaDevAttrMemoryPoolsSupported) != 0};
}

}  // namespace

device_facts facts_for(const gpu& on, const char* op) {
  static per_device<device_facts> known;
  int ordinal = 0;
  check_cuda(cudaGetDevice(&ordinal), op, "finding a GPU");
  device_facts facts = known.get(ordinal, [&] { return read_facts(ordinal, op); });
  facts.grid = narrowed(op, options_of(on).limits, facts.grid);
  return facts;
}

void launch_kernel(const gpu& on, const char* op, const void* kernel, const launch_config& config,
                   std::size_t shared_bytes, void** parameters) {
  cudaLaunchConfig_t launch{};
  launch.gridDim = config.grid;
  launch.blockDim = config.block;
  launch.dynamicSmemBytes = shared_bytes;
  launch.stream = on.stream();
  check_cuda(cudaLaunchKernelExC(&launch, kernel, parameters), op, "launching a kernel");
}

}  // namespace detail

launch_config grid_for(std::int64_t n, std::int64_t block_size) {
  return grid_for(n, block_size, detail::facts_for(gpu{}, "grid_for").grid);
}

bool gpu_available() noexcept {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count > 0;
  (void)cudaGetLastError();
  return false;
}

}  // namespace weft
