// Reads the facts of a device and of a kernel.
#include <array>
#include <utility>

#include "once_per.hpp"
#include "runtime.hpp"
#include "status.hpp"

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
      .threads_per_sm = attribute(cudaDevAttrMaxThreadsPerMultiProcessor),
      .registers_per_sm = attribute(cudaDevAttrMaxRegistersPerMultiprocessor),
      .shared_bytes_per_sm = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
      .shared_bytes_per_block = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
      .l2_bytes = attribute(cudaDevAttrL2CacheSize),
      .grid = {attribute(cudaDevAttrMaxGridDimX), attribute(cudaDevAttrMaxGridDimY), attribute(cudaDevAttrMaxGridDimZ)},
      .reads_pageable_memory = attribute(cudaDevAttrPageableMemoryAccess) != 0,
      .has_memory_pools = attribute(cudaDevAttrMemoryPoolsSupported) != 0,
      // The clock is in kHz, and the bus moves its bits twice in a cycle.
      .bytes_per_ns = attribute(cudaDevAttrMemoryClockRate) * 2e-6 * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8};
}

}  // namespace

int current_device(const char* op) {
  int ordinal = 0;
  check_cuda(cudaGetDevice(&ordinal), op, "finding a GPU");
  return ordinal;
}

device_facts facts_for(const gpu& on, const char* op) {
  static once_per<int, device_facts> known;
  const int ordinal = current_device(op);
  device_facts facts = known.get(ordinal, [&] { return read_facts(ordinal, op); });
  facts.grid = narrowed(op, options_of(on).limits, facts.grid);
  return facts;
}

const kernel_facts& facts_for(const void* kernel, const char* op) {
  static std::array<once_per<std::pair<const void*, int>, kernel_facts>, 61> known;
  return known[reinterpret_cast<std::uintptr_t>(kernel) % known.size()].get({kernel, current_device(op)}, [&] {
    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), op, "loading a kernel");
    return kernel_facts{.architecture = attributes.ptxVersion,
                        .registers = attributes.numRegs,
                        .static_shared_bytes = static_cast<int>(attributes.sharedSizeBytes)};
  });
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
